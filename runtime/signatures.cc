#include "runtime/signatures.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_join.h"
#include "graph/base/status.h"
#include "graph/tensor/dtype_dispatch.h"

namespace sluice {

absl::StatusOr<const Signature*> SignatureNamed(const Model& model,
                                                const std::string& name) {
  std::vector<std::string> names;
  for (const Signature& signature : model.signatures()) {
    if (name.empty() || signature.name == name) return &signature;
    if (!signature.name.empty()) names.push_back(signature.name);
  }
  return Invalid("there is no signature '", name, "'; the model has ",
                 names.empty() ? "none" : absl::StrJoin(names, ", "));
}

std::vector<std::string> NamesOf(absl::Span<const TensorSpec> specs) {
  std::vector<std::string> names;
  for (const TensorSpec& spec : specs) names.push_back(spec.name);
  return names;
}

absl::StatusOr<Tensor> MakeUpInput(const TensorSpec& spec) {
  Shape shape = spec.shape.value_or(Shape());
  std::ranges::replace(shape, -1, 1);
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Zeros(spec.dtype, shape));
  Dispatch(kIntegerTypes, spec.dtype, [&]<typename T>() {
    std::fill_n(tensor.mutable_data<T>(), tensor.size(), 1);
  });
  Dispatch(kFloatTypes + kHalfTypes, spec.dtype, [&]<typename T>() {
    std::minstd_rand random;
    std::uniform_real_distribution<float> uniform(-1, 1);
    std::generate_n(tensor.mutable_data<T>(), tensor.size(),
                    [&] { return static_cast<T>(uniform(random)); });
  });
  return tensor;
}

}  // namespace sluice
