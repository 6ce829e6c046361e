#include "graph/import/onnx/import.h"

#include <map>
#include <utility>

#include "graph/base/status.h"
#include "graph/import/onnx/boundary.h"
#include "graph/import/onnx/containers.h"
#include "graph/import/onnx/graph_lowering.h"
#include "graph/import/onnx/model.h"
#include "graph/ops/control/assertion.h"

namespace sluice::onnx {
namespace {

// A model's inputs, or its outputs.
class Ports {
 public:
  // A tensor that a caller names.
  struct Part {
    const Port* port;
    size_t index;
  };

  Ports(const char* kind, std::vector<Port> ports)
      : kind_(kind), ports_(std::move(ports)) {
    for (const Port& port : ports_) {
      for (size_t i = 0; i < port.parts.size(); ++i) {
        parts_[port.parts[i].name] = {&port, i};
      }
    }
  }

  const std::vector<Port>& all() const { return ports_; }

  const Part* Find(const std::string& name) const {
    const auto found = parts_.find(name);
    return found == parts_.end() ? nullptr : &found->second;
  }

  std::vector<SourceSignature::Entry> Entries() const {
    std::vector<SourceSignature::Entry> entries;
    for (const Port& port : ports_) {
      entries.insert(entries.end(), port.parts.begin(), port.parts.end());
    }
    return entries;
  }

  absl::Status CheckDistinct() const {
    for (const Port& port : ports_) {
      for (const SourceSignature::Entry& part : port.parts) {
        const std::string& other = Find(part.name)->port->value->name;
        if (other == port.value->name) continue;
        return Unsupported("the ", kind_, "s '", port.value->name, "' and '",
                           other, "' both need the name '", part.name, "'");
      }
    }
    return absl::OkStatus();
  }

  // For a name that is no part's: fails if it is that of a whole container.
  absl::Status CheckNotWhole(const std::string& name) const {
    for (const Port& port : ports_) {
      if (port.value->name != name) continue;
      return Invalid(kind_, " '", name, "' is ", port.parts[0].container,
                     ", whose tensors are '", port.parts[0].name, "' and '",
                     port.parts[1].name, "'");
    }
    return absl::OkStatus();
  }

  absl::Status Unknown(const std::string& name) const {
    std::vector<std::string> names;
    for (const auto& entry : Entries()) names.push_back(entry.name);
    return UnknownName(kind_, name, names);
  }

 private:
  const char* kind_;
  const std::vector<Port> ports_;
  ByName<Part> parts_;
};

// The graph for one request, while it is made.
class Extractor {
 public:
  Extractor(const ModelDef& model, const Ports& inputs, const Ports& outputs,
            absl::Span<const CustomOp> custom_ops)
      : graph_(model.graph),
        inputs_(inputs),
        outputs_(outputs),
        scope_{.graph = model.graph, .opsets = &model.opsets},
        lowering_(model, custom_ops, builder_) {}

  absl::StatusOr<Extraction> Run(const ExtractRequest& request) && {
    std::vector<absl::string_view> names;
    for (const std::string& name : request.fetches) {
      const Ports::Part* part = outputs_.Find(name);
      names.push_back(part ? part->port->value->name : name);
    }
    for (const std::string& name : request.feeds) AddFeed(name);
    const NameSet needed = NeededValues(
        graph_, names, [&](auto name) { return scope_.values.contains(name); });
    for (const Port& input : inputs_.all()) {
      if (needed.contains(input.value->name)) RETURN_IF_ERROR(AddInput(input));
    }

    ASSIGN_OR_RETURN(const Outputs results, lowering_.Lower(scope_, names));
    const std::vector<std::string> lacking = lowering_.unsupported().List();
    unsupported_.insert(unsupported_.end(), lacking.begin(), lacking.end());
    // An unsupported op may be what made another node look wrong.
    const bool runs = unsupported_.empty();
    if (runs) RETURN_IF_ERROR(lowering_.fault());
    for (size_t i = 0; i < results.size(); ++i) {
      const std::string& name = request.fetches[i];
      ASSIGN_OR_RETURN(const Output tensor,
                       runs ? TensorFor(name, results[i]) : results[i]);
      builder_.Fetch(name, tensor);
    }
    ASSIGN_OR_RETURN(Graph lowered, std::move(builder_).Finish());
    return Extraction{std::move(lowered), std::move(unsupported_)};
  }

 private:
  void Refuse(const char* kind, const std::string& name,
              absl::string_view reason) {
    unsupported_.push_back(
        UnsupportedOps::Describe(absl::StrCat(kind, " '", name, "'"), reason));
  }

  void AddFeed(const std::string& name) {
    builder_.SetOrigin(name, "input");
    if (const Ports::Part* part = inputs_.Find(name)) {
      fed_[name] = builder_.Feed(name, part->port->parts[part->index].type);
      return;
    }
    const auto hint = graph_.dtype_hints.find(name);
    scope_.values[name] =
        builder_.Feed(name, hint == graph_.dtype_hints.end()
                                ? TensorInfo()
                                : TensorInfo::Unranked(hint->second));
  }

