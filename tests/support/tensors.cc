#include "tests/support/tensors.h"

#include <cmath>
#include <random>

#include "graph/tensor/tensor_util.h"
#include "kernels/run_kernel.h"

namespace sluice {
namespace {

// Complex numbers as their parts.
Tensor AsReal(const Tensor& tensor) {
  if (!IsComplex(tensor.dtype())) return tensor;
  const bool single = tensor.dtype() == DType::kComplex64;
  return Tensor::View(single ? DType::kFloat32 : DType::kFloat64, tensor.data(),
                      {2 * tensor.size()});
}

testing::AssertionResult ElementsNear(const Tensor& got, const Tensor& want,
                                      double tolerance) {
  for (int64_t i = 0; i < want.size(); ++i) {
    if (want.dtype() == DType::kString) {
      const std::string& x = got.data<std::string>()[i];
      const std::string& y = want.data<std::string>()[i];
      if (x == y) continue;
      return testing::AssertionFailure()
             << "element " << i << " is '" << x << "', want '" << y << "'";
    }
    const double x = DoubleAt(got, i);
    const double y = DoubleAt(want, i);
    const bool close =
        std::isfinite(y) && std::abs(x - y) <= tolerance * (1 + std::abs(y));
    if (IsFloat(want.dtype())
            ? x == y || close || (std::isnan(x) && std::isnan(y))
            : IntAt(got, i) == IntAt(want, i)) {
      continue;
    }
    return testing::AssertionFailure()
           << "element " << i << " is " << x << ", want " << y;
  }
  return testing::AssertionSuccess();
}

}  // namespace

Tensor RandomFloats(const Shape& shape, uint32_t seed) {
  Tensor tensor = Tensor::Zeros(DType::kFloat32, shape).value();
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    tensor.mutable_data<float>()[i] = uniform(random);
  }
  return tensor;
}

testing::AssertionResult Near(const absl::StatusOr<Tensor>& got,
                              const Tensor& want, double tolerance) {
  if (!got.ok()) return testing::AssertionFailure() << got.status();
  if (got->dtype() != want.dtype() || got->shape() != want.shape()) {
    return testing::AssertionFailure()
           << "got " << got->TypeString() << ", want " << want.TypeString();
  }
  return ElementsNear(AsReal(*got), AsReal(want), tolerance);
}

testing::AssertionResult FailsWith(const absl::Status& status,
                                   absl::string_view words) {
  if (!status.ok() && status.message().find(words) != absl::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "got " << status << ", want an error with '" << words << "'";
}

absl::StatusOr<Tensor> Apply(const Operation& operation,
                             absl::Span<const Tensor> inputs, int output) {
  ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                   Evaluate(*operation.op, operation.attrs, inputs));
  return outputs.at(output).Clone();
}

}  // namespace sluice
