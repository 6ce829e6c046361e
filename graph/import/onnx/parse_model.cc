// Turns the protobuf form of a model into that of model.h.

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <limits>
#include <utility>

#include "graph/base/files.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/import/onnx/decode_tensor.h"
#include "graph/import/onnx/model.h"
#include "graph/import/onnx/onnx.pb.h"
#include "graph/ops/state/list.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

namespace io = google::protobuf::io;

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

enum AttributeType { kFloat = 1, kInt = 2, kString = 3 };

std::string Domain(const std::string& name) {
  return name == "ai.onnx" ? "" : name;
}

std::string QualifiedOp(const std::string& domain, const std::string& op) {
  return Domain(domain).empty() ? op : absl::StrCat(domain, ".", op);
}

template <typename Field>
auto ToVector(const Field& field) {
  return std::vector(field.begin(), field.end());
}

Opsets ParseOpsets(const Repeated<wire::Opset>& protos) {
  Opsets opsets;
  for (const wire::Opset& proto : protos) {
    int64_t& version = opsets[Domain(proto.domain())];
    version = std::max(version, proto.version());
  }
  return opsets;
}

Declaration ParseTensorType(const wire::Type::Array& proto) {
  Declaration result;
  const absl::StatusOr<DType> dtype = DTypeOf(proto.element_type());
  if (absl::IsUnimplemented(dtype.status())) result.support = dtype.status();
  result.type.dtype = dtype.value_or(DType::kUnknown);
  if (!proto.has_shape() || proto.shape().dims_size() > kMaxRank) return result;
  result.type.ranked = true;
  for (const wire::Type::Dimension& dim : proto.shape().dims()) {
    const bool known = dim.has_size() && dim.size() >= 0;
    result.type.dims.push_back(known ? dim.size() : kUnknownDim);
    result.dim_names.push_back(known ? "" : dim.name());
  }
  return result;
}

Declaration ParseMapType(const wire::Type::Map& proto) {
  Declaration map = ParseTensorType(proto.value().tensor());
  map.key = DTypeOf(proto.key_type()).value_or(DType::kUnknown);
  if (!proto.value().has_tensor() ||
      !(IsInteger(map.key) || map.key == DType::kString)) {
    return {.support = Unsupported("a map of containers, or by other keys ",
                                   "than integers and strings")};
  }
  return map;
}

Declaration ParseType(const wire::Type& proto) {
  if (proto.has_tensor()) return ParseTensorType(proto.tensor());
  if (proto.has_map()) return ParseMapType(proto.map());
  if (!proto.has_sequence() && !proto.has_maybe()) return {};
  const wire::Type& element =
      (proto.has_maybe() ? proto.maybe() : proto.sequence()).element();
  Declaration result = ParseType(element);
  if (proto.has_maybe() && element.has_sequence() &&
      result.key == DType::kUnknown) {
    result.optional = true;
    return result;
  }
  // What ZipMap gives, which stays a matrix of scores.
  if (!proto.has_maybe() && element.has_map()) {
    return {.type = TensorInfo::Ranked(DType::kFloat32, 2),
            .sequence = true,
            .key = result.key == DType::kString ? result.key : DType::kInt64};
  }
  if (element.has_sequence() || element.has_maybe() || element.has_map()) {
    return {.support = Unsupported("a container of containers")};
  }
  result.type = ListInfo(result.type);
  result.optional = proto.has_maybe();
  result.sequence = !result.optional;
  if (!result.optional) result.dim_names.clear();
  return result;
}

std::vector<Declaration> ParseValues(const Repeated<wire::Value>& protos) {
  std::vector<Declaration> values;
  for (const wire::Value& proto : protos) {
    values.emplace_back(ParseType(proto.type())).name = proto.name();
  }
  return values;
}

class Parser {
 public:
  explicit Parser(const std::string& model_file) : model_file_(model_file) {}

  absl::StatusOr<ModelDef> ParseModel(wire::Model& proto) {
    ModelDef model{.ir_version = proto.ir_version(),
                   .opsets = ParseOpsets(proto.opsets())};
    for (const wire::Entry& entry : proto.metadata()) {
      model.metadata[entry.key()] = entry.value();
    }
    RETURN_IF_ERROR(ParseGraph(*proto.mutable_graph(), model.graph));
    for (wire::Function& function : *proto.mutable_functions()) {
      const std::string op = QualifiedOp(function.domain(), function.name());
      FunctionDef parsed;
      RETURN_IF_ERROR(WithContext(ParseFunction(function, parsed),
                                  absl::StrCat("function '", op, "'")));
      parsed.opsets.insert(model.opsets.begin(), model.opsets.end());
      model.functions[op][function.overload()] = std::move(parsed);
    }
    return model;
  }

 private:
  absl::Status ParseFunction(wire::Function& proto, FunctionDef& function) {
    function.opsets = ParseOpsets(proto.opsets());
    for (const std::string& name : proto.inputs()) {
      function.body.inputs.push_back({name});
    }
    for (const std::string& name : proto.outputs()) {
      function.body.outputs.push_back({name});
    }
    RETURN_IF_ERROR(
        ParseAttributes(*proto.mutable_defaults(), function.defaults));
    return ParseNodes(*proto.mutable_nodes(), function.body);
  }

