#include "graph/import/onnx/repeat.h"

#include <algorithm>

#include "graph/import/expressions.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/state/list.h"

namespace sluice::onnx {
namespace {

absl::StatusOr<Outputs> RunTrip(const Repetition& loop, Trip trip, Value number,
                                const Outputs& state) {
  ASSIGN_OR_RETURN(Outputs results, trip(number, state));
  const size_t expected = state.size() + loop.collected.size();
  if (results.size() != expected) {
    return Invalid("the body returns ", results.size(), " values, not ",
                   expected);
  }
  return results;
}

// A list needs its dtype before the loop starts. Where the model does not
// declare one, it is read off a trial trip that nothing uses.
absl::Status InferCollected(NodeContext& n, Repetition& loop, Trip trip) {
  if (std::ranges::count(loop.collected, DType::kUnknown) == 0) return {};
  ASSIGN_OR_RETURN(const Outputs trial,
                   RunTrip(loop, trip, n.IntLiteral(0), loop.state));
  for (size_t i = 0; i < loop.collected.size(); ++i) {
    const DType dtype = n.builder().dtype(trial[loop.state.size() + i]);
    // Still unknown if the body is sure to fail; then any will do.
    loop.collected[i] = dtype == DType::kUnknown ? DType::kFloat32 : dtype;
  }
  return absl::OkStatus();
}

// Carried values may change shape, but not dtype.
TensorInfo Invariant(const TensorInfo& initial) {
  if (initial.dtype != DType::kObject) {
    return TensorInfo::Unranked(initial.dtype);
  }
  return ListInfo(TensorInfo::Unranked(ListElement(initial).dtype));
}

}  // namespace

absl::StatusOr<Outputs> Repeat(NodeContext& n, Repetition loop, Trip trip) {
  RETURN_IF_ERROR(InferCollected(n, loop, trip));
  // Lists of a known length give stacks of a known shape, which can be planned.
  const bool presized = loop.count && !loop.has_condition;
  const bool counts = loop.count || loop.numbered ||
                      (loop.state.empty() && loop.collected.empty());

  // The variables are the state, the lists and the number of the trip.
  Outputs initial = loop.state;
  for (const DType dtype : loop.collected) {
    const Value length =
        presized ? Binary(ops::kMaximum, *loop.count, n.IntLiteral(0))
                 : n.IntLiteral(0);
    initial.push_back(Unary(ops::kListReserve({.dtype = dtype}), length));
  }
  Builder::LoopOptions options{.name = n.label()};
  for (const Output value : initial) {
    options.invariants.push_back(Invariant(n.builder().info(value)));
  }
  if (loop.has_condition) {
    options.invariants.front() = TensorInfo::Of(DType::kBool, {});
  }
  if (counts) {
    initial.push_back(n.IntLiteral(0));
    options.invariants.push_back(TensorInfo::Of(DType::kInt64, {}));
  }

  const auto test = [&](const Outputs& variables) -> absl::StatusOr<Output> {
    if (!loop.count) {
      return loop.has_condition ? variables.front() : n.Scalar(DType::kBool, 1);
    }
    const Value more = n.Add(ops::kLess, {variables.back(), *loop.count});
    if (!loop.has_condition) return more;
    return n.Add(ops::kLogicalAnd, {more, variables.front()});
  };
  const auto body = [&](const Outputs& variables) -> absl::StatusOr<Outputs> {
    const Value number = n.Wrap(counts ? variables.back() : Output());
    const Outputs state(variables.begin(),
                        variables.begin() + std::ssize(loop.state));
    ASSIGN_OR_RETURN(Outputs next, RunTrip(loop, trip, number, state));
    for (size_t i = state.size(); i < next.size(); ++i) {
      next[i] = presized ? n.Add(ops::kListSet, {variables[i], number, next[i]})
                         : n.Add(ops::kListInsert, {variables[i], next[i]});
    }
    if (counts) next.push_back(number + n.IntLiteral(1));
    return next;
  };
  RETURN_IF_ERROR(n.status());
  ASSIGN_OR_RETURN(Outputs results,
                   n.builder().While(initial, test, body, options));
  if (counts) results.pop_back();
  return results;
}

}  // namespace sluice::onnx
