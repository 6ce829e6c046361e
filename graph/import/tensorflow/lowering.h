// How one TensorFlow op becomes nodes of ours. A family of ops has a function
// that adds its rows to the table, and a line in families.inc:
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
//
// It must read every attribute and input of its node, or say that it ignores
// them. Otherwise the node is unsupported: "Op (attribute 'x')".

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
#include "graph/base/status.h"
#include "graph/builder.h"
#include "graph/import/tensorflow/graph_def.h"
#include "graph/import/tensorflow/node_attrs.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::tensorflow {

class Translator;

// The node being lowered.
class NodeContext : public NodeAttrs {
 public:
  // `function` is the name of the function that holds the node, if any.
  NodeContext(const NodeDef& node, absl::string_view function,
              const Bindings* bindings, Outputs inputs, Outputs controls,
              Translator& translator);

  const std::string& op() const { return *op_; }
  absl::string_view function() const { return function_; }

  int num_inputs() const { return static_cast<int>(inputs_.size()); }
  const Outputs& inputs() const;
  // Out of range, an invalid Output, which the builder refuses when it is used.
  Output input(int64_t i) const;
  // Inputs [begin, begin + count), or an error if there are no such inputs.
  absl::StatusOr<Outputs> InputRange(int64_t begin, int64_t count) const;
  // What is known of input i: a copy, since adding nodes moves the original.
  // Only asking for the value counts as reading it.
  TensorInfo info(int64_t i) const { return builder_.info(Peek(i)); }
  DType dtype(int64_t i) const { return builder_.dtype(Peek(i)); }
  const Tensor* value(int64_t i) const { return builder_.value(input(i)); }
  // For inputs that cannot change the result. Say why beside the call.
  void IgnoreInputs(int64_t begin, int64_t count = 1) const;

  // What to make of a lowering that returned `status`, given what it read.
  absl::Status Verdict(const absl::Status& status) const;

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

  // A constant that holds the model's one object of this name, such as a table.
  // `create` is called for the first node that names it.
  Output Resource(const std::string& name,
                  absl::FunctionRef<ObjectPtr()> create) const;

  // The full path of the file that a constant string names, or an error if it
  // is not constant or lies outside the model's folder.
  absl::StatusOr<std::string> AssetPath(Output filename) const;

  // The outputs of this node if it had another op and other inputs.
  absl::StatusOr<Outputs> LowerAs(absl::string_view op, Outputs inputs);

  // For structural ops alone; see LoweringTable::AddStructural.
  Translator& translator() const { return translator_; }
  // The builder gives these to every node added.
  const Outputs& controls() const { return controls_; }
  // Says what a control edge from this node waits for; by default its outputs.
  void SetCompletion(Outputs nodes) { completion_ = std::move(nodes); }
  const Outputs& completion() const { return completion_; }

 private:
  Output Peek(int64_t i) const;

  const std::string* op_;
  absl::string_view function_;
  Outputs inputs_;
  mutable std::vector<bool> inputs_read_;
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
// `lower`, for an op with an attribute that cannot change the result.
Lowering Ignoring(const char* attr, Lowering lower);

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

// The rows of every family in families.inc.
const LoweringTable& BuiltInLowerings();
// Null if there is no such op.
const LoweringTable::Row* FindLowering(absl::string_view op);

// The position among the node's outputs of the first of output argument `name`.
absl::StatusOr<int64_t> FirstOutputOf(const LoweringTable::Row& row,
                                      const NodeDef& node,
                                      absl::string_view name);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_LOWERING_H_
