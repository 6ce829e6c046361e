#include "graph/import/onnx/boundary.h"

#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graph/base/status.h"
#include "graph/import/onnx/containers.h"
#include "graph/ops/state/containers.h"
#include "graph/ops/state/list.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

using Entry = SourceSignature::Entry;

// From this version on, an initializer that is also an input is a default.
constexpr int64_t kFirstIrWithDefaults = 4;

// The types' names are those of ONNX Runtime.

const char* ElementName(DType dtype) {
  if (dtype == DType::kUnknown) return "undefined";
  if (dtype == DType::kFloat32) return "float";
  return dtype == DType::kFloat64 ? "double" : NameOf(dtype);
}

std::string TensorName(DType dtype) {
  return absl::StrCat("tensor(", ElementName(dtype), ")");
}

std::string MapName(DType key, DType value) {
  return absl::StrCat("map(", ElementName(key), ",", TensorName(value), ")");
}

bool IsMap(const Declaration& value) {
  return value.key != DType::kUnknown && !value.sequence;
}

bool IsList(const Declaration& value) {
  return value.key == DType::kUnknown && value.sequence;
}

// The tensor, or the list, that an optional may hold.
TensorInfo Content(const Declaration& value) {
  return value.sequence ? value.type : ListElement(value.type);
}

Port PortOf(const Declaration& value) {
  Port port{.value = &value, .support = value.support};
  const auto add = [&](const char* suffix, DType dtype, int rank) {
    port.parts.push_back(
        {.name = value.name + suffix, .type = TensorInfo::Ranked(dtype, rank)});
  };
  std::string container;
  if (IsMap(value)) {
    add(".keys", value.key, 1);
    add(".values", value.type.dtype, 1);
    container = MapName(value.key, value.type.dtype);
  } else if (IsList(value)) {
    const DType dtype = ListElement(value.type).dtype;
    add(".values", dtype, 1);
    add(".shapes", DType::kInt64, 2);
    container = absl::StrCat("seq(", TensorName(dtype), ")");
  } else {
    port.parts.push_back({.name = value.name,
                          .type = value.optional ? Content(value) : value.type,
                          .dim_names = value.dim_names});
    if (value.optional) container = TensorName(Content(value).dtype);
  }
  if (value.optional) container = absl::StrCat("optional(", container, ")");
  for (Entry& part : port.parts) part.container = container;
  return port;
}

// The ZipMap that gives each value, if one does.
absl::flat_hash_map<absl::string_view, const NodeDef*> FindZipMaps(
    const GraphDef& graph) {
  absl::flat_hash_map<absl::string_view, const NodeDef*> found;
  for (const NodeDef& node : graph.nodes) {
    if (node.inputs.empty() || node.outputs.empty()) continue;
    const NodeDef* source = node.op == "ai.onnx.ml.ZipMap" ? &node : nullptr;
    if (node.op == "Identity" && found.contains(node.inputs.front())) {
      source = found[node.inputs.front()];
    }
    if (source != nullptr) found[node.outputs.front()] = source;
  }
  return found;
}

void AddLabels(const NodeDef& zip_map, Entry& scores) {
  DType key = DType::kInt64;
  for (const Attribute& each : zip_map.attributes) {
    if (const auto* texts =
            std::get_if<std::vector<std::string>>(&each.value)) {
      scores.labels = *texts;
      key = DType::kString;
      break;
    }
    if (const auto* ints = std::get_if<std::vector<int64_t>>(&each.value)) {
      for (const int64_t i : *ints) scores.labels.push_back(absl::StrCat(i));
    }
  }
  scores.container = absl::StrCat("seq(", MapName(key, DType::kFloat32), ")");
}

Output NoElements(const TensorInfo& type, int rank, Builder& builder) {
  const DType dtype =
      type.dtype == DType::kUnknown ? DType::kFloat32 : type.dtype;
  return builder.Literal(Tensor::View(dtype, nullptr, Shape(rank, 0)).Clone());
}

absl::StatusOr<Outputs> SplitOptional(const Port& output, Output value,
                                      Builder& builder) {
  const bool is_list = IsList(*output.value);
  const auto full = [&]() -> absl::StatusOr<Outputs> {
    const Output content = ElementOf(builder, value);
    if (!is_list) return Outputs{content};
    return builder.AllOutputs(builder.Add(ops::kListFlatten, {content}));
  };
  const auto empty = [&]() -> absl::StatusOr<Outputs> {
    Outputs parts = {NoElements(output.parts[0].type, 1, builder)};
    if (is_list) parts.push_back(NoElements(output.parts[1].type, 2, builder));
    return parts;
  };
  const Output present = HasElement(builder, value);
  ASSIGN_OR_RETURN(Outputs parts, builder.Cond(present, full, empty));
  parts.push_back(present);
  return parts;
}

}  // namespace

std::vector<Port> InputPorts(const ModelDef& model) {
  std::vector<Port> ports;
  for (const Declaration& input : model.graph.inputs) {
    const bool has_default = model.graph.initializers.contains(input.name);
    if (has_default && model.ir_version < kFirstIrWithDefaults) continue;
    Port& port = ports.emplace_back(PortOf(input));
    for (Entry& part : port.parts) {
      part.optional = has_default || input.optional;
    }
    // No op reads one.
    if (input.sequence && !IsList(input)) {
      port.support = Unsupported("a sequence of maps");
    }
  }
  return ports;
}

std::vector<Port> OutputPorts(const ModelDef& model) {
  const auto zip_maps = FindZipMaps(model.graph);
  std::vector<Port> ports;
  for (const Declaration& output : model.graph.outputs) {
    std::vector<Entry>& parts = ports.emplace_back(PortOf(output)).parts;
    if (output.optional) {
      parts.push_back({.name = output.name + ".present",
                       .type = TensorInfo::Of(DType::kBool, {}),
                       .container = parts.front().container});
    } else if (parts.size() == 1 && zip_maps.contains(output.name)) {
      AddLabels(*zip_maps.at(output.name), parts.front());
    }
  }
  return ports;
}

Output JoinParts(const Port& input, const Outputs& parts, Builder& builder) {
  const Declaration& declared = *input.value;
  if (parts.empty()) return EmptyOptional(builder, Content(declared));
  if (IsMap(declared)) return builder.Add(ops::kSortEntries, parts);
  if (IsList(declared)) return builder.Add(ops::kListUnflatten, parts);
  return declared.optional ? OptionalOf(builder, parts[0]) : parts[0];
}

absl::StatusOr<Outputs> SplitIntoParts(const Port& output, Output value,
                                       Builder& builder) {
  const Declaration& declared = *output.value;
  if (IsMap(declared) != IsMap(builder, value)) {
    return Invalid("output '", declared.name, "' is ",
                   IsMap(declared) ? "declared as a map, but is none"
                                   : "a map, but is not declared as one");
  }
  if (declared.optional) return SplitOptional(output, value, builder);
  if (IsMap(declared)) return builder.AllOutputs(value);
  if (!IsList(declared)) return Outputs{value};
  return builder.AllOutputs(builder.Add(ops::kListFlatten, {value}));
}

}  // namespace sluice::onnx
