#ifndef GRAPH_OPS_CONTROL_CUSTOM_H_
#define GRAPH_OPS_CONTROL_CUSTOM_H_

#include <cstdint>
#include <memory>

#include "graph/op.h"
#include "sluice/custom_op.h"

namespace sluice::ops {

// One node's use of an application's op.
struct CustomCall {
  CustomOp op;
  CustomOp::Attributes attributes;
};

// (x...) -> what the call returns.
struct CustomAttrs {
  static CustomAttrs Of(const CustomOp& op, CustomOp::Attributes attributes);

  std::shared_ptr<const CustomCall> call;
  int64_t num_outputs = 0;
};
extern const OpWith<CustomAttrs> kCustom;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_CONTROL_CUSTOM_H_
