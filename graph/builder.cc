#include "graph/builder.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/core_ops.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {

// The root, one side of a Cond, or the inside of a While.
struct Builder::Scope {
  int parent = -1;
  int depth = 0;
  // A branch takes values in through this side of a Switch on the condition;
  // a loop, whose condition is invalid, through an Enter with these attrs.
  Output condition;
  int side = 0;
  ops::EnterAttrs enter;
  // Live exactly when the nodes now being added should run.
  Output pivot;
  Outputs controls;
  absl::flat_hash_map<Output, Output> captured;
};

Builder::Builder() { scopes_.push_back(std::make_unique<Scope>()); }
Builder::Builder(Builder&&) noexcept = default;
Builder& Builder::operator=(Builder&&) noexcept = default;
Builder::~Builder() = default;

void Builder::SetOrigin(absl::string_view name, absl::string_view op) {
  origin_ = std::make_shared<const Origin>(
      Origin{absl::StrCat(name), absl::StrCat(op)});
}

void Builder::SetControls(Outputs controls) {
  scopes_[current_]->controls = std::move(controls);
}

Output Builder::Refuse(const absl::Status& status) {
  status_.Update(
      origin_ ? WithContext(status, absl::StrCat("node '", origin_->name, "'"))
              : status);
  return {};
}

bool Builder::Exists(Output output) const {
  return output.node >= 0 && output.node < graph_.size() && output.port >= 0 &&
         output.port < graph_[output.node].outputs.size();
}

Output Builder::Emit(Operation operation, Edges inputs, Edges controls,
                     int scope) {
  const Op& op = *operation.op;
  Attrs& attrs = operation.attrs;
  if (!status_.ok()) return {};
  if (graph_.size() >= kMaxNodes) {
    return Refuse(absl::ResourceExhaustedError(absl::StrCat(
        "the graph is beyond the limit of ", kMaxNodes, " nodes")));
  }
  if (inputs.size() < op.min_inputs || inputs.size() > op.max_inputs) {
    return Refuse(Invalid(op.name, " cannot take ", inputs.size(), " inputs"));
  }
  const absl::StatusOr<int> num_outputs = CountOutputs(op, attrs);
  if (!num_outputs.ok()) return Refuse(num_outputs.status());

  std::vector<const TensorInfo*> infos;
  for (const Output input : inputs) infos.push_back(&graph_.info(input));
  std::vector<TensorInfo> outputs(*num_outputs);
  DescribeOutputs(op, attrs, infos, absl::MakeSpan(outputs));
  graph_.nodes.push_back({&op, std::move(inputs), std::move(controls),
                          std::move(attrs), std::move(outputs), origin_});
  scope_of_.push_back(scope);
  guarded_.push_back(&op != &ops::kLiteral && &op != &ops::kEnter);
  return {graph_.size() - 1, 0};
}

Output Builder::Capture(Output output, int scope_id) {
  if (!status_.ok()) return {};
  if (scope_of_[output.node] == scope_id ||
      graph_[output.node].op == &ops::kLiteral) {
    return output;
  }
  if (scope_id == 0) {
    return Refuse(Invalid("uses ", graph_[output.node].Describe(),
                          " outside its branch or loop"));
  }
  Scope& scope = *scopes_[scope_id];
  if (const auto it = scope.captured.find(output); it != scope.captured.end()) {
    return it->second;
  }
  Output outer = Capture(output, scope.parent);
  if (output.port == Output::kWholeNode && outer.port == Output::kWholeNode) {
    // Only a tensor can cross into a scope, so a token stands for the node.
    const bool guarded = IsGuarded(outer);
    outer =
        Emit(ops::kConst({Tensor::Scalar(true)}), {}, {outer}, scope.parent);
    if (outer.valid()) guarded_.back() = guarded;
  }
  const Output inner =
      scope.condition.valid()
          ? Emit(ops::kSwitch, {outer, scope.condition}, {}, scope_id)
          : Emit(ops::kEnter(scope.enter), {outer}, {}, scope_id);
  return scope.captured[output] = inner.WithPort(scope.side);
}

bool Builder::IsGuarded(Output output) const {
  return output.valid() && guarded_[output.node];
}

