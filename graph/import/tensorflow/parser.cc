#include "graph/import/tensorflow/parser.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <limits>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "google/protobuf/arena.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "google/protobuf/text_format.h"
#include "graph/base/files.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/import/tensorflow/schema.pb.h"
#include "graph/import/tensorflow/tensor_proto.h"

namespace sluice::tensorflow {
namespace {

namespace protobuf = google::protobuf;

class FirstError final : public protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int column, const std::string& message) override {
    status.Update(
        Invalid("line ", line + 1, ", column ", column + 1, ": ", message));
  }

  absl::Status status;
};

// Text spells out a packed message under the name of its type.
class PackedTypes final : public protobuf::TextFormat::Finder {
 public:
  const protobuf::Descriptor* FindAnyType(
      const protobuf::Message& message, const std::string& prefix,
      const std::string& name) const override {
    return name == "tensorflow.AssetFileDef" ? proto::Asset::descriptor()
                                             : proto::Unread::descriptor();
  }
};

absl::Status CheckSize(uint64_t bytes, const char* what) {
  if (bytes <= std::numeric_limits<int>::max()) return absl::OkStatus();
  return Invalid("a ", what, " cannot be larger than 2 GB");
}

absl::Status ParseBinary(protobuf::io::ZeroCopyInputStream& stream,
                         const char* what, protobuf::Message& message) {
  if (message.ParseFromZeroCopyStream(&stream)) return absl::OkStatus();
  return Invalid("not a binary ", what, ", or a damaged or incomplete one");
}

absl::Status Parse(absl::string_view contents, Encoding encoding,
                   const char* what, protobuf::Message& message) {
  RETURN_IF_ERROR(CheckSize(contents.size(), what));
  if (encoding == Encoding::kText) {
    absl::ConsumePrefix(&contents, "\xEF\xBB\xBF");
  }
  protobuf::io::ArrayInputStream stream(contents.data(),
                                        static_cast<int>(contents.size()));
  if (encoding == Encoding::kBinary) return ParseBinary(stream, what, message);
  FirstError errors;
  const PackedTypes packed_types;
  protobuf::TextFormat::Parser parser;
  parser.SetFinder(&packed_types);
  parser.RecordErrorsTo(&errors);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxNesting);
  if (parser.Parse(&stream, &message)) return absl::OkStatus();
  return Invalid("not a ", what, " in text form: ", errors.status.message());
}

using AttrMap = protobuf::RepeatedPtrField<proto::Node::Attr>;

std::vector<AttrDef> ConvertAttrs(AttrMap& attrs);

void AddFunction(proto::FunctionName& function, AttrDef& attr) {
  attr.strings.push_back(function.name());
  attr.function_attrs.push_back(ConvertAttrs(*function.mutable_attr()));
}

void ConvertList(proto::AttrValue::List& list, AttrDef& attr) {
  for (std::string& s : *list.mutable_s()) attr.strings.push_back(std::move(s));
  attr.ints.assign(list.i().begin(), list.i().end());
  attr.ints.insert(attr.ints.end(), list.b().begin(), list.b().end());
  attr.floats.assign(list.f().begin(), list.f().end());
  for (const int type : list.type()) attr.types.push_back(ConvertType(type));
  for (const auto& shape : list.shape()) {
    attr.shapes.push_back(ConvertShape(shape));
  }
  for (auto& tensor : *list.mutable_tensor()) {
    attr.tensors.push_back(ConvertTensor(tensor));
  }
  for (auto& function : *list.mutable_func()) AddFunction(function, attr);
}

AttrDef ConvertAttr(const std::string& name, proto::AttrValue& value) {
  AttrDef attr{.name = name, .placeholder = value.placeholder()};
  if (value.has_list()) ConvertList(*value.mutable_list(), attr);
  if (value.has_s()) attr.strings.push_back(std::move(*value.mutable_s()));
  if (value.has_i()) attr.ints.push_back(value.i());
  if (value.has_b()) attr.ints.push_back(value.b());
  if (value.has_f()) attr.floats.push_back(value.f());
  if (value.has_type()) {
    attr.types.push_back(ConvertType(value.type()));
    attr.type_number = value.type();
  }
  if (value.has_shape()) attr.shapes.push_back(ConvertShape(value.shape()));
  if (value.has_func()) AddFunction(*value.mutable_func(), attr);
  if (value.has_tensor()) {
    attr.tensors.push_back(ConvertTensor(*value.mutable_tensor()));
  }
  return attr;
}

std::vector<AttrDef> ConvertAttrs(AttrMap& attrs) {
  std::vector<AttrDef> result;
  for (auto& attr : attrs) {
    // Those with an underscore are hints for TensorFlow's own runtime.
    if (absl::StartsWith(attr.key(), "_")) continue;
    result.push_back(ConvertAttr(attr.key(), *attr.mutable_value()));
  }
  return result;
}

