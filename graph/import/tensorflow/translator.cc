#include "graph/import/tensorflow/translator.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/core_ops.h"
#include "graph/import/tensorflow/call.h"
#include "graph/import/tensorflow/dependencies.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/variables.h"
#include "graph/ops/control/assertion.h"

namespace sluice::tensorflow {
namespace {

void Append(Outputs& outputs, const Outputs& more) {
  outputs.insert(outputs.end(), more.begin(), more.end());
}

void SortUnique(Outputs& outputs) {
  std::ranges::sort(outputs);
  outputs.erase(std::unique(outputs.begin(), outputs.end()), outputs.end());
}

absl::Status TooLarge() {
  return absl::ResourceExhaustedError(absl::StrCat(
      "functions are recursive, nest beyond the limit of ", kMaxNesting,
      " or expand beyond the limit of ", kMaxNodes, " nodes"));
}

}  // namespace

// One translation of one Body.
class Translator::Instance {
 public:
  Instance(Translator& translator, const Body& body, const Selection& selection)
      : translator_(translator),
        builder_(translator.builder_),
        body_(body),
        selection_(selection),
        lowered_(body.size()) {}

  absl::StatusOr<Translation> Run() {
    std::vector<int32_t> roots = selection_.effects;
    for (const int32_t node : roots) lowered_[node].awaited = true;
    for (const Edge result : selection_.results) {
      if (IsGiven(result)) continue;
      roots.push_back(result.node);
      int32_t& ports = lowered_[result.node].ports_fetched;
      ports = std::max(ports, result.port + 1);
    }
    ASSIGN_OR_RETURN(const std::vector<int32_t> order,
                     body_.Order(std::move(roots),
                                 [&](Edge edge) { return IsGiven(edge); }));
    for (const int32_t node : order) RETURN_IF_ERROR(Visit(node));
    for (const BackEdge& edge : back_edges_) {
      ASSIGN_OR_RETURN(const Output source, Read(edge.source));
      builder_.AddBackEdge(edge.merge, edge.position, source);
    }
    return Collect();
  }

 private:
  struct Lowered {
    Outputs outputs;
    // What a control edge from the node waits for; invalid if nothing.
    Output completion;
    int32_t ports_fetched = 0;
    bool awaited = false;
    // Whether it waits for the selection's `after`.
    bool is_after = false;
    // Whether its outputs are handles that stand for reference variables.
    bool is_reference = false;
  };
  struct BackEdge {
    Output merge;
    int position;
    Edge source;
  };

  bool IsGiven(Edge edge) const { return selection_.given.contains(edge); }
  bool IsAfter(Edge edge) const {
    return !IsGiven(edge) && lowered_[edge.node].is_after;
  }
  bool IsReference(Edge edge) const {
    return !IsGiven(edge) && lowered_[edge.node].is_reference;
  }

  absl::StatusOr<Output> Read(Edge edge) const {
    const auto given = selection_.given.find(edge);
    if (given != selection_.given.end()) return given->second;
    const Outputs& outputs = lowered_[edge.node].outputs;
    if (edge.port < outputs.size()) return outputs[edge.port];
    return Invalid(body_.Describe(edge.node), " has no output ", edge.port);
  }

  absl::StatusOr<Translation> Collect() {
    Translation translation;
    for (const Edge edge : selection_.results) {
      ASSIGN_OR_RETURN(Output result, Read(edge));
      builder_.SetControls({});
      if (IsReference(edge)) result = ReadVariable(builder_, result);
      if (!selection_.after.empty() && !IsAfter(edge)) {
        result = builder_.Add(ops::kIdentity, {result}, selection_.after);
      }
      translation.results.push_back(result);
    }
    for (const int32_t node : selection_.effects) {
      translation.effects.push_back(lowered_[node].completion);
    }
    translation.effects = translator_.WithoutFree(translation.effects);
    builder_.SetControls({});
    RETURN_IF_ERROR(builder_.status());
    return translation;
  }

  absl::Status Visit(int32_t id) {
    const NodeDef& node = body_.nodes[id];
    NameScope& scope = translator_.scope_;
    builder_.SetOrigin(scope.FullName(node.name), node.op);
    const bool opens_scope =
        scope.is_outermost() && !absl::EndsWith(node.op, "PartitionedCall");
    if (opens_scope) scope = scope.Inside(node.name);
    const absl::Cleanup close = [&] {
      if (opens_scope) scope = {};
    };
    if (body_.IsPlaceholder(id)) return VisitPlaceholder(id);
    if (selection_.required.contains(id))
      translator_.missing_feeds_.push_back(id);

    Outputs controls = Controls(id);
    builder_.SetControls(controls);
    const NodeId first = builder_.graph().size();
    ASSIGN_OR_RETURN(Outputs inputs, Inputs(id));
    if (inputs.size() < body_.links[id].inputs.size()) {
      return AddLoopMerge(id, inputs);
    }
    NodeContext context(node, body_.name, selection_.bindings,
                        std::move(inputs), std::move(controls), translator_);
    RETURN_IF_ERROR(Lower(id, context, first));
    return builder_.status();
  }