Output Builder::Add(Operation operation, absl::Span<const Output> inputs,
                    absl::Span<const Output> controls) {
  const Op& op = *operation.op;
  if (&op == &ops::kLiteral) return Emit(std::move(operation), {}, {}, 0);
  Edges data;
  for (const Output input : inputs) {
    if (!Exists(input)) {
      return Refuse(
          Invalid("input ", data.size(), " of ", op.name, " is missing"));
    }
    data.push_back(Capture(input, current_));
  }
  const Scope& scope = *scopes_[current_];
  Edges after;
  for (const auto list : {controls, absl::MakeConstSpan(scope.controls)}) {
    for (const Output control : list) {
      if (control.node < 0 || control.node >= graph_.size()) {
        return Refuse(Invalid("a control input of ", op.name, " is missing"));
      }
      if (graph_[control.node].op == &ops::kLiteral) continue;
      after.push_back(
          Capture(Exists(control) ? control : control.AsControl(), current_));
    }
  }
  const auto guarded = [&](Output output) { return IsGuarded(output); };
  if (scope.pivot.valid() && std::ranges::none_of(data, guarded) &&
      std::ranges::none_of(after, guarded)) {
    after.push_back(scope.pivot);
  }
  return Emit(std::move(operation), std::move(data), std::move(after),
              current_);
}

Output Builder::Guarded(Output output) {
  const bool local = Exists(output) && scope_of_[output.node] == current_;
  const bool needs_nothing =
      local && IsGuarded(output) && scopes_[current_]->controls.empty();
  return needs_nothing ? output : Add(ops::kIdentity, {output});
}

Outputs Builder::AllOutputs(Output output) const {
  Outputs all;
  while (Exists(output.WithPort(static_cast<int32_t>(all.size())))) {
    all.push_back(output.WithPort(static_cast<int32_t>(all.size())));
  }
  return all;
}

Output Builder::Literal(const Tensor& value) {
  return Add(ops::kLiteral({value}), {});
}

Output Builder::Literal(const TensorInfo& constant) {
  return Add(ops::kLiteral(ops::ConstAttrs::Of(constant)), {});
}

Output Builder::Scalar(DType dtype, double value) {
  if (IsHalf(dtype)) {
    return Add(ops::kLiteral({.value = ScalarOf(dtype, value),
                              .unrounded = static_cast<float>(value)}),
               {});
  }
  // Any other dtype comes from a faulty model, for the reader's rule to refuse.
  return Literal(ScalarOf(IsPlain(dtype) ? dtype : DType::kFloat32, value));
}

Output Builder::Int(int64_t value) { return Literal(Tensor::Scalar(value)); }

Output Builder::Ints(absl::Span<const int64_t> values) {
  return Literal(Tensor::Vector(values));
}

Output Builder::Feed(absl::string_view name, const TensorInfo& type) {
  const Output feed = Emit(
      ops::kPlaceholder({type.ranked ? TensorInfo::Of(type.dtype, type.dims)
                                     : TensorInfo::Unranked(type.dtype)}),
      {}, {}, 0);
  graph_.feeds.push_back({absl::StrCat(name), feed});
  return feed;
}

void Builder::Fetch(absl::string_view name, Output output) {
  if (!Exists(output)) {
    status_.Update(Invalid("output '", name, "' is missing"));
    return;
  }
  graph_.fetches.push_back({absl::StrCat(name), Capture(output, 0)});
}

void Builder::Target(Output node) {
  if (node.valid()) graph_.targets.push_back(node.node);
}

absl::StatusOr<int> Builder::OpenScope() {
  RETURN_IF_ERROR(status_);
  const int depth = scopes_[current_]->depth + 1;
  if (depth > kMaxNesting) {
    Refuse(absl::ResourceExhaustedError(absl::StrCat(
        "loops and branches nest beyond the limit of ", kMaxNesting)));
    return status_;
  }
  scopes_.push_back(
      std::make_unique<Scope>(Scope{.parent = current_, .depth = depth}));
  return current_ = static_cast<int>(scopes_.size()) - 1;
}

absl::StatusOr<Outputs> Builder::Cond(Output condition, Branch if_true,
                                      Branch if_false) {
  const int outer = current_;
  const std::shared_ptr<const Origin> origin = origin_;
  const Output test = Add(ops::kIdentity, {condition});
  const Output fork = Add(ops::kSwitch, {test, test});
  Outputs sides[2];
  for (const int side : {1, 0}) {
    ASSIGN_OR_RETURN(const int id, OpenScope());
    const absl::Cleanup close = [&] {
      current_ = outer;
      origin_ = origin;
    };
    scopes_[id]->condition = test;
    scopes_[id]->side = side;
    scopes_[id]->pivot = fork.WithPort(side);
    ASSIGN_OR_RETURN(sides[side], side == 1 ? if_true() : if_false());
    origin_ = origin;
    for (Output& result : sides[side]) result = Guarded(result);
  }
  if (sides[0].size() != sides[1].size()) {
    return Invalid("the branches return ", sides[1].size(), " and ",
                   sides[0].size(), " values");
  }
  Outputs results;
  for (size_t i = 0; i < sides[0].size(); ++i) {
    results.push_back(Emit(ops::kMerge, {sides[0][i], sides[1][i]}, {}, outer));
  }
  RETURN_IF_ERROR(status_);
  return results;
}