std::vector<NodeDef> ConvertNodes(
    protobuf::RepeatedPtrField<proto::Node>& nodes) {
  std::vector<NodeDef> result;
  result.reserve(nodes.size());
  for (proto::Node& node : nodes) {
    NodeDef& def = result.emplace_back();
    def.name = std::move(*node.mutable_name());
    def.op = std::move(*node.mutable_op());
    for (std::string& input : *node.mutable_input()) {
      def.inputs.push_back(std::move(input));
    }
    def.attrs = ConvertAttrs(*node.mutable_attr());
  }
  return result;
}

FunctionDef ConvertFunction(proto::Function& function) {
  FunctionDef def{.name = function.signature().name(),
                  .nodes = ConvertNodes(*function.mutable_node_def())};
  for (const auto& argument : function.signature().input_arg()) {
    def.arguments.push_back(argument.name());
  }
  for (auto& attr : *function.mutable_signature()->mutable_attr()) {
    if (!attr.has_default_value()) continue;
    def.defaults.push_back(
        ConvertAttr(attr.name(), *attr.mutable_default_value()));
  }
  absl::flat_hash_map<absl::string_view, absl::string_view> tensors;
  for (const auto& result : function.ret()) {
    tensors[result.key()] = result.value();
  }
  for (const auto& result : function.signature().output_arg()) {
    def.results.push_back({result.name(), std::string{tensors[result.name()]}});
  }
  for (const auto& effect : function.control_ret()) {
    def.effects.push_back(effect.value());
  }
  return def;
}

GraphDef ConvertGraph(proto::Graph& graph) {
  GraphDef def{.nodes = ConvertNodes(*graph.mutable_node()),
               .producer = graph.versions().producer(),
               .has_versions = graph.has_versions()};
  for (auto& function : *graph.mutable_library()->mutable_function()) {
    def.functions.push_back(ConvertFunction(function));
  }
  return def;
}

// A ragged tensor's components are its innermost values and then its splits,
// outermost first. They are named as Python reaches them: with two ragged axes,
// ".values.values", ".row_splits" and ".values.row_splits". Those of other
// composites are numbered.
std::string ComponentSuffix(const proto::TensorName::Composite& composite,
                            int i) {
  const int count = composite.components_size();
  if (composite.type_spec().type_spec_class() != composite.RAGGED_TENSOR_SPEC ||
      count > kMaxRank) {
    return absl::StrCat(".", i);
  }
  std::string suffix;
  for (int depth = 1; depth < (i == 0 ? count : i); ++depth) {
    suffix += ".values";
  }
  return i == 0 ? suffix : suffix + ".row_splits";
}

// Adds an entry for each dense tensor that `tensor` consists of.
void AddEntries(const std::string& key, const proto::TensorName& tensor,
                std::vector<SignatureDef::Entry>& entries) {
  const DType dtype = ConvertType(tensor.dtype());
  if (tensor.has_coo_sparse()) {
    const auto& parts = tensor.coo_sparse();
    entries.push_back({key + ".indices", parts.indices_tensor_name(),
                       TensorInfo::Ranked(DType::kInt64, 2)});
    entries.push_back({key + ".values", parts.values_tensor_name(),
                       TensorInfo::Ranked(dtype, 1)});
    entries.push_back({key + ".dense_shape", parts.dense_shape_tensor_name(),
                       TensorInfo::Ranked(DType::kInt64, 1)});
  } else if (tensor.has_composite_tensor()) {
    const auto& composite = tensor.composite_tensor();
    for (int i = 0; i < composite.components_size(); ++i) {
      AddEntries(key + ComponentSuffix(composite, i), composite.components(i),
                 entries);
    }
  } else {
    entries.push_back({.key = key,
                       .tensor = tensor.name(),
                       .type = ConvertShape(tensor.tensor_shape()).As(dtype),
                       .type_number = tensor.dtype()});
  }
}

std::vector<SignatureDef::Entry> ConvertEntries(
    const protobuf::RepeatedPtrField<proto::Signature::Entry>& entries) {
  std::vector<SignatureDef::Entry> result;
  for (const auto& entry : entries) {
    AddEntries(entry.key(), entry.value(), result);
  }
  std::ranges::sort(result, {}, &SignatureDef::Entry::key);
  return result;
}

SignatureDef ConvertSignature(const std::string& name,
                              proto::Signature& signature) {
  SignatureDef def{name, ConvertEntries(signature.inputs()),
                   ConvertEntries(signature.outputs()),
                   signature.method_name()};
  for (auto& fallback : *signature.mutable_defaults()) {
    const auto input = std::ranges::lower_bound(def.inputs, fallback.key(), {},
                                                &SignatureDef::Entry::key);
    if (input != def.inputs.end() && input->key == fallback.key()) {
      input->default_value = ConvertTensor(*fallback.mutable_value());
    }
  }
  return def;
}

