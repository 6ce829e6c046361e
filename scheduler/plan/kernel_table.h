// The distinct types and kernels of a plan.
//
// The layers of a model repeat. A decoder of 1,200 nodes has some forty kinds,
// each of which is one op with the same attributes on the same formulas. So a
// Binding evaluates each type, and prepares each kind, only once.

#ifndef SCHEDULER_PLAN_KERNEL_TABLE_H_
#define SCHEDULER_PLAN_KERNEL_TABLE_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/graph.h"
#include "graph/tensor/symbols.h"
#include "kernels/prepared_node.h"

namespace sluice {

using TypeId = uint32_t;
using KindId = uint32_t;
// By input; empty for a node without any.
using NodeWeights = std::vector<std::shared_ptr<Weight>>;

struct PlannedType {
  bool varies() const { return !formulas.empty(); }

  TensorInfo info;
  Dims formulas;  // those in it that the feeds decide
};

struct KernelKind {
  Operation operation;
  absl::InlinedVector<TypeId, 4> inputs;
  absl::InlinedVector<TypeId, 1> outputs;
  bool varies = false;
  int num_nodes = 0;
  uint32_t overwritten = 0;          // an InputMask, for any of them
  std::vector<NodeWeights> weights;  // of each node that has some

  // For the nominal sizes, which are the only ones unless it varies.
  PreparedNode nominal;
  absl::Status status;
};

class KernelTable {
 public:
  TypeId AddType(const TensorInfo& info);
  // Adds a node, and prepares its kind for the nominal sizes if that is new.
  KindId AddNode(const Graph& graph, const Node& node,
                 const NodeWeights& weights);

  void NoteOverwrite(KindId id, int input) {
    kinds_[id].overwritten |= InputMask(input);
  }

  const std::deque<PlannedType>& types() const { return types_; }
  const std::deque<KernelKind>& kinds() const { return kinds_; }

 private:
  TypeId AddOperand(const Node& node, int i, const TensorInfo& info,
                    const NodeWeights& weights);
  void PrepareNominal(KernelKind& kind) const;

  std::deque<PlannedType> types_;
  std::deque<KernelKind> kinds_;
  absl::flat_hash_map<size_t, absl::InlinedVector<TypeId, 1>> types_by_hash_;
  absl::flat_hash_map<size_t, absl::InlinedVector<KindId, 1>> kinds_by_hash_;
};

}  // namespace sluice

#endif  // SCHEDULER_PLAN_KERNEL_TABLE_H_