absl::StatusOr<Outputs> Builder::While(const Outputs& initial, LoopTest test,
                                       LoopBody body) {
  return While(initial, test, body, LoopOptions());
}

absl::StatusOr<Outputs> Builder::While(const Outputs& initial, LoopTest test,
                                       LoopBody body,
                                       const LoopOptions& options) {
  if (initial.empty()) return Invalid("a loop needs at least one variable");
  const int outer = current_;
  const std::shared_ptr<const Origin> origin = origin_;
  // Through one gate the variables enter all live or all dead.
  const Output gate = Add(ops::kNoOp, {}, initial).AsControl();
  Outputs entering;
  for (const Output value : initial) {
    entering.push_back(Add(ops::kIdentity, {value}, {gate}));
  }

  ASSIGN_OR_RETURN(const int id, OpenScope());
  const absl::Cleanup close = [&] {
    current_ = outer;
    origin_ = origin;
  };
  Scope& scope = *scopes_[id];
  scope.enter = {.frame = absl::StrCat(options.name, "#", id),
                 .parallel_iterations = options.parallel_iterations};
  Outputs merges;
  for (const Output value : entering) {
    merges.push_back(
        AddLoopMerge({Emit(ops::kEnter(scope.enter), {value}, {}, id)}));
    if (merges.size() <= options.invariants.size()) {
      Declare(merges.back(), options.invariants[merges.size() - 1]);
    }
  }
  RETURN_IF_ERROR(status_);
  scope.enter.constant = true;
  scope.pivot = merges.front();
  const NodeId first_of_test = merges.front().node;
  ASSIGN_OR_RETURN(Output going, test(merges));
  origin_ = origin;
  going = Guarded(going);
  scope.controls.clear();
  RETURN_IF_ERROR(status_);

  // The test's nodes also run on the last pass, so they cannot guard the body.
  std::fill(guarded_.begin() + first_of_test, guarded_.end(), false);
  Outputs variables;
  for (const Output merge : merges) {
    variables.push_back(Emit(ops::kSwitch, {merge, going}, {}, id).WithPort(1));
  }
  RETURN_IF_ERROR(status_);
  scope.pivot = variables.front();
  ASSIGN_OR_RETURN(const Outputs next, body(variables));
  origin_ = origin;
  if (next.size() != initial.size()) {
    return Invalid("the loop has ", initial.size(),
                   " variables, but its body returns ", next.size());
  }
  Outputs results;
  for (size_t i = 0; i < next.size(); ++i) {
    AddBackEdge(merges[i], 1, Add(ops::kNextIteration, {next[i]}));
    results.push_back(Emit(ops::kExit, {variables[i].WithPort(0)}, {}, outer));
  }
  RETURN_IF_ERROR(status_);
  return results;
}

Output Builder::AddLoopMerge(absl::Span<const Output> inputs,
                             absl::Span<const Output> controls) {
  // A Merge takes its deadness from its data, so the pivot would add nothing.
  const Output pivot = std::exchange(scopes_[current_]->pivot, {});
  const Output merge = Add(ops::kMerge, inputs, controls);
  scopes_[current_]->pivot = pivot;
  Declare(merge, TensorInfo::Unranked(dtype(merge)));
  return merge;
}

void Builder::AddBackEdge(Output merge, int position, Output next_iteration) {
  if (!Exists(merge) || !Exists(next_iteration) || position < 0) {
    Refuse(Invalid("a back edge is missing"));
    return;
  }
  Edges& inputs = graph_[merge.node].inputs;
  inputs.insert(
      inputs.begin() + std::min<ptrdiff_t>(position, std::ssize(inputs)),
      next_iteration);
}

const TensorInfo& Builder::info(Output output) const {
  static const auto* const kNothing = new TensorInfo;
  return Exists(output) ? graph_.info(output) : *kNothing;
}

void Builder::Declare(Output output, TensorInfo info) {
  if (Exists(output)) {
    graph_[output.node].outputs[output.port] = std::move(info);
  }
}

absl::StatusOr<Graph> Builder::Finish() && {
  RETURN_IF_ERROR(status_);
  return std::move(graph_);
}

}  // namespace sluice