  absl::Status ParseGraph(wire::Graph& proto, GraphDef& graph) {
    graph.inputs = ParseValues(proto.inputs());
    graph.outputs = ParseValues(proto.outputs());
    for (const auto* values : {&proto.intermediates(), &proto.outputs()}) {
      for (const wire::Value& value : *values) {
        graph.dtype_hints[value.name()] = ParseType(value.type()).type.dtype;
      }
    }
    for (wire::Tensor& tensor : *proto.mutable_initializers()) {
      RETURN_IF_ERROR(AddInitializer(tensor.name(), tensor, graph));
    }
    for (wire::SparseTensor& tensor : *proto.mutable_sparse_initializers()) {
      RETURN_IF_ERROR(AddInitializer(tensor.values().name(), tensor, graph));
    }
    return ParseNodes(*proto.mutable_nodes(), graph);
  }

  template <typename Proto>
  absl::Status AddInitializer(const std::string& name, Proto& proto,
                              GraphDef& graph) {
    absl::StatusOr<Constant> constant = DecodeTensor(proto, model_file_);
    if (!constant.ok()) {
      return WithContext(constant.status(),
                         absl::StrCat("initializer '", name, "'"));
    }
    graph.initializers[name] = *std::move(constant);
    return absl::OkStatus();
  }

  absl::Status ParseNodes(Repeated<wire::Node>& protos, GraphDef& graph) {
    if (protos.size() > kMaxNodes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "the graph is beyond the limit of ", kMaxNodes, " nodes"));
    }
    graph.nodes.reserve(protos.size());
    for (wire::Node& proto : protos) {
      NodeDef& node = graph.nodes.emplace_back(
          NodeDef{.name = proto.name(),
                  .op = QualifiedOp(proto.domain(), proto.op_type()),
                  .domain = Domain(proto.domain()),
                  .overload = proto.overload(),
                  .inputs = ToVector(proto.inputs()),
                  .outputs = ToVector(proto.outputs())});
      const absl::Status status =
          ParseAttributes(*proto.mutable_attributes(), node.attributes);
      if (!status.ok()) {
        return WithContext(
            status, absl::StrCat("node '", node.label(), "' (", node.op, ")"));
      }
    }
    return LinkGraph(graph);
  }

  absl::Status ParseAttributes(Repeated<wire::Attribute>& protos,
                               std::vector<Attribute>& attributes) {
    for (wire::Attribute& proto : protos) {
      attributes.push_back({proto.name(), proto.reference()});
      RETURN_IF_ERROR(ParseAttribute(proto, attributes.back()));
    }
    return absl::OkStatus();
  }

  // Early files leave the type out, and proto3 writers leave zeros out, so
  // either may be what tells. An empty list stays without a value.
  absl::Status ParseAttribute(wire::Attribute& proto, Attribute& attribute) {
    auto& value = attribute.value;
    if (!proto.floats().empty()) {
      value = ToVector(proto.floats());
    } else if (!proto.ints().empty()) {
      value = ToVector(proto.ints());
    } else if (!proto.strings().empty()) {
      value = ToVector(proto.strings());
    } else if (proto.has_t()) {
      ASSIGN_OR_RETURN(value, DecodeTensor(*proto.mutable_t(), model_file_));
    } else if (proto.has_sparse()) {
      ASSIGN_OR_RETURN(value,
                       DecodeTensor(*proto.mutable_sparse(), model_file_));
    } else if (proto.has_g()) {
      auto graph = std::make_unique<GraphDef>();
      RETURN_IF_ERROR(ParseGraph(*proto.mutable_g(), *graph));
      value = std::move(graph);
    } else if (proto.has_tp()) {
      value = ParseType(proto.tp());
    } else if (proto.has_type() ? proto.type() == kFloat : proto.has_f()) {
      value = proto.f();
    } else if (proto.has_type() ? proto.type() == kInt : proto.has_i()) {
      value = proto.i();
    } else if (proto.has_type() ? proto.type() == kString : proto.has_s()) {
      value = proto.s();
    }
    return absl::OkStatus();
  }

  const std::string& model_file_;
};

absl::Status CheckSize(uint64_t bytes) {
  if (bytes < std::numeric_limits<int>::max()) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      "an ONNX file holds less than 2 GB; larger weights are external data");
}

// Where external data is sought from: empty if there is no folder.
std::string FileIn(const std::string& folder, const std::string& path) {
  return folder.empty()
             ? ""
             : absl::StrCat(folder, "/", path.substr(path.rfind('/') + 1));
}

absl::StatusOr<ModelDef> ParseStream(io::ZeroCopyInputStream& bytes,
                                     const std::string& model_file) {
  io::CodedInputStream stream(&bytes);
  // A subgraph lies in an attribute of a node, and its types nest a little.
  stream.SetRecursionLimit(3 * kMaxNesting + 16);
  wire::Model proto;
  if (!proto.ParseFromCodedStream(&stream) || !stream.ConsumedEntireMessage()) {
    return Invalid("not an ONNX model: it is cut short, damaged, or nested ",
                   "beyond the limit of ", kMaxNesting);
  }
  if (!proto.has_graph()) return Invalid("not an ONNX model: it has no graph");
  return Parser(model_file).ParseModel(proto);
}

}  // namespace

absl::StatusOr<ModelDef> ParseModel(absl::string_view bytes,
                                    const std::string& folder) {
  RETURN_IF_ERROR(CheckSize(bytes.size()));
  io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()));
  return ParseStream(stream, FileIn(folder, ""));
}

absl::StatusOr<ModelDef> ParseModelFile(const std::string& path,
                                        const std::string& folder) {
  constexpr int kBlockBytes = 1 << 17;
  ASSIGN_OR_RETURN(const uint64_t size, FileSize(path));
  RETURN_IF_ERROR(CheckSize(size));
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, "cannot read it");
  io::IstreamInputStream stream(&file, kBlockBytes);
  return ParseStream(stream, FileIn(folder, path));
}

}  // namespace sluice::onnx
