// Tensors that keep their value from one run to the next.

#ifndef GRAPH_OPS_STATE_VARIABLE_H_
#define GRAPH_OPS_STATE_VARIABLE_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "graph/base/fork.h"
#include "graph/op.h"
#include "graph/ops/array/array.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {

// Concurrent runs share a variable. A write replaces its tensor and never
// changes the elements, so whatever was read earlier stays as it was.
class Variable final : public Object {
 public:
  using Change = absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&)>;

  // Every value must be of `type`.
  Variable(std::string name, TensorInfo type)
      : name_(std::move(name)), type_(std::move(type)) {}

  const TensorInfo& type() const { return type_; }

  // An error if it was never assigned.
  absl::StatusOr<Tensor> Read() const;
  // Nothing may write to the elements of `value` afterwards.
  absl::Status Assign(Tensor value);
  // Replaces the value with another of the same shape, as one step.
  absl::Status Update(Change change);

  // A promise that no graph made from now on writes to it, so that importers
  // may take its value for a constant.
  void Freeze() { frozen_ = true; }
  bool frozen() const { return frozen_; }
  // The value of a frozen one. A Weight takes it over until it is next Read.
  absl::StatusOr<TensorInfo> AsConstant() const;

 private:
  // Makes `value_` hold it.
  absl::Status Recall() const;

  const std::string name_;
  const TensorInfo type_;
  std::atomic<bool> frozen_ = false;
  mutable ForkSafeMutex mutex_;
  mutable Tensor value_;
  mutable std::shared_ptr<Weight> weight_;
};

namespace ops {

// () -> a new Variable each time.
struct NewVariableAttrs {
  std::string name;
  TensorInfo type;
};
extern const OpWith<NewVariableAttrs> kNewVariable;

// Input 0 of these ops is a scalar that holds a Variable.

// (variable) -> its value.
struct ReadVariableAttrs {
  DType dtype = DType::kUnknown;  // for when the variable is not known
};
extern const OpWith<ReadVariableAttrs> kReadVariable;

// (variable) -> whether it has been assigned.
extern const Op kVariableIsAssigned;
// (variable, value) -> ().
extern const Op kAssignVariable;

enum class VariableUpdate : uint8_t { kAdd, kSub, kScatterNd, kStridedUpdate };
// (variable, operands...) -> (). Atomically replaces the value v with op(v,
// operands...).
struct UpdateVariableAttrs {
  VariableUpdate update = VariableUpdate::kAdd;  // names the op
  ScatterNdAttrs scatter;                        // for kScatterNd
  StridedSliceAttrs slice;                       // for kStridedUpdate
};
extern const OpWith<UpdateVariableAttrs> kUpdateVariable;

}  // namespace ops
}  // namespace sluice

#endif  // GRAPH_OPS_STATE_VARIABLE_H_
