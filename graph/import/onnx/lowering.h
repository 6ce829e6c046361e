// What ONNX adds to graph/import/lowering_context.h, which explains how a
// lowering is written. Each file under ops/ ends with its rows of the table,
// and has a line in families.inc:
//
//   void AddElementwiseLowerings(OpTable& table) {
//     table.Add("Swish", LowerSwish);
//   }

#ifndef GRAPH_IMPORT_ONNX_LOWERING_H_
#define GRAPH_IMPORT_ONNX_LOWERING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/import/lowering_context.h"

namespace sluice::onnx {

struct Attribute;
struct Constant;
struct GraphDef;
struct NodeDef;
struct Scope;
class GraphLowering;

// A graph attribute, with the scope whose values it sees.
struct Subgraph {
  const GraphDef* def = nullptr;
  Scope* outer = nullptr;
  // The positions of the outputs to compute; at first all.
  std::vector<int> outputs;
};

class NodeContext final : public LoweringContext {
 public:
  NodeContext(GraphLowering& lowering, Scope& scope, const NodeDef& node,
              Outputs inputs, std::vector<bool> wanted);

  // The version that the model imports for the node's domain.
  int64_t opset() const;
  // The node's name, for loops.
  const std::string& label() const;

  // Whether input i is a constant that the file holds in four bits.
  bool is_four_bit(int i) const;

  int num_outputs() const { return static_cast<int>(wanted_.size()); }
  // Whether the node names output i.
  bool has_output(int i) const;
  // Whether anything reads output i. The others may be left out.
  bool wants(int i) const { return i < num_outputs() && wanted_[i]; }

  bool Has(absl::string_view name) const override;

  // Attributes of the types that only ONNX has.
  Tensor GetTensor(absl::string_view name);
  // An element type number.
  DType Type(absl::string_view name, std::optional<DType> fallback = {});
  // A type, such as that of an empty optional.
  TensorInfo TypeInfo(absl::string_view name);
  absl::StatusOr<Subgraph> GetGraph(absl::string_view name);
  // A tensor attribute, shared with the model.
  Value AttributeLiteral(absl::string_view name);

  // Adds the nodes of a branch or loop body and returns `graph.outputs`.
  // Arguments that these do not need may be invalid.
  absl::StatusOr<Outputs> Inline(const Subgraph& graph,
                                 const Outputs& arguments);
  // A value of the graphs around `graph`, if it is a constant; else null.
  const Tensor* OuterConstant(const Subgraph& graph, absl::string_view name);

 private:
  std::optional<AttributeView> FindAttribute(absl::string_view name) override;
  // Null if it is absent or has no value.
  const Attribute* Bound(absl::string_view name) const;
  // A required attribute. Null if it is absent, or not a T.
  template <typename T>
  const T* Find(absl::string_view name);

  GraphLowering& lowering_;
  Scope& scope_;
  const NodeDef& node_;
  std::vector<bool> wanted_;
};

// Newer opsets give as input i what older ones gave as an attribute. Appends
// whichever the node has, if any, and says whether it did.
bool AppendInputOrInts(LoweringContext& n, int i, absl::string_view attribute,
                       Outputs& inputs);

using Lowering = absl::Status (*)(NodeContext&);

// For an op that takes the same inputs as ours and has no attributes.
template <const auto& kOp>
absl::Status LowerAs(NodeContext& n) {
  return n.Yield(n.Add(kOp, n.inputs()));
}

// One row for each op. Outside the default domain a name includes its domain,
// as in "ai.onnx.ml.Scaler".
class OpTable {
 public:
  struct Row {
    absl::string_view name;
    Lowering lower;
    int64_t since;  // earlier opsets define the op differently, and are refused
  };

  // The table that the families fill.
  static const OpTable& Get();

  void Add(const char* name, Lowering lower, int64_t since = 1) {
    rows_.push_back({name, lower, since});
  }
  const Row* Find(absl::string_view name) const;
  absl::Span<const Row> rows() const { return rows_; }  // by name

 private:
  std::vector<Row> rows_;
};

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_LOWERING_H_
