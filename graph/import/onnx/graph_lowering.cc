#include "graph/import/onnx/graph_lowering.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/import/onnx/opsets.h"
#include "graph/ops/control/assertion.h"

namespace sluice::onnx {
namespace {

// Unimplemented, with the reason if there is more to say than "unknown op".
absl::StatusOr<Lowering> FindLowering(const NodeDef& node,
                                      const Opsets& opsets) {
  const OpTable::Row* row = OpTable::Get().Find(node.op);
  if (row == nullptr) return Unsupported("");
  const int64_t opset = OpsetOf(node, opsets);
  if (opset < row->since || opset > NewestOpset(node.domain)) {
    return Unsupported("opset ", opset);
  }
  return row->lower;
}

const Attribute* Named(const std::vector<Attribute>& attributes,
                       absl::string_view name) {
  const auto it = std::ranges::find_if(
      attributes, [&](const Attribute& each) { return each.name == name; });
  return it == attributes.end() ? nullptr : &*it;
}

}  // namespace

int64_t OpsetOf(const NodeDef& node, const Opsets& opsets) {
  const auto it = opsets.find(node.domain);
  return it == opsets.end() ? NewestOpset(node.domain) : it->second;
}

Scope::BoundAttribute Scope::FindAttribute(const NodeDef& node,
                                           absl::string_view name) {
  const Attribute* attribute = Named(node.attributes, name);
  if (attribute == nullptr || attribute->reference.empty()) {
    return {attribute, this};
  }
  if (call == nullptr) return {};
  const BoundAttribute given =
      call->caller.FindAttribute(call->node, attribute->reference);
  if (given.attribute != nullptr) return given;
  return {Named(call->function.defaults, attribute->reference), this};
}

NameSet NeededValues(const GraphDef& graph,
                     absl::Span<const absl::string_view> names,
                     absl::FunctionRef<bool(absl::string_view)> is_given) {
  NameSet needed;
  const auto need = [&](const auto& list) {
    for (const absl::string_view name : list) {
      if (!name.empty() && !is_given(name)) needed.insert(name);
    }
  };
  const auto is_needed = [&](const auto& name) {
    return needed.contains(name);
  };
  need(names);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    need(node->inputs);
    need(node->captures);
  }
  return needed;
}

absl::StatusOr<Outputs> GraphLowering::Lower(
    Scope& scope, absl::Span<const absl::string_view> names) {
  ++depth_;
  const absl::Cleanup leave = [&] { --depth_; };
  if (depth_ > kMaxNesting + 1) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "subgraphs and functions nest beyond the limit of ", kMaxNesting));
  }
  nodes_seen_ += std::ssize(scope.graph.nodes);
  if (nodes_seen_ > kMaxNodes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the model expands beyond the limit of ", kMaxNodes, " nodes"));
  }
  const NameSet needed = NeededValues(scope.graph, names, [&](auto name) {
    return scope.values.contains(name);
  });
  for (const NodeDef& node : scope.graph.nodes) {
    Step step{&node};
    for (const std::string& name : node.outputs) {
      step.wanted.push_back(needed.contains(name));
    }
    if (std::ranges::count(step.wanted, true) == 0) continue;
    RETURN_IF_ERROR(LowerStep(scope, step));
  }
  Outputs results;
  for (const absl::string_view name : names) {
    const absl::StatusOr<Output> value = Lookup(scope, name);
    results.push_back(value.ok()
                          ? *value
                          : AddFailure(scope, name, "output", value.status()));
  }
  return results;
}

absl::Status GraphLowering::LowerStep(Scope& scope, const Step& step) {
  const NodeDef& node = *step.node;
  absl::StatusOr<Outputs> results = LowerNode(scope, step);
  RETURN_IF_ERROR(builder_.status());
  if (absl::IsResourceExhausted(results.status())) return results.status();
  if (!results.ok()) {
    Survey(node, *scope.opsets);
    results =
        Outputs(node.outputs.size(),
                AddFailure(scope, node.label(), node.op, results.status()));
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (!step.wanted[i]) continue;
    const std::string& name = node.outputs[i];
    const Output result = i < results->size() && (*results)[i].valid()
                              ? (*results)[i]
                              : AddFailure(scope, node.label(), node.op,
                                           Invalid("it has no output ", i));
    scope.values[name] = result;
    if (builder_.dtype(result) != DType::kUnknown) continue;
    if (const auto hint = scope.graph.dtype_hints.find(name);
        hint != scope.graph.dtype_hints.end() && !IsFailure(result)) {
      builder_.Declare(result, builder_.info(result).As(hint->second));
    }
  }
  return builder_.status();
}

absl::StatusOr<Outputs> GraphLowering::LowerNode(Scope& scope,
                                                 const Step& step) {
  const NodeDef& node = *step.node;
  SetOrigin(scope, node);
  Outputs inputs;
  for (const std::string& name : node.inputs) {
    ASSIGN_OR_RETURN(inputs.emplace_back(),
                     name.empty() ? Output() : Lookup(scope, name));
    if (IsFailure(inputs.back())) {
      Survey(node, *scope.opsets);
      return Outputs(node.outputs.size(), inputs.back());
    }
  }
  if (const CustomOp* custom = FindCustomOp(node)) {
    return CallCustomOp(scope, node, *custom, std::move(inputs));
  }
  if (const FunctionDef* function = model_.FindFunction(node)) {
    return CallFunction(scope, step, *function, inputs);
  }
  ASSIGN_OR_RETURN(const Lowering lower, FindLowering(node, *scope.opsets));
  NodeContext context(*this, scope, node, std::move(inputs), step.wanted);
  RETURN_IF_ERROR(context.Verdict(lower(context)));
  return context.outputs();
}

