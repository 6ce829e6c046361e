// A SavedModel, which is called through its signatures.
//
// Loading translates each signature once to learn which variables it reads and
// writes. Only those are restored, and the ones that none writes are frozen, so
// that later translations see constants.

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "graph/base/files.h"
#include "graph/base/status.h"
#include "graph/core_ops.h"
#include "graph/import/tensorflow/import.h"
#include "graph/import/tensorflow/own_signature.h"
#include "graph/import/tensorflow/parser.h"
#include "graph/import/tensorflow/saved_model/restore.h"
#include "graph/import/tensorflow/translator.h"
#include "graph/ops/state/variable.h"

namespace sluice::tensorflow {
namespace {

using Entries = std::vector<SignatureDef::Entry>;

absl::StatusOr<const SignatureDef::Entry*> FindEntry(const Entries& entries,
                                                     const std::string& key,
                                                     absl::string_view kind) {
  const auto found = std::ranges::find(entries, key, &SignatureDef::Entry::key);
  if (found != entries.end()) return &*found;
  std::vector<std::string> keys;
  for (const auto& entry : entries) keys.push_back(entry.key);
  return UnknownName(kind, key, keys);
}

// Not so a dataset, an optional or a tensor of a dtype that Sluice lacks.
bool CanBeReturned(const SignatureDef::Entry& output) {
  const DType dtype = output.type.dtype;
  return output.type_number == 0 || IsPlain(dtype) || dtype == DType::kString;
}

SignatureDef AsSignatureDef(const SourceSignature& own) {
  SignatureDef signature;
  for (const auto& input : own.inputs) {
    signature.inputs.push_back({input.name, input.name, input.type});
  }
  for (const auto& output : own.outputs) {
    signature.outputs.push_back({output.name, output.name, output.type});
  }
  return signature;
}

class SavedModelSource final : public ModelSource {
 public:
  SavedModelSource(const std::string& folder,
                   std::unique_ptr<const Program> program, MetaGraphDef meta)
      : program_(std::move(program)),
        meta_(std::move(meta)),
        resources_(folder) {}

  // `file` is the graph's, for errors.
  absl::Status Load(const std::string& file) {
    RETURN_IF_ERROR(WithContext(FindAssets(), file));
    DescribeSignatures();
    ObjectUses uses;
    for (const SignatureDef& signature : meta_.signatures) {
      Survey(signature, uses);
    }
    const std::set<Object*> written = uses.written;

    Translator translator(*program_, resources_);
    const absl::StatusOr<NodeId> gate = TranslateInitializer(translator);
    RETURN_IF_ERROR(WithContext(gate.status(), file));
    ASSIGN_OR_RETURN(initializer_, std::move(translator).Finish());
    uses.Add(initializer_.graph, *gate);
    RETURN_IF_ERROR(
        Restore(resources_.folder(), uses.used, *gate, initializer_.graph));
    for (Object* object : uses.used) {
      auto* variable = dynamic_cast<Variable*>(object);
      if (variable && !written.contains(object)) variable->Freeze();
    }
    return absl::OkStatus();
  }

  absl::Span<const SourceSignature> signatures() const override {
    return signatures_;
  }

  absl::StatusOr<Extraction> Extract(
      const ExtractRequest& request) const override {
    const auto signature = std::ranges::find(
        meta_.signatures, request.signature, &SignatureDef::name);
    if (signature == meta_.signatures.end()) {
      return UnknownName("signature", request.signature, {});
    }
    Translator translator(*program_, resources_);
    ASSIGN_OR_RETURN(const Selection selection,
                     Select(*signature, request, translator));
    return std::move(translator).Extract(selection, request.fetches);
  }

  absl::StatusOr<Extraction> ExtractInitializer() const override {
    return initializer_;
  }

  // TensorFlow's sessions do not, and its serving clients rely on that.
  bool EnforcesShapes() const override { return false; }

 private:
  absl::Status FindAssets() {
    for (const MetaGraphDef::Asset& asset : meta_.assets) {
      ASSIGN_OR_RETURN(const Edge tensor,
                       program_->FindTensor(asset.tensor, "asset"));
      ASSIGN_OR_RETURN(
          const std::string path,
          PathInside(resources_.folder(), "assets/" + asset.filename));
      assets_[tensor] = Tensor::Scalar(path);
    }
    return absl::OkStatus();
  }