  absl::Status VisitPlaceholder(int32_t id) {
    const auto given = selection_.given.find({id, 0});
    if (given != selection_.given.end()) {
      lowered_[id].completion = given->second;
    } else if (!body_.name.empty()) {
      return Invalid(body_.Describe(id), " is a placeholder in a function");
    } else {
      translator_.missing_feeds_.push_back(id);
      lowered_[id].outputs = {builder_.Feed(
          body_.nodes[id].name, translator_.program_.PlaceholderType(id))};
    }
    return builder_.status();
  }

  // The node's control inputs, with the selection's own unless some input waits
  // for those already. A constant can do without: its readers will wait.
  Outputs Controls(int32_t id) {
    const Body::Links& links = body_.links[id];
    Outputs controls;
    bool is_after = std::ranges::any_of(
        links.inputs, [&](Edge input) { return IsAfter(input); });
    for (const int32_t control : links.controls) {
      controls.push_back(lowered_[control].completion);
      is_after |= lowered_[control].is_after;
    }
    controls = translator_.WithoutFree(std::move(controls));
    if (!is_after && (body_.nodes[id].op != "Const" || !controls.empty())) {
      Append(controls, selection_.after);
      is_after = true;
    }
    lowered_[id].is_after = is_after;
    return controls;
  }

  // The node's data inputs other than back edges. It reads a reference variable
  // when it runs, unless it takes the reference itself.
  absl::StatusOr<Outputs> Inputs(int32_t id) {
    const NodeDef& node = body_.nodes[id];
    const std::vector<Edge>& edges = body_.links[id].inputs;
    Outputs inputs;
    for (size_t i = 0; i < edges.size(); ++i) {
      if (!IsGiven(edges[i]) && body_.IsBackEdge(edges[i], id)) continue;
      absl::StatusOr<Output> input = Read(edges[i]);
      if (!input.ok()) return WithContext(input.status(), body_.Describe(id));
      if (IsReference(edges[i])) {
        if (i == 0 && TakesReference(node.op)) {
          lowered_[id].is_reference = node.op != "IsVariableInitialized";
        } else {
          input = ReadVariable(builder_, *input);
        }
      }
      inputs.push_back(*input);
    }
    lowered_[id].is_reference |= IsReferenceVariable(node.op);
    return inputs;
  }

  absl::Status AddLoopMerge(int32_t id, const Outputs& entering) {
    const Output merge = builder_.AddLoopMerge(entering);
    const std::vector<Edge>& edges = body_.links[id].inputs;
    for (int i = 0; i < edges.size(); ++i) {
      if (!IsGiven(edges[i]) && body_.IsBackEdge(edges[i], id)) {
        back_edges_.push_back({merge, i, edges[i]});
      }
    }
    lowered_[id].outputs = builder_.AllOutputs(merge);
    lowered_[id].completion = merge.AsControl();
    return builder_.status();
  }

  absl::Status Lower(int32_t id, NodeContext& context, NodeId first) {
    const LoweringTable::Row* row =
        translator_.program_.LoweringOf(context.op());
    const bool structural = row == nullptr || row->structural;
    Outputs& outputs = lowered_[id].outputs;
    absl::Status status;
    if (!structural && FollowsUnsupportedOp(context)) {
      outputs = StandIn(id, context, "an input is unsupported");
    } else if (row != nullptr) {
      status = context.Verdict(row->lower(context));
      outputs = context.outputs();
    } else if (translator_.program_.FindFunction(context.op())) {
      status = LowerCall(context, context.OpAsFunction());
      outputs = context.outputs();
    } else {
      status = Unsupported("");
    }
    if (absl::IsUnimplemented(status)) {
      const std::string reason(status.message());
      builder_.SetControls(context.controls());
      context.SetCompletion({});
      outputs = StandIn(
          id, context,
          UnsupportedOps::Describe(context.op(), reason) + " is unsupported");
      RETURN_IF_ERROR(builder_.status());
      translator_.unsupported_.Note(context.op(), reason, outputs[0].node);
      status = absl::OkStatus();
    }
    if (!status.ok()) {
      // A node inside a function has named itself.
      return absl::StartsWith(status.message(), "node '")
                 ? status
                 : WithContext(status, body_.Describe(id));
    }
    if (std::ranges::count(outputs, false, &Output::valid) > 0) {
      return Invalid(body_.Describe(id), " has too few inputs");
    }
    Outputs completion =
        structural ? context.completion() : TieOutputs(id, context, first);
    if (lowered_[id].awaited || body_.links[id].awaited) {
      SetCompletion(id, std::move(completion));
    }
    return absl::OkStatus();
  }

