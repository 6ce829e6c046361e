// Loads a model and prints its inputs and outputs.

#include <sluice/sluice.h>

#include <iostream>

void Print(const char* role, const sluice::TensorSpec& spec) {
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

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: embed MODEL\n";
    return 2;
  }
  const absl::StatusOr<sluice::Model> model = sluice::Engine().Load(argv[1]);
  if (!model.ok()) {
    std::cerr << model.status().message() << "\n";
    return 1;
  }
  for (const sluice::Signature& signature : model->signatures()) {
    if (!signature.name.empty()) {
      std::cout << "signature " << signature.name << "\n";
    }
    for (const auto& input : signature.inputs) Print("input", input);
    for (const auto& output : signature.outputs) Print("output", output);
  }
}
