// The table of TensorFlow's ops; graph/import/lowering_context.h says how to
// write a lowering. Each file in ops/ has a function that adds its rows, and a
// line in families.inc:
//
//   void AddReduceLowerings(LoweringTable& table) {
//     table.Add("TopKV2", LowerTopK, "values indices");
//     table.Add("SegmentMean", Direct(ops::kSegmentMean));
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
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "graph/import/tensorflow/graph_def.h"
#include "graph/import/tensorflow/node_context.h"

namespace sluice::tensorflow {

using Lowering = std::function<absl::Status(NodeContext&)>;

// The lowering to one node with the same inputs and outputs.
Lowering Direct(Operation operation);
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
