#include <algorithm>
#include <functional>
#include <map>
#include <ostream>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/cli/call.h"
#include "runtime/cli/commands.h"
#include "runtime/cli/drawings.h"
#include "runtime/cli/made_up.h"
#include "runtime/cli/text.h"
#include "runtime/inspection.h"
#include "runtime/server/json_text.h"
#include "scheduler/plan/listing.h"

namespace sluice::cli {
namespace {

using OpCount = std::pair<std::string, int>;

// The commonest first.
std::vector<OpCount> CountOps(const Graph& graph) {
  std::map<std::string, int> by_name;
  for (const Node& node : graph.nodes) ++by_name[node.op->name];
  std::vector<OpCount> counts(by_name.begin(), by_name.end());
  std::ranges::stable_sort(counts, std::greater(), &OpCount::second);
  return counts;
}

absl::Span<const Inspection::Frame> LoopsOf(const Inspection& inspection) {
  return absl::MakeSpan(inspection.frames).subspan(!inspection.frames.empty());
}

std::string FirstLabels(absl::Span<const std::string> labels) {
  constexpr size_t kMostShown = 10;
  return Printable(absl::StrJoin(labels.subspan(0, kMostShown), ", ")) +
         (labels.size() > kMostShown ? ", ..." : "");
}

void PrintSpecs(const char* role, absl::Span<const TensorSpec> specs,
                std::ostream& out) {
  for (const TensorSpec& spec : specs) {
    out << absl::StrFormat("  %-7s %s: %s%s", role, Printable(spec.name),
                           DeclaredType(spec),
                           spec.optional ? ", optional" : "");
    if (!spec.container.empty()) out << ", for " << spec.container;
    if (!spec.labels.empty()) out << ", labelled " << FirstLabels(spec.labels);
    out << "\n";
  }
}

void PrintText(const Model& model, const Inspection& inspection,
               std::ostream& out) {
  for (const Signature& signature : model.signatures()) {
    out << "Signature" << (signature.name.empty() ? "" : " ")
        << Printable(signature.name) << "\n";
    PrintSpecs("input", signature.inputs, out);
    PrintSpecs("output", signature.outputs, out);
  }
  if (!inspection.unsupported_ops.empty()) {
    out << "Unsupported ops, without which the model cannot run\n";
    for (const std::string& op : inspection.unsupported_ops) {
      out << "  " << Printable(op) << "\n";
    }
    return;
  }
  out << absl::StrFormat(
      "Graph\n  nodes %d as imported, %d as run; strands %d\n",
      inspection.nodes, inspection.graph.size(), inspection.strands);
  if (!inspection.passes.empty()) out << "Passes that changed it\n";
  for (const Inspection::Pass& pass : inspection.passes) {
    if (pass.rewrites == 0) continue;
    out << absl::StrFormat("  %-32s %6d rewrites, %6d -> %d nodes\n", pass.name,
                           pass.rewrites, pass.nodes_before, pass.nodes_after);
  }
  out << "Ops\n";
  for (const auto& [op, count] : CountOps(inspection.graph)) {
    out << absl::StrFormat("  %6d %s\n", count, Printable(op));
  }
  if (!LoopsOf(inspection).empty()) out << "Frames\n";
  for (const Inspection::Frame& loop : LoopsOf(inspection)) {
    out << "  " << Printable(loop.name);
    if (loop.parent != 0) {
      out << " in " << Printable(inspection.frames[loop.parent].name);
    }
    out << (loop.inlined
                ? ": a back edge inside a strand\n"
                : absl::StrFormat(": up to %d iterations at once, %s each\n",
                                  loop.parallel_iterations,
                                  FormatBytes(loop.arena_bytes)));
  }
  out << absl::StrFormat(
      "Memory\n  arena of %s for %s of tensors; %d more from the pool\n",
      FormatBytes(inspection.arena_bytes),
      FormatBytes(inspection.unshared_bytes), inspection.pooled_tensors);
}

std::string SpecJson(const TensorSpec& spec) {
  return absl::StrFormat(
      R"({"name": %s, "dtype": "%s", "shape": %s, "dim_names": [%s], )"
      R"("optional": %s, "container": %s, "labels": [%s]})",
      JsonString(spec.name), NameOf(spec.dtype),
      spec.shape ? "[" + absl::StrJoin(*spec.shape, ", ") + "]" : "null",
      JsonList(spec.dim_names, JsonString), JsonBool(spec.optional),
      JsonString(spec.container), JsonList(spec.labels, JsonString));
}

std::string SignatureJson(const Signature& signature) {
  return absl::StrFormat(R"({"name": %s, "inputs": [%s], "outputs": [%s]})",
                         JsonString(signature.name),
                         JsonList(signature.inputs, SpecJson),
                         JsonList(signature.outputs, SpecJson));
}

std::string PassJson(const Inspection::Pass& pass) {
  return absl::StrFormat(
      R"({"name": %s, "rewrites": %d, "nodes_before": %d, "nodes_after": %d})",
      JsonString(pass.name), pass.rewrites, pass.nodes_before,
      pass.nodes_after);
}

std::string OpCountJson(const OpCount& op) {
  return absl::StrCat(JsonString(op.first), ": ", op.second);
}

std::string FrameJson(const Inspection::Frame& frame) {
  return absl::StrFormat(
      R"({"name": %s, "parent": %d, "parallel_iterations": %d, )"
      R"("inlined": %s, "arena_bytes": %d})",
      JsonString(frame.name), frame.parent, frame.parallel_iterations,
      JsonBool(frame.inlined), frame.arena_bytes);
}

void PrintJson(const Model& model, const Inspection& inspection,
               std::ostream& out) {
  out << absl::StrFormat(
      R"({"nodes": %d, "nodes_after_optimization": %d, "strands": %d, )"
      R"("arena_bytes": %d, "unshared_bytes": %d, "pooled_tensors": %d, )"
      R"("unsupported_ops": [%s], "signatures": [%s], "passes": [%s], )"
      R"("ops": {%s}, "frames": [%s]})"
      "\n",
      inspection.nodes,
      inspection.unsupported_ops.empty() ? inspection.graph.size()
                                         : inspection.nodes,
      inspection.strands, inspection.arena_bytes, inspection.unshared_bytes,
      inspection.pooled_tensors,
      JsonList(inspection.unsupported_ops, JsonString),
      JsonList(model.signatures(), SignatureJson),
      JsonList(inspection.passes, PassJson),
      JsonList(CountOps(inspection.graph), OpCountJson),
      JsonList(inspection.frames, FrameJson));
}

}  // namespace

absl::Status InspectCommand(const Flags& flags, std::ostream& out) {
  ASSIGN_OR_RETURN(Call call, Call::Load(flags));
  if (!flags.dims.empty() || !flags.shapes.empty()) {
    RETURN_IF_ERROR(MakeUpInputs(flags, call).status());
  }
  std::vector<NamedTensor> inputs;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    inputs.push_back({call.input_names[i], call.inputs[i]});
  }
  for (const TensorSpec& spec : call.signature.inputs) {
    if (spec.optional || call.Feeds(spec)) continue;
    inputs.push_back({spec.name, Tensor()});
  }
  ASSIGN_OR_RETURN(
      const Inspection inspection,
      Inspect(call.model, inputs, call.output_names, call.signature.name));
  if (flags.listing && inspection.plan) {
    out << ListPlan(*inspection.plan);
  } else {
    (flags.json ? PrintJson : PrintText)(call.model, inspection, out);
  }

  if (flags.dot.empty() && flags.memory_map.empty()) return absl::OkStatus();
  if (!inspection.unsupported_ops.empty()) {
    return Unsupported("a model with unsupported ops cannot be drawn");
  }
  if (!flags.dot.empty()) {
    RETURN_IF_ERROR(WriteFile(flags.dot, GraphDot(inspection)));
  }
  if (!flags.memory_map.empty()) {
    RETURN_IF_ERROR(WriteFile(flags.memory_map, MemoryMapSvg(inspection)));
  }
  return absl::OkStatus();
}

}  // namespace sluice::cli
