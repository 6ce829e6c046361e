#include "graph/ops/state/variable.h"

#include <mutex>

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/weight.h"

namespace sluice {

absl::Status Variable::Recall() const {
  if (value_.dtype() != DType::kUnknown) return absl::OkStatus();
  if (weight_) {
    ASSIGN_OR_RETURN(value_, weight_->Read());
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      absl::StrCat("variable '", name_, "' has never been given a value"));
}

absl::StatusOr<Tensor> Variable::Read() const {
  const std::scoped_lock lock(mutex_);
  RETURN_IF_ERROR(Recall());
  return value_;
}

absl::StatusOr<TensorInfo> Variable::AsConstant() const {
  const std::scoped_lock lock(mutex_);
  if (weight_) return WeightInfo(weight_);
  RETURN_IF_ERROR(Recall());
  TensorInfo constant = StoredConstant(value_);
  weight_ = constant.weight;
  if (weight_) value_ = {};
  return constant;
}

absl::Status Variable::Assign(Tensor value) {
  if (!Admits(type_, value)) {
    return Invalid("variable '", name_, "' is ", type_.ToString(),
                   " and cannot hold ", value.TypeString());
  }
  const std::scoped_lock lock(mutex_);
  std::swap(value_, value);
  weight_ = nullptr;
  return absl::OkStatus();
}

absl::Status Variable::Update(Change change) {
  const std::scoped_lock lock(mutex_);
  RETURN_IF_ERROR(Recall());
  ASSIGN_OR_RETURN(Tensor changed, change(value_));
  if (changed.shape() != value_.shape()) {
    return Invalid("variable '", name_, "' is ", value_.TypeString(),
                   " and cannot become ", changed.TypeString());
  }
  value_ = std::move(changed);
  weight_ = nullptr;
  return absl::OkStatus();
}

namespace ops {
namespace {

absl::Status NewRule(ShapeContext& c) {
  c.output() = TensorInfo::Of(DType::kObject, {});
  return absl::OkStatus();
}

absl::Status HandleRule(ShapeContext& c) {
  return ExpectDType(c.input(0), DType::kObject, "the variable");
}

absl::Status ReadRule(ShapeContext& c) {
  const Variable* variable =
      c.value(0) ? ObjectIn<Variable>(*c.value(0)) : nullptr;
  c.output() = variable
                   ? variable->type()
                   : TensorInfo::Unranked(c.attrs<ReadVariableAttrs>().dtype);
  return HandleRule(c);
}

absl::Status IsAssignedRule(ShapeContext& c) {
  c.output() = TensorInfo::Of(DType::kBool, {});
  return HandleRule(c);
}

}  // namespace

const OpWith<NewVariableAttrs> kNewVariable =
    With<NewVariableAttrs>({.name = "NewVariable",
                            .min_inputs = 0,
                            .rule = NewRule,
                            .traits = Op::kStateful});
const OpWith<ReadVariableAttrs> kReadVariable = With<ReadVariableAttrs>(
    {.name = "ReadVariable", .rule = ReadRule, .traits = Op::kStateful});
const Op kVariableIsAssigned{.name = "VariableIsAssigned",
                             .rule = IsAssignedRule,
                             .traits = Op::kStateful};
const Op kAssignVariable{.name = "AssignVariable",
                         .min_inputs = 2,
                         .num_outputs = 0,
                         .rule = HandleRule,
                         .traits = Op::kStateful};
const OpWith<UpdateVariableAttrs> kUpdateVariable =
    With<UpdateVariableAttrs>({.name = "UpdateVariable",
                               .min_inputs = 2,
                               .max_inputs = 5,
                               .num_outputs = 0,
                               .rule = HandleRule,
                               .traits = Op::kStateful});

}  // namespace ops
}  // namespace sluice
