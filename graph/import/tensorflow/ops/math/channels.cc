#include "graph/import/tensorflow/ops/math/channels.h"

#include "graph/import/expressions.h"

namespace sluice::tensorflow {

bool IsChannelsFirst(NodeContext& n) {
  return n.Choice("data_format", {"NHWC", "NDHWC", "NCHW", "NCDHW"}) >= 2;
}

Value PerChannel(NodeContext& n, Value vector) {
  if (!IsChannelsFirst(n)) return vector;
  const Value ones = Fill(ShapeOf(ShapeOf(n.input(0), 2)), n.IntLiteral(1));
  return Reshape(vector, Concat({n.IntsLiteral({-1}), ones}));
}

}  // namespace sluice::tensorflow
