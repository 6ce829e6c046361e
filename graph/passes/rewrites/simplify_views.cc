// Drops the nodes that change nothing, and merges those that only change a
// shape, along with any Transposes on both sides of them.

#include <algorithm>
#include <optional>

#include "graph/base/limits.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/passes/rewrites/transposition.h"

namespace sluice {
namespace {

bool AllElements(const Tensor* tensor, bool (*test)(int64_t)) {
  if (tensor == nullptr) return false;
  const absl::StatusOr<Shape> values = IntsOf(*tensor);
  return values.ok() && std::ranges::all_of(*values, test);
}

// Whether `output` is sure to hold the very elements of input 0, in order.
bool OnlyReshapes(const Rewriter& r, Output output) {
  const Node* node = r.Match(output);
  if (!node || !node->op->is(Op::kMayView) || node->outputs.size() != 1) {
    return false;
  }
  const Edges& inputs = node->inputs;
  const TensorInfo& x = r.info(inputs[0]);
  const auto constant = [&](Output input) {
    return r.info(input).is_constant() && !r.info(input).weight;
  };
  if (!x.is_sized() || !r.info(output).is_sized() ||
      !r.LiveTogether(inputs[0], output) ||
      !std::all_of(inputs.begin() + 1, inputs.end(), constant) ||
      !Coincide(r.info(output).count(), x.count())) {
    return false;
  }
  const Op* op = node->op;
  if (const auto transposition = Transposition::Of(r, output)) {
    return KeepsElementOrder(x.dims, transposition->perm);
  }
  if (op == &ops::kPad) {
    return AllElements(r.value(inputs[1]),
                       [](int64_t pad) { return pad == 0; });
  }
  if (op == &ops::kSlice || op == &ops::kStridedSlice) {
    const size_t steps = op == &ops::kSlice ? 4 : 3;
    return inputs.size() <= steps ||
           AllElements(r.value(inputs[steps]),
                       [](int64_t step) { return step > 0; });
  }
  return ops::IsReshape(*op) || op == &ops::kBroadcastTo || op == &ops::kTile ||
         op == &ops::kBlock || op == &ops::kConcat || op == &ops::kStack ||
         op == &ops::kSplit || op == &ops::kUnstack;
}

// Earlier chains are already merged, so there is at most one step to take.
Output Unreshaped(const Rewriter& r, Output x) {
  return OnlyReshapes(r, x) ? r.node(x.node).inputs[0] : x;
}

Output Reshaped(Rewriter& r, Output x, const Dims& dims, NodeId like) {
  x = Unreshaped(r, x);
  return r.info(x).dims == dims ? x : r.Reshape(x, dims, like);
}

// The finest shape of which two shapes of one size are both reshapes, with each
// of their axes as a run of its axes: [6,4] and [2,12] have [2,3,4].
class Refinement {
 public:
  static std::optional<Refinement> Of(const Dims& a, const Dims& b) {
    if (ProductOf(a) != ProductOf(b)) return std::nullopt;
    Refinement refinement;
    Dims& cuts = refinement.cuts_ = ops::JoinDims({Cuts(a), Cuts(b)});
    std::ranges::stable_sort(cuts, {}, &Dim::nominal);
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    if (cuts[0] != 1 || cuts.back() != ProductOf(a) || cuts.size() > kMaxRank)
      return std::nullopt;
    for (int i = 1; i < cuts.size(); ++i) {
      const Dim dim = FloorQuotient(cuts[i], cuts[i - 1]);
      if (!dim.is_known() || dim * cuts[i - 1] != cuts[i]) return std::nullopt;
      refinement.dims_.push_back(dim);
    }
    if (!IsPositive(cuts.back())) return std::nullopt;
    return refinement;
  }

  const Dims& dims() const { return dims_; }

  // A permutation of one of the two shapes, as one of the finer axes.
  Shape Refine(const Dims& coarse, const Shape& perm) const {
    const Dims own = Cuts(coarse);
    const auto position = [&](int64_t axis) {
      return std::ranges::find(cuts_, own[axis]) - cuts_.begin();
    };
    Shape fine;
    for (const int64_t axis : perm) {
      for (int64_t i = position(axis); i < position(axis + 1); ++i) {
        fine.push_back(i);
      }
    }
    return fine;
  }

 private:
  // The products of the first 0, 1, ... dimensions.
  static Dims Cuts(const Dims& dims) {
    Dims cuts = {1};
    for (const Dim& dim : dims) cuts.push_back(cuts.back() * dim);
    return cuts;
  }

  Dims cuts_;
  Dims dims_;
};

// Transpose(Reshape(Transpose(x))) is one Transpose, if any. Patch embeddings,
// channel shuffles and pixel shuffles next to a convolution have this form.
void MergeAcrossReshape(Rewriter& r, NodeId id, const Transposition& outer) {
  const Output middle = Unreshaped(r, outer.source);
  const auto inner = Transposition::Of(r, middle);
  if (!inner || middle == outer.source) return;
  const Dims& before = r.info(middle).dims;
  const Dims& after = r.info(outer.source).dims;
  const auto fine = Refinement::Of(before, after);
  if (!fine) return;
  const Shape undo = fine->Refine(before, InversePermutation(inner->perm));
  const Dims dims = Permuted(fine->dims(), undo);
  const Shape perm =
      Permuted(InversePermutation(undo), fine->Refine(after, outer.perm));
  Output x = inner->source;
  if (!KeepsElementOrder(dims, perm)) {
    x = r.Add(ops::kTranspose, {Reshaped(r, x, dims, id), IntsLiteral(r, perm)},
              id);
  }
  r.Replace({id, 0}, Reshaped(r, x, r.info({id, 0}).dims, id));
}

}  // namespace

void SimplifyViews(Rewriter& r) {
  for (const NodeId id : r.order()) {
    const Output output{id, 0};
    const Node* node = r.Match(output);
    if (!node || node->inputs.empty()) continue;
    const Output x = node->inputs[0];
    if (node->op == &ops::kCast) {
      const DType dtype = r.info(x).dtype;
      if (IsPlain(dtype) && dtype == r.info(output).dtype) r.Replace(output, x);
    } else if (OnlyReshapes(r, output)) {
      const Dims& dims = r.info(output).dims;
      // Any other of these is a view already.
      if (node->op == &ops::kTranspose || r.info(x).dims == dims ||
          OnlyReshapes(r, x)) {
        r.Replace(output, Reshaped(r, x, dims, id));
      }
    } else if (const auto transposition = Transposition::Of(r, output)) {
      MergeAcrossReshape(r, id, *transposition);
    }
  }
}

}  // namespace sluice