absl::StatusOr<Outputs> GraphLowering::CallFunction(Scope& scope,
                                                    const Step& step,
                                                    const FunctionDef& function,
                                                    const Outputs& arguments) {
  const GraphDef& body = function.body;
  if (arguments.size() > body.inputs.size() ||
      step.wanted.size() > body.outputs.size()) {
    return Invalid("the function has ", body.inputs.size(), " inputs and ",
                   body.outputs.size(), " outputs, not ", arguments.size(),
                   " and ", step.wanted.size());
  }
  const Scope::Call call{*step.node, function, scope};
  Scope inner{.graph = body,
              .opsets = &function.opsets,
              .call = &call,
              .names = scope.names.Inside(step.node->label()),
              .conditional = scope.conditional};
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    inner.values[body.inputs[i].name] =
        i < arguments.size() ? arguments[i] : Output();
  }
  std::vector<absl::string_view> names;
  for (size_t i = 0; i < step.wanted.size(); ++i) {
    if (step.wanted[i]) names.push_back(body.outputs[i].name);
  }
  ASSIGN_OR_RETURN(const Outputs values, Lower(inner, names));
  Outputs results;
  auto next = values.begin();
  for (const bool wanted : step.wanted) {
    results.push_back(wanted ? *next++ : Output());
  }
  return results;
}

absl::StatusOr<Outputs> GraphLowering::Inline(const Subgraph& graph,
                                              const Outputs& arguments) {
  const GraphDef& def = *graph.def;
  // Before IR version 4, the initializers are listed after the real inputs.
  const auto is_initializer = [&](const Declaration& input) {
    return def.initializers.contains(input.name);
  };
  if (arguments.size() > def.inputs.size() ||
      !std::all_of(def.inputs.begin() + std::ssize(arguments), def.inputs.end(),
                   is_initializer)) {
    return Invalid("the subgraph takes ", def.inputs.size(), " inputs, not ",
                   arguments.size());
  }
  Scope inner{.graph = def,
              .opsets = graph.outer->opsets,
              .parent = graph.outer,
              .call = graph.outer->call,
              .names = graph.outer->names,
              .conditional = true};
  for (size_t i = 0; i < arguments.size(); ++i) {
    inner.values[def.inputs[i].name] = arguments[i];
  }
  std::vector<absl::string_view> names;
  for (const int i : graph.outputs) names.push_back(def.outputs[i].name);
  ASSIGN_OR_RETURN(Outputs results, Lower(inner, names));
  if (!std::ranges::all_of(results, &Output::valid)) {
    return Invalid("the subgraph returns an argument that was omitted");
  }
  return results;
}

absl::StatusOr<Output> GraphLowering::Lookup(Scope& innermost,
                                             absl::string_view name) {
  Scope* scope = &innermost;
  for (;; scope = scope->parent) {
    if (const auto it = scope->values.find(name); it != scope->values.end()) {
      return it->second;
    }
    const ByName<Constant>& initializers = scope->graph.initializers;
    if (const auto it = initializers.find(name); it != initializers.end()) {
      ASSIGN_OR_RETURN(const Output literal, AddConstant(it->second));
      return scope->values[it->first] = literal;
    }
    if (scope->parent == nullptr) break;
  }
  return Invalid("nothing defines the value '", name, "'");
}

absl::StatusOr<Output> GraphLowering::AddConstant(const Constant& constant) {
  RETURN_IF_ERROR(constant.stored.status());
  const Output literal = builder_.Literal(*constant.stored);
  if (constant.four_bit) four_bit_.insert(literal);
  return literal;
}

void GraphLowering::SetOrigin(const Scope& scope, const NodeDef& node) {
  builder_.SetOrigin(scope.names.FullName(node.label()), node.op);
}

bool GraphLowering::IsFailure(Output output) const {
  return output.valid() && builder_.graph()[output.node].op == &ops::kFail;
}

Output GraphLowering::AddFailure(const Scope& scope, absl::string_view name,
                                 absl::string_view op,
                                 const absl::Status& status) {
  const std::string full_name = scope.names.FullName(name);
  if (absl::IsUnimplemented(status)) {
    unsupported_.Note(op, status.message());
  } else if (!scope.conditional) {
    fault_.Update(
        WithContext(status, absl::StrCat("node '", full_name, "' (", op, ")")));
  }
  builder_.SetOrigin(full_name, op);
  const Output failure = builder_.Add(
      ops::kFail({.message = absl::StrCat(status.message()), .num_outputs = 1}),
      {});
  builder_.Declare(failure, {.never = true});
  return failure;
}

// Notes the unsupported ops in and under a node that is not lowered.
void GraphLowering::Survey(const NodeDef& first, const Opsets& first_opsets) {
  std::vector<std::pair<const NodeDef*, const Opsets*>> pending = {
      {&first, &first_opsets}};
  const auto enter = [&](const GraphDef& graph, const Opsets& opsets) {
    if (!surveyed_.insert(&graph).second) return;
    for (const NodeDef& node : graph.nodes)
      pending.emplace_back(&node, &opsets);
  };
  while (!pending.empty()) {
    const auto [node, opsets] = pending.back();
    pending.pop_back();
    if (FindCustomOp(*node) != nullptr) continue;
    if (const FunctionDef* function = model_.FindFunction(*node)) {
      enter(function->body, function->opsets);
    } else if (const auto found = FindLowering(*node, *opsets); !found.ok()) {
      unsupported_.Note(node->op, found.status().message());
    }
    for (const Attribute& attribute : node->attributes) {
      if (const auto* graph =
              std::get_if<std::unique_ptr<const GraphDef>>(&attribute.value)) {
        enter(**graph, *opsets);
      }
    }
  }
}

}  // namespace sluice::onnx
