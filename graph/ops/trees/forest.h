// Ensembles of decision trees.

#ifndef GRAPH_OPS_TREES_FOREST_H_
#define GRAPH_OPS_TREES_FOREST_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/op.h"

namespace sluice {

// A tree's node, as models describe it.
struct TreeNode {
  enum class Test {
    kLessEqual,
    kLess,
    kGreaterEqual,
    kGreater,
    kEqual,
    kNotEqual,
    kMember,
    kLeaf,
  };
  struct Vote {
    int64_t target;
    double weight;
  };

  Test test = Test::kLeaf;
  int64_t feature = 0;
  double threshold = 0;
  std::vector<double> members;
  bool true_if_missing = false;
  int64_t if_true = 0;
  int64_t if_false = 0;
  std::vector<Vote> votes;  // of a leaf
};

// Checked trees, in the form that is quickest to walk.
struct Forest {
  // A walk goes to next[x > threshold] or, for a set, to next[x is a member].
  // A leaf leads to itself, so walks of several trees can keep in step.
  //
  // This much serves a float32 that is no NaN, outside sets.
  struct Node {
    float threshold;  // rounded down; of a leaf, its first vote
    uint32_t feature;
    uint32_t next[2];
  };
  struct Detail {
    double threshold = 0;
    bool second_if_missing = false;
    bool is_set = false;
  };

  // Nodes may share children, but not form a cycle.
  static absl::StatusOr<std::shared_ptr<Forest>> Create(
      const std::vector<TreeNode>& nodes, const std::vector<int64_t>& roots,
      int64_t targets);

  std::vector<Node> nodes;
  std::vector<Detail> details;  // by node
  std::vector<uint32_t> roots;
  std::vector<uint32_t> heights;  // by root
  // Node i has items [first_item[i], first_item[i + 1]): a leaf's votes, or a
  // set's members as ascending weights.
  std::vector<uint32_t> first_item;
  std::vector<TreeNode::Vote> items;
  int64_t features = 1;
  int64_t targets = 0;
  bool has_sets = false;
  // Set if each leaf has one vote, and all are for the same target.
  std::optional<int64_t> sole_target;
};

namespace ops {

enum class Tally { kMean, kSum, kMin, kMax };
// (float x[rows,features]) -> [rows,targets]: for each target, the tally of the
// votes of the leaves reached, or 0 without any.
struct ForestAttrs {
  std::shared_ptr<const Forest> forest;
  Tally tally = Tally::kMean;
};
extern const OpWith<ForestAttrs> kForest;

}  // namespace ops
}  // namespace sluice

#endif  // GRAPH_OPS_TREES_FOREST_H_
