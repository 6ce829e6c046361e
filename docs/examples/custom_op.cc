// Runs a graph whose one op, Repeat, the application provides.

#include <sluice/sluice.h>

#include <iostream>
#include <string>
#include <vector>

namespace {

constexpr char kGraph[] = R"(
  node { name: "word" op: "Placeholder"
         attr { key: "dtype" value { type: DT_STRING } } }
  node { name: "echo" op: "Repeat" input: "word"
         attr { key: "times" value { i: 3 } } }
)";

absl::StatusOr<std::vector<sluice::Tensor>> Repeat(
    absl::Span<const sluice::Tensor> inputs,
    const sluice::CustomOp::Attributes& attributes) {
  const auto times = attributes.at("times").values<int64_t>();
  if (inputs.size() != 1 || inputs[0].dtype() != sluice::DType::kString ||
      times.size() != 1) {
    return absl::InvalidArgumentError("Repeat takes strings and a count");
  }
  auto result = sluice::Tensor::Zeros(inputs[0].dtype(), inputs[0].shape());
  if (!result.ok()) return result.status();
  std::string* out = result->mutable_data<std::string>();
  for (const std::string& word : inputs[0].values<std::string>()) {
    for (int64_t i = 0; i < times[0]; ++i) *out += word;
    ++out;
  }
  return std::vector{*result};
}

}  // namespace

int main() {
  sluice::LoadOptions options;
  options.custom_ops.push_back({.name = "Repeat",
                                .outputs = {{"output", sluice::DType::kString}},
                                .run = Repeat});
  const auto model = sluice::Engine().Load(
      kGraph, sluice::ModelFormat::kGraphDefText, options);
  if (!model.ok()) return std::cerr << model.status() << "\n", 1;
  const auto word = sluice::Tensor::Scalar<std::string>("la");
  const auto out = model->Run({{"word", word}}, {"echo"});
  if (!out.ok()) return std::cerr << out.status() << "\n", 1;
  std::cout << (*out)[0].values<std::string>()[0] << "\n";
}
