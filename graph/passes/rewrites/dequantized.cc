#include "graph/passes/rewrites/dequantized.h"

#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"
#include "graph/ops/math/elementwise.h"

namespace sluice {

WeightSource WeightSource::Of(const TensorInfo& constant) {
  WeightSource source = {constant};
  while (true) {
    const Weight::Derivation* step = source.From(ops::kTranspose);
    if (step != nullptr && source.info.rank() == 2) {
      const Tensor* perm =
          step->inputs.size() > 1 ? step->inputs[1].value.get() : nullptr;
      const absl::StatusOr<Shape> axes = ops::PermutationOf(perm, 2);
      if (!axes.ok() || (perm == nullptr && step->inputs.size() > 1)) break;
      source.transposed ^= axes->front() == 1;
    } else {
      step = source.From(ops::kCast);
      if (step == nullptr || step->inputs[0].dtype != source.info.dtype) break;
    }
    source.info = TensorInfo(step->inputs[0]);
  }
  return source;
}

const Weight::Derivation* WeightSource::From(const Op& op) const {
  const Weight::Derivation* step =
      info.weight ? info.weight->derivation() : nullptr;
  return step != nullptr && step->operation.op == &op ? step : nullptr;
}

std::optional<DequantizedWeight> DequantizedWeight::Of(
    const WeightSource& source) {
  const Weight::Derivation* step = source.From(ops::kDequantize);
  if (step == nullptr) step = source.From(ops::kDequantizeAlong);
  if (step == nullptr) return std::nullopt;
  DequantizedWeight weight = {step->inputs[0], step->inputs[1], step->inputs[2],
                              step->operation.attrs.As<ops::DequantizeAttrs>()};
  if (weight.attrs.axis < 0) weight.attrs.axis += weight.codes.rank();
  return weight;
}

}  // namespace sluice