  // Corrects the signatures' types and puts the default one first.
  void DescribeSignatures() {
    std::vector<SignatureDef>& all = meta_.signatures;
    if (all.empty()) all.push_back(AsSignatureDef(OwnSignature(*program_)));
    std::ranges::sort(all, {}, [](const SignatureDef& signature) {
      return std::pair(signature.name != "serving_default", signature.name);
    });
    for (SignatureDef& signature : all) {
      SourceSignature& described = signatures_.emplace_back();
      described.name = signature.name;
      described.method = signature.method;
      for (SignatureDef::Entry& input : signature.inputs) {
        input.type = TrustedType(input);
        described.input_tensors[input.key] = input.tensor;
        described.inputs.push_back(
            {input.key, input.type,
             input.default_value || OpOf(input) == "PlaceholderWithDefault"});
      }
      // The others are no reason to refuse a call that names no outputs.
      const bool some = std::ranges::any_of(signature.outputs, CanBeReturned);
      for (const SignatureDef::Entry& output : signature.outputs) {
        if (some && !CanBeReturned(output)) continue;
        described.outputs.push_back({output.key, TrustedType(output)});
        described.output_tensors[output.key] = output.tensor;
      }
    }
  }

  absl::string_view OpOf(const SignatureDef::Entry& entry) const {
    const std::optional<Edge> tensor = program_->LookUp(entry.tensor);
    if (!tensor) return "";
    return program_->graph().nodes[tensor->node].op;
  }

  // Old signatures may give an empty shape for any other.
  TensorInfo TrustedType(const SignatureDef::Entry& entry) const {
    const absl::string_view op = OpOf(entry);
    if (op == "Placeholder" || op == "PlaceholderWithDefault") {
      return program_->PlaceholderType(program_->LookUp(entry.tensor)->node);
    }
    const bool trusted =
        entry.type.rank() != 0 || absl::EndsWith(op, "PartitionedCall");
    return trusted ? entry.type : TensorInfo::Unranked(entry.type.dtype);
  }

  Selection WithAssets(Builder& builder) const {
    Selection selection;
    for (const auto& [tensor, path] : assets_) {
      selection.given[tensor] = builder.Literal(path);
    }
    return selection;
  }

  absl::StatusOr<Selection> Select(const SignatureDef& signature,
                                   const ExtractRequest& request,
                                   Translator& translator) const {
    Selection selection = WithAssets(translator.builder());
    for (size_t i = 0; i < request.feeds.size(); ++i) {
      const std::string& key = request.feeds[i];
      ASSIGN_OR_RETURN(const auto* input,
                       FindEntry(signature.inputs, key, "input"));
      ASSIGN_OR_RETURN(const Edge tensor,
                       program_->FindTensor(input->tensor, "tensor"));
      const TensorInfo type =
          request.feed_ranks.empty()
              ? input->type
              : TensorInfo::Ranked(input->type.dtype, request.feed_ranks[i]);
      RETURN_IF_ERROR(translator.Feed(key, tensor, type, selection));
    }
    for (const SignatureDef::Entry& input : signature.inputs) {
      const std::optional<Edge> tensor = program_->LookUp(input.tensor);
      if (!tensor || selection.given.contains(*tensor)) continue;
      if (input.default_value) {
        ASSIGN_OR_RETURN(const Tensor value, input.default_value->Get());
        selection.given[*tensor] = translator.builder().Literal(value);
      } else if (OpOf(input) != "PlaceholderWithDefault") {
        selection.required[tensor->node] = input.key;
      }
    }
    for (const std::string& key : request.fetches) {
      ASSIGN_OR_RETURN(const auto* output,
                       FindEntry(signature.outputs, key, "output"));
      if (!CanBeReturned(*output)) {
        return Unsupported("output '", key, "' has dtype ",
                           TypeName(output->type_number));
      }
      ASSIGN_OR_RETURN(selection.results.emplace_back(),
                       program_->FindTensor(output->tensor, "tensor"));
    }
    return selection;
  }

  // A fault in a signature is for whoever calls it. So that one faulty output
  // does not hide what the others use, they are then surveyed one by one.
  void Survey(const SignatureDef& signature, ObjectUses& uses) const {
    ExtractRequest request;
    for (const auto& input : signature.inputs) {
      if (OpOf(input) != "PlaceholderWithDefault") {
        request.feeds.push_back(input.key);
      }
    }
    const auto survey = [&] {
      Translator translator(*program_, resources_);
      const auto selection = Select(signature, request, translator);
      const bool ok = selection.ok() &&
                      translator.Translate(program_->graph(), *selection).ok();
      uses.Add(translator.builder().graph());
      return ok;
    };
    for (const auto& output : signature.outputs) {
      request.fetches.push_back(output.key);
    }
    if (survey()) return;
    for (const auto& output : signature.outputs) {
      request.fetches = {output.key};
      survey();
    }
  }