absl::Status AddAsset(absl::string_view packed, MetaGraphDef& def) {
  proto::Asset asset;
  RETURN_IF_ERROR(Parse(packed, Encoding::kBinary, "list of assets", asset));
  def.assets.push_back({asset.tensor_info().name(), asset.filename()});
  return absl::OkStatus();
}

// What TensorFlow 1 keeps in collections.
absl::Status ConvertCollections(const proto::MetaGraph& graph,
                                MetaGraphDef& def) {
  for (const auto& collection : graph.collection_def()) {
    const auto& nodes = collection.value().node_list().value();
    if (!nodes.empty() &&
        (collection.key() == "saved_model_main_op" ||
         (collection.key() == "legacy_init_op" && def.init_op.empty()))) {
      def.init_op = nodes[0];
    }
    if (collection.key() != "saved_model_assets") continue;
    const auto& list = collection.value().any_list();
    for (const auto& packed : list.in_binary()) {
      RETURN_IF_ERROR(AddAsset(packed.value(), def));
    }
    for (const auto& packed : list.value()) {
      RETURN_IF_ERROR(AddAsset(packed.value(), def));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<MetaGraphDef> ConvertMetaGraph(proto::MetaGraph& graph) {
  MetaGraphDef def{
      .graph = ConvertGraph(*graph.mutable_graph_def()),
      .checkpoint_tensor = graph.saver_def().filename_tensor_name(),
      .restore_op = graph.saver_def().restore_op_name()};
  RETURN_IF_ERROR(ConvertCollections(graph, def));
  for (const auto& asset : graph.asset_file_def()) {
    def.assets.push_back({asset.tensor_info().name(), asset.filename()});
  }
  for (auto& entry : *graph.mutable_signature_def()) {
    SignatureDef signature =
        ConvertSignature(entry.key(), *entry.mutable_value());
    if (signature.name == "__saved_model_init_op") {
      if (!signature.outputs.empty()) def.init_op = signature.outputs[0].tensor;
    } else if (signature.name != "__saved_model_train_op") {
      def.signatures.push_back(std::move(signature));
    }
  }
  return def;
}

}  // namespace

absl::StatusOr<GraphDef> ParseGraphDef(absl::string_view contents,
                                       Encoding encoding) {
  protobuf::Arena arena;
  auto& graph = *protobuf::Arena::CreateMessage<proto::Graph>(&arena);
  RETURN_IF_ERROR(Parse(contents, encoding, "GraphDef", graph));
  return ConvertGraph(graph);
}

absl::StatusOr<GraphDef> ParseGraphDefFile(const std::string& path) {
  constexpr int kBlockBytes = 1 << 17;
  ASSIGN_OR_RETURN(const uint64_t size, FileSize(path));
  RETURN_IF_ERROR(CheckSize(size, "GraphDef"));
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, "cannot read it");
  protobuf::io::IstreamInputStream stream(&file, kBlockBytes);
  protobuf::Arena arena;
  auto& graph = *protobuf::Arena::CreateMessage<proto::Graph>(&arena);
  RETURN_IF_ERROR(ParseBinary(stream, "GraphDef", graph));
  return ConvertGraph(graph);
}

absl::StatusOr<MetaGraphDef> ParseSavedModel(
    absl::string_view contents, Encoding encoding,
    absl::Span<const std::string> tags) {
  protobuf::Arena arena;
  auto& model = *protobuf::Arena::CreateMessage<proto::SavedModel>(&arena);
  RETURN_IF_ERROR(Parse(contents, encoding, "SavedModel", model));
  auto& graphs = *model.mutable_meta_graphs();
  if (graphs.empty()) return Invalid("it holds no graph");
  if (tags.empty() && graphs.size() == 1) return ConvertMetaGraph(graphs[0]);

  std::set<std::string> wanted(tags.begin(), tags.end());
  if (wanted.empty()) wanted.insert("serve");
  std::vector<std::string> offered;
  for (proto::MetaGraph& graph : graphs) {
    const auto& own = graph.meta_info_def().tags();
    if (std::set(own.begin(), own.end()) == wanted) {
      return ConvertMetaGraph(graph);
    }
    offered.push_back(absl::StrJoin(own, ","));
  }
  return absl::NotFoundError(
      absl::StrCat("no graph has the tags {", absl::StrJoin(wanted, ","),
                   "}; there are {", absl::StrJoin(offered, "}, {"), "}"));
}

}  // namespace sluice::tensorflow
