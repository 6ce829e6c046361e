// How GroupQueryAttention keeps its keys or its values: as floats, or as
// multiples of a scale in 8 or 4 bits.

#ifndef GRAPH_IMPORT_ONNX_OPS_LINALG_CACHE_FORMAT_H_
#define GRAPH_IMPORT_ONNX_OPS_LINALG_CACHE_FORMAT_H_

#include <cstdint>

#include "graph/import/lowering_context.h"

namespace sluice::onnx {

class CacheFormat {
 public:
  // Reads attribute `kind`, and the inputs at the two positions.
  CacheFormat(LoweringContext& n, const char* kind, int cache, int scale);

  // Both are of [batch, heads, time, depth].
  Value Store(Value floats) const;
  Value Load(Value stored, DType dtype) const;

 private:
  int64_t bits_ = 0;  // 0 for floats
  Value scale_;
};

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_LINALG_CACHE_FORMAT_H_