  // TensorFlow 2 keeps an asset's path in a variable, which the init op assigns
  // and then reads. Tables need the path as a constant.
  absl::Status FreezeAssetVariables(Translator& translator) const {
    const Body& graph = program_->graph();
    for (int32_t node = 0; node < graph.size(); ++node) {
      const std::vector<Edge>& inputs = graph.links[node].inputs;
      if (graph.nodes[node].op != "AssignVariableOp" || inputs.size() != 2 ||
          !assets_.contains(inputs[1])) {
        continue;
      }
      ASSIGN_OR_RETURN(const Translation handle,
                       translator.Translate(graph, {.results = {inputs[0]}}));
      const Tensor* value = translator.builder().value(handle.results[0]);
      if (Variable* variable = value ? ObjectIn<Variable>(*value) : nullptr) {
        RETURN_IF_ERROR(variable->Assign(assets_.at(inputs[1])));
        variable->Freeze();
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Outputs> TranslateOp(const std::string& name,
                                      Selection selection,
                                      Translator& translator) const {
    if (name.empty()) return Outputs();
    ASSIGN_OR_RETURN(const Edge op, program_->FindTensor(name, "node"));
    selection.effects = {op.node};
    ASSIGN_OR_RETURN(Translation translation,
                     translator.Translate(program_->graph(), selection));
    return std::move(translation.effects);
  }

  // Translates the restore op, a gate, and then the init op, which waits for
  // the gate. Returns the gate.
  absl::StatusOr<NodeId> TranslateInitializer(Translator& translator) const {
    Builder& builder = translator.builder();
    RETURN_IF_ERROR(FreezeAssetVariables(translator));
    Selection restore = WithAssets(builder);
    if (const auto path = program_->LookUp(meta_.checkpoint_tensor)) {
      restore.given[*path] = builder.Literal(Tensor::Scalar(std::string()));
    }
    RETURN_IF_ERROR(
        TranslateOp(meta_.restore_op, restore, translator).status());

    const Output gate = builder.Add(ops::kNoOp, {}).AsControl();
    builder.Target(gate);
    Selection init = WithAssets(builder);
    init.after = {gate};
    ASSIGN_OR_RETURN(const Outputs effects,
                     TranslateOp(meta_.init_op, init, translator));
    for (const Output effect : effects) builder.Target(effect);
    RETURN_IF_ERROR(builder.status());
    if (!translator.missing_feeds().empty()) {
      return Invalid("initializing needs a value for ",
                     program_->graph().Describe(translator.missing_feeds()[0]));
    }
    return gate.node;
  }

  const std::unique_ptr<const Program> program_;
  MetaGraphDef meta_;  // but for its graph
  mutable Resources resources_;
  std::map<Edge, Tensor> assets_;
  std::vector<SourceSignature> signatures_;
  Extraction initializer_;
};

absl::StatusOr<std::unique_ptr<SavedModelSource>> Open(
    const std::string& folder, absl::string_view contents, Encoding encoding,
    const ImportOptions& options) {
  ASSIGN_OR_RETURN(MetaGraphDef meta,
                   ParseSavedModel(contents, encoding, options.tags));
  ASSIGN_OR_RETURN(auto program,
                   Program::Create(std::move(meta.graph), options.custom_ops));
  return std::make_unique<SavedModelSource>(folder, std::move(program),
                                            std::move(meta));
}

}  // namespace

absl::StatusOr<std::unique_ptr<ModelSource>> ImportSavedModel(
    const std::string& folder, const ImportOptions& options) {
  const std::string name = SavedModelName(folder);
  const bool text = absl::EndsWith(name, ".pbtxt");
  ASSIGN_OR_RETURN(const std::string file, PathInside(folder, name));
  ASSIGN_OR_RETURN(const std::string contents, ReadFile(file));
  auto source = Open(folder, contents,
                     text ? Encoding::kText : Encoding::kBinary, options);
  RETURN_IF_ERROR(WithContext(source.status(), file));
  RETURN_IF_ERROR((*source)->Load(file));
  return *std::move(source);
}

}  // namespace sluice::tensorflow