  // Lowering such a node could only fail for want of a dtype.
  bool FollowsUnsupportedOp(const NodeContext& context) const {
    if (translator_.unsupported_.empty()) return false;
    for (int i = 0; i < context.num_inputs(); ++i) {
      if (context.dtype(i) == DType::kUnknown) return true;
    }
    return false;
  }

  Outputs StandIn(int32_t id, NodeContext& context, std::string message) {
    const int32_t outputs =
        std::max({1, body_.links[id].ports_read, lowered_[id].ports_fetched});
    return builder_.AllOutputs(builder_.Add(
        ops::kFail({.message = std::move(message), .num_outputs = outputs}),
        context.inputs()));
  }

  // The node's inputs and the effects of its lowering, in order.
  Outputs Awaited(NodeContext& context, NodeId first) const {
    const Graph& graph = builder_.graph();
    Outputs awaited = LooseEffects(graph, first);
    Append(awaited, context.inputs());
    awaited = translator_.WithoutFree(std::move(awaited));
    if (awaited.empty() || !body_.name.empty() ||
        !translator_.program_.has_raw_control_flow()) {
      return awaited;
    }
    // A constant that became an attribute may still be in the wrong frame.
    for (const Output input : context.inputs()) {
      if (graph[input.node].op == &ops::kConst) awaited.push_back(input);
    }
    SortUnique(awaited);
    return awaited;
  }

  // Makes every output wait for all that the TensorFlow node waits for and
  // does. Returns the node's completion, unless that is its outputs.
  Outputs TieOutputs(int32_t id, NodeContext& context, NodeId first) {
    const Graph& graph = builder_.graph();
    AnchorConstants(context, first);
    const Outputs awaited = Awaited(context, first);
    Outputs& outputs = lowered_[id].outputs;
    if (outputs.empty()) {
      return {builder_.Add(ops::kNoOp, {}, awaited).AsControl()};
    }

    const NodeId end = graph.size();
    Output checked;
    Outputs missed;
    for (Output& output : outputs) {
      const bool added = output.node >= first && output.node < end &&
                         graph[output.node].op != &ops::kLiteral;
      if (!added || output.node != checked.node) {
        missed = NotAwaitedBy(graph, first, output, awaited);
        checked = output;
      }
      if (!missed.empty() || (!added && !context.controls().empty())) {
        output = builder_.Add(ops::kIdentity, {output}, missed);
      }
    }
    return {};
  }

  // The builder places nodes in its own branches and loops, but cannot know of
  // the file's.
  void AnchorConstants(NodeContext& context, NodeId first) {
    if (!translator_.program_.has_raw_control_flow()) return;
    const auto anchor = std::ranges::find_if(
        context.inputs(),
        [&](Output input) { return !translator_.IsFree(input); });
    if (anchor == context.inputs().end()) return;
    const Graph& graph = builder_.graph();
    const auto is_literal = [&](Output output) {
      return graph[output.node].op == &ops::kLiteral;
    };
    for (NodeId id = std::max(first, anchor->node + 1); id < graph.size();
         ++id) {
      if (!is_literal({id}) && graph[id].controls.empty() &&
          std::ranges::all_of(graph[id].inputs, is_literal)) {
        translator_.anchors_.emplace_back(id, *anchor);
      }
    }
  }

  void SetCompletion(int32_t id, Outputs nodes) {
    if (nodes.empty()) nodes = lowered_[id].outputs;
    nodes = translator_.WithoutFree(std::move(nodes));
    if (nodes.empty()) return;
    builder_.SetControls({});
    lowered_[id].completion =
        nodes.front().node == nodes.back().node
            ? nodes.front()
            : builder_.Add(ops::kNoOp, {}, nodes).AsControl();
  }

