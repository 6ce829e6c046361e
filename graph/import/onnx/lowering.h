// How an ONNX op becomes Sluice nodes. A family of ops is one source file with
// a line in families.inc:
//
//   absl::Status LowerMish(NodeContext& n) {
//     const Value x = n.input(0);
//     return n.Yield(x * n.Add(ops::kTanh, {n.Add(ops::kSoftplus, {x})}));
//   }
//
//   void AddMathLowerings(OpTable& table) { table.Add("Mish", LowerMish); }
//
// A lowering returns Unsupported("mode 'x'") for what Sluice lacks, which joins
// the list of unsupported ops, and Invalid(...) for a node that is wrong, which
// inside a branch fails only the runs that take it.
//
// An attribute or input that a lowering has not read is unsupported too, since
// it might change the result. One that cannot is passed to Ignore, beside the
// reason.
//
// Dtypes are known at import, but ranks and dimensions often are not, and are
// never guessed. Shape arithmetic (expressions.h) folds away once they are.

#ifndef GRAPH_IMPORT_ONNX_LOWERING_H_
#define GRAPH_IMPORT_ONNX_LOWERING_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/base/status.h"
#include "graph/builder.h"

namespace sluice::onnx {

struct Attribute;
struct Constant;
struct GraphDef;
struct NodeDef;
struct Scope;
class GraphLowering;
class NodeContext;

// An Output that can take part in expressions.
class Value {
 public:
  Value() = default;
  Value(NodeContext& node, Output output) : node_(&node), output_(output) {}

  operator Output() const { return output_; }  // NOLINT: it is one
  NodeContext& node() const { return *node_; }
  Value WithPort(int port) const;

  // What is known at import. Adding a node may move the info.
  const TensorInfo& info() const;
  DType dtype() const { return info().dtype; }
  int rank() const { return info().rank(); }
  const Tensor* constant() const { return info().value.get(); }

  // A scalar of the same dtype.
  Value Like(double number) const;

 private:
  NodeContext* node_ = nullptr;
  Output output_;
};

// A graph attribute, with the scope whose values it sees.
struct Subgraph {
  const GraphDef* def = nullptr;
  Scope* outer = nullptr;
  // The positions of the outputs to compute; at first all.
  std::vector<int> outputs;
};

// The node being lowered. Asking for an input or attribute that is missing or
// of the wrong type gives a harmless value and makes the node invalid.
class NodeContext {
 public:
  NodeContext(GraphLowering& lowering, Scope& scope, const NodeDef& node,
              Outputs inputs, std::vector<bool> wanted);

  // The version that the model imports for the node's domain.
  int64_t opset() const;
  // The node's name, for loops.
  const std::string& label() const;

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int i) const { return i < num_inputs() && inputs_[i].valid(); }
  Value input(int i);
  Outputs inputs();
  // Whether input i is a constant that the file holds in four bits.
  bool is_four_bit(int i) const;

  int num_outputs() const { return static_cast<int>(wanted_.size()); }
  // Whether the node names output i.
  bool has_output(int i) const;
  // Whether anything reads output i. The others may be left out.
  bool wants(int i) const { return i < num_outputs() && wanted_[i]; }

  // Attributes. One without a fallback is required; an absent list is empty.
  // Has does not count as reading.
  bool Has(absl::string_view name) const;
  int64_t Int(absl::string_view name, std::optional<int64_t> fallback = {});
  bool Bool(absl::string_view name, bool fallback = false);
  float Float(absl::string_view name, std::optional<float> fallback = {});
  std::string String(absl::string_view name, const char* fallback = nullptr);
  absl::Span<const int64_t> Ints(absl::string_view name);
  absl::Span<const float> Floats(absl::string_view name);
  absl::Span<const std::string> Strings(absl::string_view name);
  Tensor GetTensor(absl::string_view name);
  // An element type number.
  DType Type(absl::string_view name, std::optional<DType> fallback = {});
  // A type, such as that of an empty optional.
  TensorInfo TypeInfo(absl::string_view name);
  // The position of a string among `choices`, by default 0. Any other string is
  // unsupported.
  int Choice(absl::string_view name,
             absl::Span<const absl::string_view> choices);
  absl::StatusOr<Subgraph> GetGraph(absl::string_view name);

  // For what cannot change the result, whether or not the node has it.
  void Ignore(std::initializer_list<absl::string_view> attributes);
  void IgnoreInput(int i);
  // The attributes and inputs that were neither read nor ignored, as in
  // "attribute 'x'" and "input 7".
  std::vector<std::string> Unread() const;

  // Adding nodes.
  Builder& builder() const;
  Value Wrap(Output output) { return {*this, output}; }
  Value Add(const Op& op, absl::Span<const Output> inputs, Attrs attrs = {});
  Value Literal(const Tensor& value);
  Value Scalar(DType dtype, double value);
  Value IntLiteral(int64_t value);
  Value IntsLiteral(absl::Span<const int64_t> values);
  // A tensor attribute, shared with the model.
  Value AttributeLiteral(absl::string_view name);

  // Adds the nodes of a branch or loop body and returns `graph.outputs`.
  // Arguments that these do not need may be invalid.
  absl::StatusOr<Outputs> Inline(const Subgraph& graph,
                                 const Outputs& arguments);
  // A value of the graphs around `graph`, if it is a constant; else null.
  const Tensor* OuterConstant(const Subgraph& graph, absl::string_view name);

  // Gives the node its outputs, and returns the first fault noted, if any.
  absl::Status Yield(Output output) { return Yield(Outputs{output}); }
  absl::Status Yield(Outputs outputs);

  void Note(const absl::Status& fault) { status_.Update(fault); }
  const absl::Status& status() const { return status_; }
  const Outputs& outputs() const { return outputs_; }

 private:
  // Null if it is absent, or not a T.
  template <typename T>
  const T* Find(absl::string_view name, bool required);
  Value Placeholder();

  GraphLowering& lowering_;
  Scope& scope_;
  const NodeDef& node_;
  Outputs inputs_;
  std::vector<bool> wanted_;
  std::vector<bool> input_read_;
  std::vector<bool> attribute_read_;
  Outputs outputs_;
  absl::Status status_;
};

using Lowering = absl::Status (*)(NodeContext&);

// For an op that takes the same inputs as ours and has no attributes.
template <const Op& kOp>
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
