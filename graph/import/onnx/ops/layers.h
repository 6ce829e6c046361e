// Layers that several ops contain, such as their quantised and fused forms.
// Each reads the attributes of the node being lowered.

#ifndef GRAPH_IMPORT_ONNX_OPS_LAYERS_H_
#define GRAPH_IMPORT_ONNX_OPS_LAYERS_H_

#include <optional>

#include "graph/import/onnx/lowering.h"

namespace sluice::onnx {

// alpha * input 0 * input 1, transposed as asked.
Value ScaledProduct(NodeContext& n);
// The same, plus beta * input 2.
Value Gemm(NodeContext& n);

// x times 8-bit weights, with x quantised to suit its own range.
Value QuantizingProduct(Value x, Value weights, Value scale, Value zero);

// The window attrs of graph/ops/linalg/matmul.h, and those for a filter
// besides.
Attrs WindowAttrs(NodeContext& n);
Attrs FilterAttrs(NodeContext& n);
// Pools an image that is channels last. With `whole_windows`, count_include_pad
// also counts what overhangs the padding.
Value AveragePool(Value image, bool whole_windows);
// The rank of the node's images, from whatever tells it; -1 if nothing does.
int ImageRank(Value image, std::optional<Value> filter = {});
// Input 0, channels last, as a convolution with `filter` reads it.
Value ConvolvedImage(Value filter, int rank);
// Inputs 0 to 2 as image, filter and bias. The result is channels last.
Value Convolution(NodeContext& n, int rank);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_LAYERS_H_
