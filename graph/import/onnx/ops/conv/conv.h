// The parts of a convolution that the quantised forms contain too.

#ifndef GRAPH_IMPORT_ONNX_OPS_CONV_CONV_H_
#define GRAPH_IMPORT_ONNX_OPS_CONV_CONV_H_

#include "graph/import/lowering_context.h"
#include "graph/ops/conv/conv.h"

namespace sluice::onnx {

ops::ConvAttrs ConvAttrsOf(LoweringContext& n);

// From channels first to last, as a convolution with `filter` reads x.
Value ConvolvedImage(Value x, Value filter, int rank);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_CONV_CONV_H_
