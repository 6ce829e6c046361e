// Loads a model, prints its inputs and outputs, and runs it on zeros.

#include <sluice/sluice.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

void PrintSpec(const char* role, const sluice::TensorSpec& spec) {
  std::cout << role << " " << spec.name << ": "
            << sluice::DTypeName(spec.dtype);
  if (spec.shape) {
    const char* separator = "";
    std::cout << "[";
    for (const int64_t size : *spec.shape) {
      std::cout << separator << (size < 0 ? "?" : std::to_string(size));
      separator = ",";
    }
    std::cout << "]";
  }
  std::cout << "\n";
}

void PrintSignatures(const sluice::Model& model) {
  for (const sluice::Signature& signature : model.signatures()) {
    if (!signature.name.empty()) {
      std::cout << "signature " << signature.name << "\n";
    }
    for (const auto& input : signature.inputs) PrintSpec("input", input);
    for (const auto& output : signature.outputs) PrintSpec("output", output);
  }
}

// Floats and strings show their first element.
void PrintResult(const std::string& name, const sluice::Tensor& result) {
  std::cout << "result " << name << ": " << result.TypeString();
  const absl::Span<const float> floats = result.values<float>();
  const absl::Span<const std::string> strings = result.values<std::string>();
  if (!floats.empty()) std::cout << " " << floats[0];
  if (!strings.empty()) std::cout << " " << strings[0];
  std::cout << "\n";
}

// Dimensions that the model leaves open are 1.
absl::StatusOr<sluice::Tensor> MakeZeros(const sluice::TensorSpec& spec) {
  sluice::Shape shape;
  if (spec.shape) shape = *spec.shape;
  std::replace(shape.begin(), shape.end(), -1, 1);
  return sluice::Tensor::Zeros(spec.dtype, shape);
}

absl::Status RunOnZeros(const sluice::Model& model) {
  const sluice::Signature& signature = model.signatures()[0];
  std::vector<sluice::NamedTensor> inputs;
  for (const sluice::TensorSpec& spec : signature.inputs) {
    if (spec.optional) continue;
    const absl::StatusOr<sluice::Tensor> zeros = MakeZeros(spec);
    if (!zeros.ok()) return zeros.status();
    inputs.push_back({spec.name, *zeros});
  }
  std::vector<std::string> names;
  for (const auto& spec : signature.outputs) names.push_back(spec.name);

  const auto outputs = model.Run(inputs, names);
  if (!outputs.ok()) return outputs.status();
  for (size_t i = 0; i < names.size(); ++i) {
    PrintResult(names[i], (*outputs)[i]);
  }
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: embed MODEL\n";
    return 2;
  }
  const absl::StatusOr<sluice::Model> model = sluice::Engine().Load(argv[1]);
  if (model.ok()) PrintSignatures(*model);
  const absl::Status status = model.ok() ? RunOnZeros(*model) : model.status();
  if (status.ok()) return 0;
  std::cerr << status.message() << "\n";
  return 1;
}
