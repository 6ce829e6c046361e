// An ONNX model as plain data, with its tensors decoded. It never changes once
// it is parsed, so all graphs lowered from it share its weights.

#ifndef GRAPH_IMPORT_ONNX_MODEL_H_
#define GRAPH_IMPORT_ONNX_MODEL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "graph/tensor/tensor_info.h"

namespace sluice::onnx {

struct NameOrder {
  using is_transparent = void;
  bool operator()(absl::string_view a, absl::string_view b) const {
    return a < b;
  }
};
template <typename T>
using ByName = std::map<std::string, T, NameOrder>;

// The DType for one of ONNX's element type numbers. Unimplemented for the types
// that Sluice lacks.
absl::StatusOr<DType> DTypeOf(int64_t element_type);

struct Constant {
  absl::StatusOr<Tensor> Elements() const;

  // Unimplemented if Sluice lacks the type, which matters only if it is read.
  absl::StatusOr<TensorInfo> stored;
  // Four-bit integers are held widened to eight.
  bool four_bit = false;
};

// What the model says about a value. Sequences and optionals are lists.
struct Declaration {
  std::string name;
  TensorInfo type;
  bool optional = false;
  bool sequence = false;
  DType key = DType::kUnknown;  // of a map, whose `type` is that of its values
  absl::Status support;         // Unimplemented if Sluice lacks the type
  // Empty, or one for each dimension of the tensor, be it optional or not.
  std::vector<std::string> dim_names;
};

struct GraphDef;

struct Attribute {
  std::string name;
  // In a function: the attribute of the call that gives the value.
  std::string reference;
  std::variant<std::monostate, int64_t, float, std::string,
               std::vector<int64_t>, std::vector<float>,
               std::vector<std::string>, Constant, Declaration,
               std::unique_ptr<const GraphDef>>
      value;
};

struct NodeDef {
  // The node's name or, if it has none, that of its first output.
  const std::string& label() const;

  std::string name;
  // "Conv"; outside the default domain, "ai.onnx.ml.Scaler".
  std::string op;
  std::string domain;
  std::string overload;
  // An empty name is an omitted input or output.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
  // The outer values that its subgraphs read, at any depth.
  std::vector<std::string> captures;
};

struct GraphDef {
  std::vector<NodeDef> nodes;  // each after those that it reads
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  ByName<Constant> initializers;
  // The declared dtypes of other values. Their shapes are too often stale.
  ByName<DType> dtype_hints;
  // The values that it reads but does not define.
  std::vector<std::string> captures;
};

// The version imported for each domain; the default domain is "".
using Opsets = ByName<int64_t>;

struct FunctionDef {
  GraphDef body;
  Opsets opsets;
  std::vector<Attribute> defaults;
};

struct ModelDef {
  // The function that `node` calls, or null.
  const FunctionDef* FindFunction(const NodeDef& node) const;

  int64_t ir_version = 0;
  GraphDef graph;
  Opsets opsets;
  ByName<ByName<FunctionDef>> functions;  // by op, then by overload
  std::map<std::string, std::string> metadata;
};

// External data is read from `folder`, and refused if that is empty.
absl::StatusOr<ModelDef> ParseModel(absl::string_view bytes,
                                    const std::string& folder);
// Streams the file, so that its weights are never in memory twice.
absl::StatusOr<ModelDef> ParseModelFile(const std::string& path,
                                        const std::string& folder);

// Orders the nodes, keeping an order that is valid already, and fills in the
// graph's and the nodes' captures. Subgraphs must be linked first.
absl::Status LinkGraph(GraphDef& graph);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_MODEL_H_
