// Walks the graphs and functions of a model, handing each needed node to its
// lowering.

#ifndef GRAPH_IMPORT_ONNX_GRAPH_LOWERING_H_
#define GRAPH_IMPORT_ONNX_GRAPH_LOWERING_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/builder.h"
#include "graph/import/name_scope.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/model.h"
#include "graph/import/unsupported_ops.h"
#include "sluice/custom_op.h"

namespace sluice::onnx {

// The version of the node's domain; the newest known if none is imported.
int64_t OpsetOf(const NodeDef& node, const Opsets& opsets);

using NameSet = absl::flat_hash_set<absl::string_view>;

// The values of `graph`, or of those around it, that `names` are or depend on.
// The search stops at values that are given, and leaves them out.
NameSet NeededValues(const GraphDef& graph,
                     absl::Span<const absl::string_view> names,
                     absl::FunctionRef<bool(absl::string_view)> is_given);

// One instance of the main graph, of a subgraph or of a function's body.
struct Scope {
  struct BoundAttribute {
    const Attribute* attribute = nullptr;
    Scope* scope = nullptr;  // where it was written
  };
  struct Call {
    const NodeDef& node;
    const FunctionDef& function;
    Scope& caller;
  };

  // Follows references up through the calls.
  BoundAttribute FindAttribute(const NodeDef& node, absl::string_view name);

  const GraphDef& graph;
  const Opsets* opsets;
  Scope* parent = nullptr;     // the graph around a subgraph
  const Call* call = nullptr;  // of the innermost function
  NameScope names;
  bool conditional = false;  // inside a branch or loop body
  // An invalid Output is an omitted argument.
  absl::flat_hash_map<absl::string_view, Output> values;
};

// A node that cannot be lowered becomes a Fail, whose output then stands for
// all that is computed from it. So one pass finds every unsupported op.
class GraphLowering {
 public:
  GraphLowering(const ModelDef& model, absl::Span<const CustomOp> custom_ops,
                Builder& builder)
      : model_(model), custom_ops_(custom_ops), builder_(builder) {}

  // Lowers the nodes of `scope` that the named values need, and returns these.
  // It fails only past a limit; see fault() and unsupported() for the rest.
  absl::StatusOr<Outputs> Lower(Scope& scope,
                                absl::Span<const absl::string_view> names);
  absl::StatusOr<Outputs> Inline(const Subgraph& graph,
                                 const Outputs& arguments);

  absl::StatusOr<Output> Lookup(Scope& scope, absl::string_view name);
  absl::StatusOr<Output> AddConstant(const Constant& constant);
  bool IsFourBit(Output output) const { return four_bit_.contains(output); }
  void SetOrigin(const Scope& scope, const NodeDef& node);
  Builder& builder() { return builder_; }

  // The first invalid node that every run would reach.
  const absl::Status& fault() const { return fault_; }
  const UnsupportedOps& unsupported() const { return unsupported_; }

 private:
  // A needed node, and which of its outputs are.
  struct Step {
    const NodeDef* node;
    std::vector<bool> wanted;
  };

  absl::Status LowerStep(Scope& scope, const Step& step);
  absl::StatusOr<Outputs> LowerNode(Scope& scope, const Step& step);
  absl::StatusOr<Outputs> CallFunction(Scope& scope, const Step& step,
                                       const FunctionDef& function,
                                       const Outputs& arguments);
  const CustomOp* FindCustomOp(const NodeDef& node) const;
  absl::StatusOr<Outputs> CallCustomOp(Scope& scope, const NodeDef& node,
                                       const CustomOp& op, Outputs inputs);
  bool IsFailure(Output output) const;
  Output AddFailure(const Scope& scope, absl::string_view name,
                    absl::string_view op, const absl::Status& status);
  void Survey(const NodeDef& node, const Opsets& opsets);

  const ModelDef& model_;
  absl::Span<const CustomOp> custom_ops_;
  Builder& builder_;
  absl::Status fault_;
  UnsupportedOps unsupported_;
  absl::flat_hash_set<Output> four_bit_;
  absl::flat_hash_set<const GraphDef*> surveyed_;
  int depth_ = 0;
  int64_t nodes_seen_ = 0;
};

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_GRAPH_LOWERING_H_