  Translator& translator_;
  Builder& builder_;
  const Body& body_;
  const Selection& selection_;
  std::vector<Lowered> lowered_;
  std::vector<BackEdge> back_edges_;
};

absl::StatusOr<Translation> Translator::Translate(const Body& body,
                                                  const Selection& selection) {
  return Instance(*this, body, selection).Run();
}

absl::StatusOr<Translation> Translator::Call(const Callee& callee,
                                             const Outputs& arguments,
                                             Outputs after) {
  const absl::string_view function = callee.name;
  const Body* body = program_.FindFunction(function);
  if (body == nullptr) return Invalid("there is no function '", function, "'");
  RETURN_IF_ERROR(
      WithContext(body->status, absl::StrCat("function '", function, "'")));
  if (arguments.size() != body->num_arguments) {
    return Invalid("function '", function, "' takes ", body->num_arguments,
                   " arguments, not ", arguments.size());
  }
  if (translated_ + body->expanded_size > kMaxNodes || depth_ >= kMaxNesting) {
    return TooLarge();
  }
  translated_ += body->size();
  ++depth_;
  const absl::Cleanup leave = [&] { --depth_; };

  const Bindings bindings{callee, body->defaults};
  Selection selection{.results = body->results,
                      .effects = body->effects,
                      .after = std::move(after),
                      .bindings = &bindings};
  for (int32_t i = 0; i < body->num_arguments; ++i) {
    selection.given[{i, 0}] = arguments[i];
  }
  ASSIGN_OR_RETURN(Translation call, Translate(*body, selection));
  if (call.effects.size() > 1) {
    call.effects = {builder_.Add(ops::kNoOp, {}, call.effects).AsControl()};
  }
  if (call.effects.empty()) return call;
  for (Output& result : call.results) {
    result = builder_.Add(ops::kIdentity, {result}, call.effects);
  }
  return call;
}

bool Translator::IsFree(Output output) const {
  if (!output.valid()) return true;
  const Node& node = builder_.graph()[output.node];
  return node.controls.empty() &&
         (node.op == &ops::kLiteral || node.op == &ops::kConst ||
          node.op == &ops::kPlaceholder);
}

Outputs Translator::WithoutFree(Outputs outputs) const {
  std::erase_if(outputs, [&](Output output) { return IsFree(output); });
  SortUnique(outputs);
  return outputs;
}

absl::Status Translator::Feed(absl::string_view name, Edge tensor,
                              const TensorInfo& type, Selection& selection) {
  const Body& graph = program_.graph();
  if (graph.IsPlaceholder(tensor.node) && tensor.port != 0) {
    return Invalid(graph.Describe(tensor.node), " has no output ", tensor.port);
  }
  builder_.SetOrigin(graph.nodes[tensor.node].name,
                     graph.nodes[tensor.node].op);
  if (!selection.given.emplace(tensor, builder_.Feed(name, type)).second) {
    return Invalid("input '", name, "' is fed twice");
  }
  return absl::OkStatus();
}

absl::StatusOr<Extraction> Translator::Extract(
    const Selection& selection, absl::Span<const std::string> fetches) && {
  ASSIGN_OR_RETURN(const Translation translation,
                   Translate(program_.graph(), selection));
  for (size_t i = 0; i < fetches.size(); ++i) {
    builder_.Fetch(fetches[i], translation.results[i]);
  }
  const absl::Status fed = CheckFed(selection);
  ASSIGN_OR_RETURN(Extraction extraction, std::move(*this).Finish());
  if (extraction.unsupported_ops.empty()) RETURN_IF_ERROR(fed);
  return extraction;
}

absl::Status Translator::CheckFed(const Selection& selection) const {
  if (missing_feeds_.empty()) return absl::OkStatus();
  std::vector<std::string> keys;
  std::vector<std::string> names;
  for (const int32_t node : missing_feeds_) {
    const auto key = selection.required.find(node);
    if (key != selection.required.end()) keys.push_back(key->second);
    names.push_back(program_.graph().nodes[node].name);
  }
  if (!keys.empty()) names = std::move(keys);
  return Invalid(names.size() == 1 ? "input '" : "inputs '",
                 absl::StrJoin(names, "', '"), "' must be fed");
}

absl::StatusOr<Extraction> Translator::Finish() && {
  ASSIGN_OR_RETURN(Graph graph, std::move(builder_).Finish());
  for (const auto& [node, anchor] : anchors_) {
    graph[node].controls.push_back(anchor);
  }
  std::vector<std::string> unsupported;
  // Functions are translated whole, even for one of their results.
  if (!unsupported_.empty())
    unsupported = unsupported_.List(NeededNodes(graph));
  return Extraction{std::move(graph), std::move(unsupported)};
}

}  // namespace sluice::tensorflow
