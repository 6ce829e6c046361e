#ifndef GRAPH_IMPORT_TENSORFLOW_OPS_MATH_CHANNELS_H_
#define GRAPH_IMPORT_TENSORFLOW_OPS_MATH_CHANNELS_H_

#include "graph/import/tensorflow/lowering.h"

namespace sluice::tensorflow {

// Whether the node's data_format has the channels on axis 1 rather than last.
bool IsChannelsFirst(NodeContext& n);

// A vector with one value for each channel, shaped to broadcast over input 0.
Value PerChannel(NodeContext& n, Value vector);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_OPS_MATH_CHANNELS_H_
