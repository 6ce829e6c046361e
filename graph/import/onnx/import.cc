#include "graph/import/onnx/import.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "graph/base/status.h"
#include "graph/import/onnx/graph_lowering.h"
#include "graph/import/onnx/model.h"
#include "graph/ops/state/list.h"

namespace sluice::onnx {
namespace {

// From this version on, an initializer that is also an input is a default.
constexpr int64_t kFirstIrWithDefaults = 4;

// What a caller passes or receives for a declared value. An optional tensor is
// a plain one there.
TensorInfo CallerType(const Declaration& value) {
  return value.optional ? ListElement(value.type) : value.type;
}

// The classes of the ZipMap that gives the value `name`, if one does.
std::vector<std::string> LabelsOf(const GraphDef& graph,
                                  absl::string_view name) {
  std::vector<std::string> labels;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->outputs.empty() || node->outputs.front() != name) continue;
    if (node->op == "Identity" && !node->inputs.empty()) {
      name = node->inputs.front();
      continue;
    }
    if (node->op != "ai.onnx.ml.ZipMap") break;
    for (const Attribute& each : node->attributes) {
      if (const auto* texts =
              std::get_if<std::vector<std::string>>(&each.value)) {
        return *texts;
      }
      if (const auto* ints = std::get_if<std::vector<int64_t>>(&each.value)) {
        for (const int64_t i : *ints) labels.push_back(absl::StrCat(i));
      }
    }
  }
  return labels;
}

class OnnxSource final : public ModelSource {
 public:
  OnnxSource(ModelDef model, std::vector<CustomOp> custom_ops)
      : model_(std::move(model)), custom_ops_(std::move(custom_ops)) {
    for (const Declaration& input : graph().inputs) {
      const bool has_default = graph().initializers.contains(input.name);
      if (has_default && model_.ir_version < kFirstIrWithDefaults) continue;
      inputs_[input.name] = &input;
      signature_.inputs.push_back({input.name, CallerType(input),
                                   has_default || input.optional,
                                   input.dim_names});
    }
    for (const Declaration& output : graph().outputs) {
      outputs_[output.name] = &output;
      signature_.outputs.push_back({.name = output.name,
                                    .type = CallerType(output),
                                    .dim_names = output.dim_names,
                                    .labels = LabelsOf(graph(), output.name)});
    }
    for (const NodeDef& node : graph().nodes) {
      computed_.insert(node.outputs.begin(), node.outputs.end());
    }
    computed_.erase("");
  }

  absl::Span<const SourceSignature> signatures() const override {
    return {&signature_, 1};
  }

  std::map<std::string, std::string> metadata() const override {
    return model_.metadata;
  }

  absl::StatusOr<Extraction> Extract(
      const ExtractRequest& request) const override {
    RETURN_IF_ERROR(CheckNames(request));
    RETURN_IF_ERROR(CheckFed(request));
    Builder builder;
    std::vector<std::string> unsupported;
    Scope scope{.graph = graph(), .opsets = &model_.opsets};
    for (const std::string& name : request.feeds) {
      scope.values[name] = AddFeed(name, builder, unsupported);
    }
    for (const auto& [name, input] : inputs_) {
      if (input->optional && !scope.values.contains(name)) {
        scope.values[name] = EmptyOptional(*input, builder);
      }
    }

    GraphLowering lowering(model_, custom_ops_, builder);
    const std::vector<absl::string_view> names(request.fetches.begin(),
                                               request.fetches.end());
    ASSIGN_OR_RETURN(const Outputs results, lowering.Lower(scope, names));
    for (size_t i = 0; i < results.size(); ++i) {
      AddFetch(request.fetches[i], results[i], builder, unsupported);
    }
    const std::vector<std::string> lacking = lowering.unsupported().List();
    unsupported.insert(unsupported.end(), lacking.begin(), lacking.end());
    // An unsupported op may be what made another node look wrong.
    if (unsupported.empty()) RETURN_IF_ERROR(lowering.fault());
    ASSIGN_OR_RETURN(Graph lowered, std::move(builder).Finish());
    return Extraction{std::move(lowered), std::move(unsupported)};
  }

 private:
  const GraphDef& graph() const { return model_.graph; }