  absl::Status AddInput(const Port& input) {
    const std::string& name = input.value->name;
    builder_.SetOrigin(name, "input");
    Outputs parts;
    const SourceSignature::Entry* missing = nullptr;
    for (const SourceSignature::Entry& part : input.parts) {
      if (fed_.contains(part.name)) {
        parts.push_back(fed_[part.name]);
      } else if (missing == nullptr) {
        missing = &part;
      }
    }
    if (parts.empty() && graph_.initializers.contains(name)) {
      return absl::OkStatus();
    }
    if (!input.support.ok()) {
      Refuse("input", name, input.support.message());
      scope_.values[name] = builder_.Add(ops::kFail, {});
      return absl::OkStatus();
    }
    if (missing != nullptr && !(parts.empty() && input.value->optional)) {
      return Invalid("input '", missing->name, "' (", missing->type.ToString(),
                     ") is needed, but was not fed");
    }
    scope_.values[name] = JoinParts(input, parts, builder_);
    return absl::OkStatus();
  }

  // What a caller gets for `name`, which is `value` or a part of it.
  absl::StatusOr<Output> TensorFor(const std::string& name, Output value) {
    builder_.SetOrigin(name, "output");
    const Ports::Part* part = outputs_.Find(name);
    if (part != nullptr) {
      Outputs& parts = split_[part->port];
      if (parts.empty()) {
        ASSIGN_OR_RETURN(parts, SplitIntoParts(*part->port, value, builder_));
        RETURN_IF_ERROR(builder_.status());
      }
      value = parts[part->index];
    }
    if (builder_.dtype(value) == DType::kObject ||
        (part == nullptr && IsMap(builder_, value))) {
      Refuse("output", name, "a container that the model does not declare");
    }
    return value;
  }

  const GraphDef& graph_;
  const Ports& inputs_;
  const Ports& outputs_;
  Builder builder_;
  Scope scope_;
  GraphLowering lowering_;
  ByName<Output> fed_;
  std::map<const Port*, Outputs> split_;
  std::vector<std::string> unsupported_;
};

class OnnxSource final : public ModelSource {
 public:
  static absl::StatusOr<std::unique_ptr<ModelSource>> Create(
      ModelDef model, const ImportOptions& options) {
    auto source =
        std::make_unique<OnnxSource>(std::move(model), options.custom_ops);
    RETURN_IF_ERROR(source->inputs_.CheckDistinct());
    RETURN_IF_ERROR(source->outputs_.CheckDistinct());
    return source;
  }

  OnnxSource(ModelDef model, std::vector<CustomOp> custom_ops)
      : model_(std::move(model)),
        custom_ops_(std::move(custom_ops)),
        inputs_("input", InputPorts(model_)),
        outputs_("output", OutputPorts(model_)),
        signature_{.inputs = inputs_.Entries(), .outputs = outputs_.Entries()} {
    for (const NodeDef& node : model_.graph.nodes) {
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
    for (const auto& name : request.feeds) RETURN_IF_ERROR(CheckFeed(name));
    for (const auto& name : request.fetches) RETURN_IF_ERROR(CheckFetch(name));
    return Extractor(model_, inputs_, outputs_, custom_ops_).Run(request);
  }

 private:
  absl::Status CheckFeed(const std::string& name) const {
    if (inputs_.Find(name) || computed_.contains(name)) return absl::OkStatus();
    RETURN_IF_ERROR(inputs_.CheckNotWhole(name));
    return model_.graph.initializers.contains(name)
               ? Invalid("'", name, "' is a constant, which cannot be fed")
               : inputs_.Unknown(name);
  }

  absl::Status CheckFetch(const std::string& name) const {
    if (outputs_.Find(name)) return absl::OkStatus();
    RETURN_IF_ERROR(outputs_.CheckNotWhole(name));
    const Ports::Part* input = inputs_.Find(name);
    const bool exists = computed_.contains(name) ||
                        model_.graph.initializers.contains(name) ||
                        (input && input->port->value->name == name);
    return exists ? absl::OkStatus() : outputs_.Unknown(name);
  }

  const ModelDef model_;
  const std::vector<CustomOp> custom_ops_;
  const Ports inputs_;
  const Ports outputs_;
  const SourceSignature signature_;
  NameSet computed_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ModelSource>> ImportModel(
    absl::string_view bytes, const ImportOptions& options) {
  ASSIGN_OR_RETURN(ModelDef model, ParseModel(bytes, options.folder));
  return OnnxSource::Create(std::move(model), options);
}

absl::StatusOr<std::unique_ptr<ModelSource>> ImportModelFile(
    const std::string& path, const ImportOptions& options) {
  ASSIGN_OR_RETURN(ModelDef model, ParseModelFile(path, options.folder));
  return OnnxSource::Create(std::move(model), options);
}

std::vector<std::string> SupportedOps() {
  std::vector<std::string> names;
  for (const OpTable::Row& row : OpTable::Get().rows()) {
    names.emplace_back(row.name);
  }
  return names;
}

}  // namespace sluice::onnx
