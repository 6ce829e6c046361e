#ifndef GRAPH_OPS_CONTROL_CUSTOM_H_
#define GRAPH_OPS_CONTROL_CUSTOM_H_

#include "graph/op.h"
#include "graph/tensor/tensor_util.h"
#include "sluice/custom_op.h"

namespace sluice::ops {

// One node's use of an application's op.
struct CustomCall final : Object {
  CustomOp op;
  CustomOp::Attributes attributes;
};

Attrs CustomAttrs(const CustomOp& op, CustomOp::Attributes attributes);

// (x...) -> what the CustomCall in attr `call` returns. Needs CustomAttrs.
extern const Op kCustom;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_CONTROL_CUSTOM_H_
