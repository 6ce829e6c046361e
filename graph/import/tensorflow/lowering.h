// How one TensorFlow op becomes nodes of ours. A family of ops has a function
// that adds its rows to the table, and a line in lowerings.inc:
//
//   absl::Status LowerTopK(NodeContext& c) {
//     return c.Emit(ops::kTopK, c.inputs(), {{"sorted", c.Bool("sorted",
//     true)}});
//   }
//   void AddSortingLowerings(LoweringTable& table) {
//     table.Add("TopKV2", LowerTopK, "values indices");
//     table.Add("Tanh", Direct(ops::kTanh));
//   }
//
// A lowering need not think of frames, deadness or control edges. The importer
// makes each output wait for every input and every stateful node added, even if
// the output is a Literal or one of the inputs.

#ifndef GRAPH_IMPORT_TENSORFLOW_LOWERING_H_
#define GRAPH_IMPORT_TENSORFLOW_LOWERING_H_

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/builder.h"
#include "graph/import/tensorflow/graph_def.h"
#include "graph/status.h"
#include "graph/tensor_util.h"

namespace sluice::tensorflow {

class Translator;

// The node being lowered. Files leave out attributes that equal their default,
// so a getter gives its fallback, or an empty list, for one that is absent.
class NodeContext {
 public:
  // `function` is the name of the function that holds the node, if any.
  NodeContext(const NodeDef& node, absl::string_view function, Outputs inputs,
              Outputs controls, Translator& translator);

  const NodeDef& node() const { return node_; }
  const std::string& op() const { return node_.op; }

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  const Outputs& inputs() const { return inputs_; }
  // Out of range, an invalid Output, which the builder refuses when it is used.
  Output input(int64_t i) const;
  // Inputs [begin, begin + count), or an error if there are no such inputs.
  absl::StatusOr<Outputs> InputRange(int64_t begin, int64_t count) const;
  // What is known of input i: a copy, since adding nodes moves the original.
  TensorInfo info(int64_t i) const { return builder_.info(input(i)); }
  DType dtype(int64_t i) const { return builder_.dtype(input(i)); }
  const Tensor* value(int64_t i) const { return builder_.value(input(i)); }

  bool Has(absl::string_view name) const { return node_.FindAttr(name); }
  int64_t Int(absl::string_view name, int64_t fallback = 0) const;
  bool Bool(absl::string_view name, bool fallback = false) const {
    return Int(name, fallback) != 0;
  }
  float Float(absl::string_view name, float fallback = 0) const;
  std::string String(absl::string_view name,
                     absl::string_view fallback = "") const;
  // kUnknown for a dtype that Sluice lacks; kObject for resources and variants.
  DType Type(absl::string_view name, DType fallback = DType::kUnknown) const;
  // A shape, with no dtype; unranked if absent.
  TensorInfo ShapeAttr(absl::string_view name) const;
  absl::StatusOr<Tensor> TensorAttr(absl::string_view name) const;
  absl::Span<const int64_t> Ints(absl::string_view name) const;
  absl::Span<const float> Floats(absl::string_view name) const;
  absl::Span<const std::string> Strings(absl::string_view name) const;
  absl::Span<const DType> Types(absl::string_view name) const;
  absl::Span<const TensorInfo> Shapes(absl::string_view name) const;

  Builder& builder() const { return builder_; }
  Output Add(const Op& op, absl::Span<const Output> inputs,
             Attrs attrs = {}) const {
    return builder_.Add(op, inputs, std::move(attrs));
  }

  // These say what the node's outputs are, and return OK so that a lowering can
  // end with them. Emit adds one node and takes all of its outputs.
  absl::Status SetOutput(Output output) { return SetOutputs({output}); }
  absl::Status SetOutputs(Outputs outputs);
  absl::Status Emit(const Op& op, absl::Span<const Output> inputs,
                    Attrs attrs = {});
  const Outputs& outputs() const { return outputs_; }

  // A constant that holds the model's one object for this node, such as a
  // table. Nodes with the same attrs `container` and `shared_name` share it.
  // `create` is called for the first of them only.
  Output Resource(absl::FunctionRef<ObjectPtr()> create) const;

  // The full path of the file that a constant string names, or an error if it
  // is not constant or lies outside the model's folder.
  absl::StatusOr<std::string> AssetPath(Output filename) const;

  // The outputs of this node if it had another op and other inputs.
  absl::StatusOr<Outputs> LowerAs(absl::string_view op, Outputs inputs) const;

  // For structural ops alone; see LoweringTable::AddStructural.
  Translator& translator() const { return translator_; }
  // The builder gives these to every node added.
  const Outputs& controls() const { return controls_; }
  // Says what a control edge from this node waits for; by default its outputs.
  void SetCompletion(Outputs nodes) { completion_ = std::move(nodes); }
  const Outputs& completion() const { return completion_; }

 private:
  const AttrDef& Attr(absl::string_view name) const;

  const NodeDef& node_;
  absl::string_view function_;
  Outputs inputs_;
  Outputs controls_;
  Outputs outputs_;
  Outputs completion_;
  Translator& translator_;
  Builder& builder_;
};

// Returns Unsupported("reason") for a valid variant that Sluice lacks, which is
// listed as "Op (reason)", and Invalid(...) for a node that is wrong.
using Lowering = std::function<absl::Status(NodeContext&)>;

// The lowering to one node of `op` with the same inputs and outputs.
Lowering Direct(const Op& op, Attrs attrs = {});

class LoweringTable {
 public:
  struct Row {
    std::string op;
    Lowering lower;
    std::string outputs;
    bool structural = false;
  };

  // Function bodies refer to outputs by the names of the op's output arguments,
  // so an op with more than one argument lists them: "values indices". A list
  // argument names the attr, an integer or a list, that gives its length:
  // "sparse_indices*num_sparse sparse_values*sparse_types".
  void Add(absl::string_view op, Lowering lower,
           absl::string_view outputs = "");
  // Adds an op whose lowering sees to order and deadness itself.
  void AddStructural(absl::string_view op, Lowering lower,
                     absl::string_view outputs = "");

  const std::vector<Row>& rows() const { return rows_; }

 private:
  std::vector<Row> rows_;
};

// The rows of every family in lowerings.inc.
const LoweringTable& BuiltInLowerings();
// Null if there is no such op.
const LoweringTable::Row* FindLowering(absl::string_view op);

// The position among the node's outputs of the first of output argument `name`.
absl::StatusOr<int64_t> FirstOutputOf(const LoweringTable::Row& row,
                                      const NodeDef& node,
                                      absl::string_view name);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_LOWERING_H_
