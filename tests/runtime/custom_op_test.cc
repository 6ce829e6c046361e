#include <gtest/gtest.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "sluice/sluice.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

using Results = absl::StatusOr<std::vector<Tensor>>;

// The function reads the custom op's second output by its name.
constexpr char kGraph[] = R"(
  node { name: "x" op: "Placeholder"
         attr { key: "dtype" value { type: DT_FLOAT } } }
  node { name: "y" op: "f" input: "x" }
  library { function {
    signature { name: "f" input_arg { name: "x" } output_arg { name: "y" } }
    node_def { name: "mine" op: "Pair" input: "x"
               attr { key: "k" value { list { f: 2 f: 3 } } } }
    node_def { name: "product" op: "Mul"
               input: "mine:same:0" input: "mine:factors:0" }
    ret { key: "y" value: "product:z:0" }
  } })";

// A short length-delimited field of a protocol buffer.
std::string Field(int number, const std::string& bytes) {
  const char head[] = {static_cast<char>(number << 3 | 2),
                       static_cast<char>(bytes.size())};
  return std::string(head, 2) + bytes;
}

// The same computation in ONNX, where the op is in domain "my".
std::string OnnxModel() {
  const float factors[] = {2, 3};
  const std::string attribute =
      Field(1, "k") +
      Field(7, {reinterpret_cast<const char*>(factors), sizeof(factors)}) +
      "\xa0\x01\x06";
  const std::string pair = Field(1, "x") + Field(2, "a") + Field(2, "b") +
                           Field(4, "Pair") + Field(7, "my") +
                           Field(5, attribute);
  const std::string product =
      Field(1, "a") + Field(1, "b") + Field(2, "y") + Field(4, "Mul");
  const std::string floats = Field(2, Field(1, "\x08\x01"));
  const std::string graph = Field(1, pair) + Field(1, product) +
                            Field(11, Field(1, "x") + floats) +
                            Field(12, Field(1, "y") + floats);
  return "\x08\x08" + Field(7, graph) + Field(8, "\x10\x11");
}

Results Pair(absl::Span<const Tensor> inputs,
             const CustomOp::Attributes& attributes) {
  return std::vector{inputs[0], attributes.at("k")};
}

class CustomOpTest : public testing::TestWithParam<bool> {
 protected:
  absl::StatusOr<Tensor> RunWith(decltype(CustomOp::run) run) {
    const bool onnx = GetParam();
    LoadOptions options;
    options.custom_ops.push_back({onnx ? "my.Pair" : "Pair",
                                  {{"same"}, {"factors", DType::kFloat32}},
                                  std::move(run)});
    ASSIGN_OR_RETURN(
        const Model model,
        onnx ? Engine().Load(OnnxModel(), ModelFormat::kOnnx, options)
             : Engine().Load(kGraph, ModelFormat::kGraphDefText, options));
    ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                     model.Run({{"x", Make<float>({2}, {5, 7})}}, {"y"}));
    return outputs[0];
  }

  absl::StatusOr<Tensor> RunReturning(const Results& results) {
    return RunWith([&](auto, const auto&) { return results; });
  }
};

TEST_P(CustomOpTest, GetsInputsAndAttributes) {
  EXPECT_TRUE(Near(RunWith(Pair), Make<float>({2}, {10, 21})));
}

TEST_P(CustomOpTest, ErrorsAndExceptionsNameTheNode) {
  const auto failed = RunReturning(absl::DataLossError("no luck"));
  EXPECT_TRUE(absl::IsDataLoss(failed.status()));
  EXPECT_TRUE(FailsWith(failed, "Pair"));
  EXPECT_TRUE(FailsWith(RunWith([](auto, const auto&) -> Results {
                          throw std::runtime_error("oops");
                        }),
                        "threw: oops"));
  EXPECT_TRUE(FailsWith(RunWith([](auto, const auto&) -> Results { throw 1; }),
                        "threw"));
}

TEST_P(CustomOpTest, WrongResultsAreRefused) {
  const Tensor one = Tensor::Scalar(1.0f);
  EXPECT_TRUE(FailsWith(RunWith(nullptr), "no function"));
  EXPECT_TRUE(FailsWith(RunReturning(std::vector{one}), "returned 1 tensors"));
  EXPECT_TRUE(FailsWith(RunReturning(std::vector{one, Tensor::Scalar(1)}),
                        "int32[] for output 1"));
  EXPECT_TRUE(FailsWith(
      RunReturning(std::vector{one, Tensor::View<float>(nullptr, {2})}),
      "invalid view"));
}

INSTANTIATE_TEST_SUITE_P(TensorFlowAndOnnx, CustomOpTest, testing::Bool());

}  // namespace
}  // namespace sluice
