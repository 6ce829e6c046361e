#include "sluice/graph_builder.h"

#include <algorithm>
#include <utility>

#include "graph/base/status.h"
#include "graph/import/code/graph_source.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "graph/ops/math/reduce.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

// These names and the meaning of their inputs are promised to users; the rest
// of the op set is free to change.
const Op* const kPublicOps[] = {
    &ops::kAdd,       &ops::kSub,        &ops::kMul,          &ops::kDiv,
    &ops::kFloorDiv,  &ops::kFloorMod,   &ops::kPow,          &ops::kMaximum,
    &ops::kMinimum,   &ops::kNeg,        &ops::kAbs,          &ops::kSqrt,
    &ops::kExp,       &ops::kLog,        &ops::kTanh,         &ops::kSigmoid,
    &ops::kRelu,      &ops::kEqual,      &ops::kNotEqual,     &ops::kLess,
    &ops::kLessEqual, &ops::kGreater,    &ops::kGreaterEqual, &ops::kLogicalAnd,
    &ops::kLogicalOr, &ops::kLogicalNot, &ops::kSelect,       &ops::kMatMul,
    &ops::kSoftmax,   &ops::kReduceSum,  &ops::kReduceMean,   &ops::kReduceMax,
    &ops::kShape,     &ops::kReshape,    &ops::kTranspose,    &ops::kGather,
    &ops::kFill};

}  // namespace

GraphBuilder::GraphBuilder() : impl_(std::make_unique<Impl>()) {}
GraphBuilder::~GraphBuilder() = default;

GraphBuilder::Value GraphBuilder::Input(const std::string& name, DType dtype,
                                        std::optional<Shape> shape) {
  impl_->builder_.SetOrigin(name, "Input");
  return Impl::Wrap(impl_->builder_.Feed(
      name, shape ? TensorInfo::Of(dtype, *std::move(shape))
                  : TensorInfo::Unranked(dtype)));
}

GraphBuilder::Value GraphBuilder::Constant(const Tensor& value) {
  const absl::Status valid =
      CheckedBytes(value.dtype(), value.shape()).status();
  impl_->status_.Update(WithContext(valid, "a constant"));
  return valid.ok() ? Impl::Wrap(impl_->builder_.Literal(value.Clone()))
                    : Value();
}

void GraphBuilder::Output(const std::string& name, Value value) {
  impl_->builder_.Fetch(name, Impl::Unwrap(value));
}

GraphBuilder::Value GraphBuilder::Apply(const std::string& op,
                                        const Values& inputs,
                                        const std::string& name) {
  std::vector<std::string> known;
  for (const Op* candidate : kPublicOps) {
    if (op == candidate->name) return impl_->Add(*candidate, inputs, name);
  }
  for (const Op* candidate : kPublicOps) known.emplace_back(candidate->name);
  impl_->status_.Update(UnknownName("op", op, known));
  return {};
}

GraphBuilder::Value GraphBuilder::Cast(Value x, DType dtype) {
  return impl_->Add(ops::kCast({.dtype = dtype, .rounds = true}), {x}, "");
}

GraphBuilder::Value GraphBuilder::Concat(const Values& parts, int axis) {
  return impl_->Add(ops::kConcat({.axis = axis}), parts, "");
}

GraphBuilder::Values GraphBuilder::Cond(Value predicate,
                                        absl::FunctionRef<Values()> if_true,
                                        absl::FunctionRef<Values()> if_false) {
  std::optional<size_t> count;
  const auto build = [&](absl::FunctionRef<Values()> branch) {
    const Values results = branch();
    count = std::max(count.value_or(0), results.size());
    return Impl::Unwrap(results);
  };
  impl_->builder_.SetOrigin("cond", "Cond");
  const absl::StatusOr<Outputs> results = impl_->builder_.Cond(
      Impl::Unwrap(predicate), [&] { return build(if_true); },
      [&] { return build(if_false); });
  // After a mistake, callers still index the results they expect.
  return impl_->Keep(results, count ? *count : if_true().size());
}

GraphBuilder::Values GraphBuilder::While(
    const Values& initial, absl::FunctionRef<Value(const Values&)> test,
    absl::FunctionRef<Values(const Values&)> body) {
  impl_->builder_.SetOrigin("while", "While");
  return impl_->Keep(impl_->builder_.While(
                         Impl::Unwrap(initial),
                         [&](const Outputs& variables) {
                           return Impl::Unwrap(test(Impl::Wrap(variables)));
                         },
                         [&](const Outputs& variables) {
                           return Impl::Unwrap(body(Impl::Wrap(variables)));
                         }),
                     initial.size());
}

absl::StatusOr<std::unique_ptr<ModelSource>> GraphBuilder::Impl::Source()
    const {
  RETURN_IF_ERROR(status_);
  RETURN_IF_ERROR(builder_.status());
  return SourceOf(builder_.graph());
}

Outputs GraphBuilder::Impl::Unwrap(const Values& values) {
  Outputs outputs;
  for (const Value value : values) outputs.push_back(Unwrap(value));
  return outputs;
}

GraphBuilder::Value GraphBuilder::Impl::Wrap(sluice::Output output) {
  Value value;
  value.node_ = output.node;
  value.port_ = output.port;
  return value;
}

GraphBuilder::Values GraphBuilder::Impl::Wrap(const Outputs& outputs) {
  Values values;
  for (const sluice::Output output : outputs) values.push_back(Wrap(output));
  return values;
}

GraphBuilder::Values GraphBuilder::Impl::Keep(
    const absl::StatusOr<Outputs>& results, size_t count) {
  status_.Update(results.status());
  return results.ok() ? Wrap(*results) : Values(count);
}

GraphBuilder::Value GraphBuilder::Impl::Add(Operation operation,
                                            const Values& inputs,
                                            const std::string& name) {
  builder_.SetOrigin(name, operation.op->name);
  return Wrap(builder_.Add(std::move(operation), Unwrap(inputs)));
}

}  // namespace sluice