  static absl::Status Unknown(const char* kind, const std::string& name,
                              absl::Span<const SourceSignature::Entry> known) {
    std::vector<std::string> names;
    for (const auto& entry : known) names.push_back(entry.name);
    return UnknownName(kind, name, names);
  }

  absl::Status CheckNames(const ExtractRequest& request) const {
    for (const std::string& name : request.feeds) {
      if (inputs_.contains(name) || computed_.contains(name)) continue;
      return graph().initializers.contains(name)
                 ? Invalid("'", name, "' is a constant, which cannot be fed")
                 : Unknown("input", name, signature_.inputs);
    }
    for (const std::string& name : request.fetches) {
      if (!outputs_.contains(name) && !computed_.contains(name) &&
          !inputs_.contains(name) && !graph().initializers.contains(name)) {
        return Unknown("output", name, signature_.outputs);
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckFed(const ExtractRequest& request) const {
    const NameSet fed(request.feeds.begin(), request.feeds.end());
    const std::vector<absl::string_view> names(request.fetches.begin(),
                                               request.fetches.end());
    const NameSet needed = NeededValues(
        graph(), names, [&](auto name) { return fed.contains(name); });
    for (const SourceSignature::Entry& input : signature_.inputs) {
      if (!input.optional && needed.contains(input.name)) {
        return Invalid("input '", input.name, "' (", input.type.ToString(),
                       ") is needed, but was not fed");
      }
    }
    return absl::OkStatus();
  }

  static Output EmptyOptional(const Declaration& value, Builder& builder) {
    builder.SetOrigin(value.name, "input");
    return builder.Add(ops::kListReserve({.dtype = CallerType(value).dtype}),
                       {builder.Int(0)});
  }

  Output AddFeed(const std::string& name, Builder& builder,
                 std::vector<std::string>& unsupported) const {
    builder.SetOrigin(name, "input");
    const auto input = inputs_.find(name);
    if (input == inputs_.end()) {
      const auto hint = graph().dtype_hints.find(name);
      return builder.Feed(name, hint == graph().dtype_hints.end()
                                    ? TensorInfo()
                                    : TensorInfo::Unranked(hint->second));
    }
    const Declaration& declared = *input->second;
    const TensorInfo type = CallerType(declared);
    if (!declared.support.ok() || type.dtype == DType::kObject) {
      unsupported.push_back(UnsupportedOps::Describe(
          absl::StrCat("input '", name, "'"),
          declared.support.ok() ? "a sequence" : declared.support.message()));
    }
    const Output feed = builder.Feed(name, type);
    if (!declared.optional) return feed;
    return builder.Add(ops::kListInsert,
                       {EmptyOptional(declared, builder), feed});
  }

  void AddFetch(const std::string& name, Output value, Builder& builder,
                std::vector<std::string>& unsupported) const {
    builder.SetOrigin(name, "output");
    if (builder.dtype(value) == DType::kObject) {
      const auto output = outputs_.find(name);
      if (output != outputs_.end() && output->second->optional) {
        value = builder.Add(ops::kListGet, {value, builder.Int(0)});
      } else {
        unsupported.push_back(UnsupportedOps::Describe(
            absl::StrCat("output '", name, "'"), "a sequence"));
      }
    }
    builder.Fetch(name, value);
  }

  const ModelDef model_;
  const std::vector<CustomOp> custom_ops_;
  SourceSignature signature_;
  ByName<const Declaration*> inputs_;
  ByName<const Declaration*> outputs_;
  NameSet computed_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ModelSource>> ImportModel(
    absl::string_view bytes, const ImportOptions& options) {
  ASSIGN_OR_RETURN(ModelDef model, ParseModel(bytes, options.folder));
  return std::make_unique<OnnxSource>(std::move(model), options.custom_ops);
}

absl::StatusOr<std::unique_ptr<ModelSource>> ImportModelFile(
    const std::string& path, const ImportOptions& options) {
  ASSIGN_OR_RETURN(ModelDef model, ParseModelFile(path, options.folder));
  return std::make_unique<OnnxSource>(std::move(model), options.custom_ops);
}

std::vector<std::string> SupportedOps() {
  std::vector<std::string> names;
  for (const OpTable::Row& row : OpTable::Get().rows()) {
    names.emplace_back(row.name);
  }
  return names;
}

}  // namespace sluice::onnx
