// Looks behind the floats that folding says a constant has.

#ifndef GRAPH_PASSES_REWRITES_DEQUANTIZED_H_
#define GRAPH_PASSES_REWRITES_DEQUANTIZED_H_

#include <optional>

#include "graph/ops/quantized/quantize.h"
#include "graph/passes/rewriter.h"

namespace sluice {

// A constant, without the Casts between float32s and the Transposes of a matrix
// that it was derived by.
struct WeightSource {
  static WeightSource Of(const TensorInfo& constant);

  // The node that gave it, if that was one of these.
  const Weight::Derivation* From(const Op& op) const;

  TensorInfo info;
  bool transposed = false;
};

// A constant that Dequantize or DequantizeAlong has made of constants.
struct DequantizedWeight {
  static std::optional<DequantizedWeight> Of(const WeightSource& source);

  bool is_per_tensor() const { return scales.rank() == 0; }
  // Whether nothing but the index along `axis` chooses an element's scale.
  bool VariesOnlyAlong(int axis) const {
    return is_per_tensor() || (attrs.block == 0 && attrs.axis == axis);
  }

  TensorInfo codes;
  TensorInfo scales;
  TensorInfo zeros;
  ops::DequantizeAttrs attrs;  // with an axis that counts from the front
};

}  // namespace sluice

#endif  // GRAPH_PASSES_REWRITES_DEQUANTIZED_H_
