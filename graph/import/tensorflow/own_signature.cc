#include "graph/import/tensorflow/own_signature.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/match.h"
#include "graph/import/tensorflow/translator.h"

namespace sluice::tensorflow {
namespace {

bool HasDefault(const NodeDef& node) {
  return node.op == "PlaceholderWithDefault";
}

// Ops that have no output or whose output nobody wants.
bool IsBookkeeping(absl::string_view op) {
  for (const char* part :
       {"NoOp", "ControlTrigger", "Assert", "Placeholder", "Switch", "Assign",
        "Apply", "Save", "Checkpoint", "Summary", "Initialize", "Import",
        "PrintV2", "TensorArrayClose", "VarHandleOp"}) {
    if (absl::StrContains(op, part)) return true;
  }
  return false;
}

// For each node, how many of the file's loops its outputs are in.
std::vector<int> LoopDepths(const Body& graph) {
  std::vector<int32_t> all(graph.size());
  std::iota(all.begin(), all.end(), 0);
  const auto order = graph.Order(std::move(all), [](Edge) { return false; });
  std::vector<int> depths(graph.size());
  if (!order.ok()) return depths;
  for (const int32_t node : *order) {
    int& depth = depths[node];
    for (const Edge input : graph.links[node].inputs) {
      depth = std::max(depth, depths[input.node]);
    }
    for (const int32_t control : graph.links[node].controls) {
      depth = std::max(depth, depths[control]);
    }
    depth += absl::EndsWith(graph.nodes[node].op, "Enter");
    depth -= absl::EndsWith(graph.nodes[node].op, "Exit");
  }
  return depths;
}

std::vector<Edge> Sinks(const Body& graph) {
  const std::vector<int> depths = LoopDepths(graph);
  std::vector<Edge> sinks;
  // Loops, branches and freezing leave these lying about.
  std::vector<Edge> leftovers;
  for (int32_t node = 0; node < graph.size(); ++node) {
    const Body::Links& links = graph.links[node];
    const std::string& op = graph.nodes[node].op;
    if (links.ports_read > 0 || links.awaited || depths[node] > 0 ||
        IsBookkeeping(op)) {
      continue;
    }
    if (op == "Identity" && !links.inputs.empty() &&
        absl::StrContains(graph.nodes[links.inputs[0].node].op, "Switch")) {
      continue;
    }
    (op == "Exit" || op == "Const" ? leftovers : sinks).push_back({node, 0});
  }
  return sinks.empty() ? leftovers : sinks;
}

// For an op that Sluice lacks, such as a decoder or a queue.
DType GuessDType(const NodeDef& node, int32_t port) {
  for (const char* name : {"output_types", "component_types", "dtypes", "Tout",
                           "dtype", "out_type", "T"}) {
    const AttrDef* attr = node.FindAttr(name);
    if (attr && port < attr->types.size()) return attr->types[port];
  }
  return absl::StartsWith(node.op, "Decode") ? DType::kUint8 : DType::kUnknown;
}

struct Survey {
  std::vector<TensorInfo> types;  // unknown if the graph is faulty
  std::vector<int32_t> placeholders;
};

Survey SurveyTensors(const Program& program, const std::vector<Edge>& tensors) {
  Resources scratch("");
  Translator translator(program, scratch);
  const absl::StatusOr<Translation> translation =
      translator.Translate(program.graph(), {.results = tensors});
  Survey survey{std::vector<TensorInfo>(tensors.size()),
                translator.missing_feeds()};
  for (size_t i = 0; translation.ok() && i < tensors.size(); ++i) {
    survey.types[i] = translator.builder().info(translation->results[i]).Type();
  }
  return survey;
}

}  // namespace

SourceSignature OwnSignature(const Program& program) {
  const Body& graph = program.graph();
  const std::vector<Edge> sinks = Sinks(graph);
  Survey survey = SurveyTensors(program, sinks);
  SourceSignature signature;
  std::ranges::sort(survey.placeholders);
  for (const int32_t node : survey.placeholders) {
    signature.inputs.push_back(
        {graph.nodes[node].name, program.PlaceholderType(node)});
  }
  for (int32_t node = 0; node < graph.size(); ++node) {
    const std::string& name = graph.nodes[node].name;
    if (HasDefault(graph.nodes[node]) && !absl::StartsWith(name, "save/")) {
      signature.inputs.push_back({name, program.PlaceholderType(node), true});
    }
  }
  for (size_t i = 0; i < sinks.size(); ++i) {
    signature.outputs.push_back(
        {graph.nodes[sinks[i].node].name, survey.types[i]});
  }
  return signature;
}

std::vector<TensorInfo> FeedTypes(const Program& program,
                                  absl::Span<const Edge> tensors) {
  const Body& graph = program.graph();
  const auto is_declared = [&](Edge tensor) {
    return graph.IsPlaceholder(tensor.node) ||
           HasDefault(graph.nodes[tensor.node]);
  };
  std::vector<Edge> inner(tensors.begin(), tensors.end());
  std::erase_if(inner, is_declared);
  const Survey survey = SurveyTensors(program, inner);
  auto surveyed = survey.types.begin();

  std::vector<TensorInfo> types;
  for (const Edge tensor : tensors) {
    if (is_declared(tensor)) {
      types.push_back(program.PlaceholderType(tensor.node));
      continue;
    }
    const DType dtype = (surveyed++)->dtype;
    types.push_back(TensorInfo::Unranked(
        dtype != DType::kUnknown
            ? dtype
            : GuessDType(graph.nodes[tensor.node], tensor.port)));
  }
  return types;
}

}  // namespace sluice::tensorflow
