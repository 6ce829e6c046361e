#include "graph/import/tensorflow/variables.h"

#include "absl/strings/match.h"
#include "graph/ops/state/variable.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::tensorflow {

bool IsReferenceVariable(absl::string_view op) {
  return op == "Variable" || op == "VariableV2";
}

bool TakesReference(absl::string_view op) {
  return op == "Assign" || op == "AssignAdd" || op == "AssignSub" ||
         op == "StridedSliceAssign" || op == "IsVariableInitialized" ||
         absl::StartsWith(op, "Ref") ||
         (absl::StartsWith(op, "Scatter") && op != "ScatterNd" &&
          op != "ScatterNdNonAliasingAdd");
}

const Variable* FrozenVariable(const Builder& builder, Output handle) {
  const Tensor* value = builder.value(handle);
  const Variable* variable = value ? ObjectIn<Variable>(*value) : nullptr;
  return variable && variable->frozen() ? variable : nullptr;
}

Output ReadVariable(Builder& builder, Output handle, DType dtype) {
  if (const Variable* variable = FrozenVariable(builder, handle)) {
    const absl::StatusOr<TensorInfo> value = variable->AsConstant();
    if (value.ok()) return builder.Literal(*value);
  }
  return builder.Add(ops::kReadVariable({.dtype = dtype}), {handle});
}

}  // namespace sluice::tensorflow
