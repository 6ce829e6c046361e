#include "graph/import/onnx/containers.h"

#include <algorithm>

#include "graph/core_ops.h"
#include "graph/ops/control/assertion.h"
#include "graph/ops/state/containers.h"
#include "graph/ops/state/list.h"

namespace sluice::onnx {
namespace {

bool ComesFrom(const Builder& builder, Output value, const Op& op) {
  return value.valid() && builder.graph()[value.node].op == &op;
}

// A value has one ONNX type on all paths, so any of its sources tells.
bool IsOptionalTensor(const Builder& builder, Output value) {
  while (!ComesFrom(builder, value, ops::kOptional)) {
    const Node& node = builder.graph()[value.node];
    const auto earlier = std::ranges::find_if(node.inputs, [&](Output input) {
      return input.node < value.node && builder.dtype(input) == DType::kObject;
    });
    if (!ops::IsStructural(*node.op) || earlier == node.inputs.end()) {
      return false;
    }
    value = *earlier;
  }
  return !builder.graph()[value.node].attrs.As<ops::OptionalAttrs>().of_list;
}

}  // namespace

Output EmptyOptional(Builder& builder, const TensorInfo& type) {
  const bool of_list = type.dtype == DType::kObject;
  const DType dtype = of_list ? ListElement(type).dtype : type.dtype;
  return builder.Add(ops::kOptional({.dtype = dtype, .of_list = of_list}), {});
}

Output OptionalOf(Builder& builder, Output value) {
  if (builder.dtype(value) == DType::kObject) return value;
  return builder.Add(ops::kOptional, {value});
}

Output HasElement(Builder& builder, Output optional) {
  if (ComesFrom(builder, optional, ops::kOptional)) {
    return builder.Scalar(DType::kBool,
                          !builder.graph()[optional.node].inputs.empty());
  }
  return builder.dtype(optional) == DType::kObject
             ? builder.Add(ops::kIsPresent, {optional})
             : builder.Scalar(DType::kBool, 1);
}

Output ElementOf(Builder& builder, Output optional) {
  if (builder.dtype(optional) != DType::kObject) return optional;
  const Output check =
      builder.Add(ops::kAssert({.message = "the optional is empty"}),
                  {HasElement(builder, optional)});
  if (!IsOptionalTensor(builder, optional)) {
    return builder.Add(ops::kIdentity, {optional}, {check.AsControl()});
  }
  return builder.Add(ops::kListGet, {optional, builder.Int(0)},
                     {check.AsControl()});
}

bool IsMap(const Builder& builder, Output value) {
  return ComesFrom(builder, value, ops::kSortEntries);
}

}  // namespace sluice::onnx
