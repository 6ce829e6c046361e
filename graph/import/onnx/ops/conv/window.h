// The attributes that say how a window slides over an image.
//
// Convolutions and pools are wrapped in Transposes to channels last and back,
// which the layout pass then cancels between layers.

#ifndef GRAPH_IMPORT_ONNX_OPS_CONV_WINDOW_H_
#define GRAPH_IMPORT_ONNX_OPS_CONV_WINDOW_H_

#include <optional>

#include "graph/import/lowering_context.h"
#include "graph/ops/conv/window.h"

namespace sluice::onnx {

// A list attribute; empty if it is absent.
Shape PerAxis(LoweringContext& n, const char* name);
// A list attribute, or `count` copies of its default.
Value IntsOr(LoweringContext& n, const char* name, size_t count,
             int64_t fallback);
// For each spatial axis, its two paddings together.
Value TotalPadding(LoweringContext& n, size_t axes);

ops::WindowAttrs WindowAttrsOf(LoweringContext& n);

// The rank of the node's images, from whatever tells it; -1 if nothing does.
int ImageRank(Value image, std::optional<Value> filter = {});

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_CONV_WINDOW_H_
