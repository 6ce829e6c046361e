// The layout pass. A channels-first model reaches us with each convolution
// between two Transposes. Most other ops work in any layout, so
//
//   op(Transpose(x))  becomes  Transpose(op'(x))
//
// and the Transpose sinks until it meets its inverse, or the end of the model.
// One walk backwards finds the nodes that lead to a Transpose, and one forwards
// does the sinking.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/ops/array/array.h"
#include "graph/ops/image/image.h"
#include "graph/ops/math/normalize.h"
#include "graph/ops/math/reduce.h"
#include "graph/passes/rewrites/transposition.h"

namespace sluice {
namespace {

// How an op is told about axes.
enum class Kind {
  kFixed,  // it needs its layout, or is not worth moving
  kElementwise,
  kShape,
  kReduction,  // input 1 lists the axes
  kConcat,
  kSplit,
  kSoftmax,
  kSlice,
  kPad,
  kResize,
  kDepth,
};

bool IsAnyOf(const Op& op, std::initializer_list<const Op*> all) {
  return std::ranges::find(all, &op) != all.end();
}

// Those whose result does not depend on the order of the elements.
bool IsOrderFree(const Op& op) {
  return IsAnyOf(op, {&ops::kReduceMax, &ops::kReduceMin, &ops::kReduceAll,
                      &ops::kReduceAny});
}

bool KeepsDims(const Node& reduction) {
  return IsAnyOf(*reduction.op, {&ops::kArgMax, &ops::kArgMin})
             ? reduction.attrs.As<ops::ArgMaxAttrs>().keep_dims
             : reduction.attrs.As<ops::ReduceAttrs>().keep_dims;
}

Kind KindOf(const Op& op) {
  if (op.is(Op::kElementwise)) return Kind::kElementwise;
  if (IsOrderFree(op) ||
      IsAnyOf(op, {&ops::kReduceSum, &ops::kReduceMean, &ops::kReduceProd,
                   &ops::kArgMax, &ops::kArgMin})) {
    return Kind::kReduction;
  }
  if (IsAnyOf(op, {&ops::kSoftmax, &ops::kLogSoftmax})) return Kind::kSoftmax;
  if (IsAnyOf(op, {&ops::kDepthToSpace, &ops::kSpaceToDepth}))
    return Kind::kDepth;
  if (&op == &ops::kShape) return Kind::kShape;
  if (&op == &ops::kConcat) return Kind::kConcat;
  if (&op == &ops::kSplit) return Kind::kSplit;
  if (&op == &ops::kSlice) return Kind::kSlice;
  if (&op == &ops::kPad) return Kind::kPad;
  return &op == &ops::kResize ? Kind::kResize : Kind::kFixed;
}

// The inputs that are laid out like the result.
absl::Span<const Output> Operands(const Node& node, Kind kind) {
  const bool all = kind == Kind::kElementwise || kind == Kind::kConcat;
  return absl::MakeConstSpan(node.inputs)
      .subspan(0, all ? node.inputs.size() : 1);
}

// A node in the layout of a Transpose's source, apart from its operands.
struct Moved {
  Edges inputs;
  Attrs attrs;
  Shape perm;  // which restores its results
};

class Sinker {
 public:
  explicit Sinker(Rewriter& r) : r_(r) {}

  void Run() {
    std::for_each(r_.order().rbegin(), r_.order().rend(),
                  [&](NodeId id) { PassWishUp(id); });
    if (wishes_.empty()) return;
    for (const NodeId id : r_.order()) {
      // A node that nothing reads is there only because it may fail.
      if (!r_.Match({id, 0}) || r_.CountUses(id) == 0) continue;
      if (const auto own = Transposition::Of(r_, {id, 0})) {
        Merge(id, *own);
      } else {
        Sink(id);
      }
    }
  }

 private:
  int Rank(Output output) const { return r_.info(output).rank(); }

  void PassWishUp(NodeId id) {
    if (const auto own = Transposition::Of(r_, {id, 0})) {
      wishes_.try_emplace(own->source.node, own->perm);
      return;
    }
    const auto found = wishes_.find(id);
    if (found == wishes_.end() || !r_.Match({id, 0})) return;
    const Shape wish = found->second;
    const Kind kind = KindOf(*r_.node(id).op);
    if (kind == Kind::kFixed || kind == Kind::kShape) return;
    for (const Output operand : Operands(r_.node(id), kind)) {
      if (Rank(operand) == wish.size()) wishes_.try_emplace(operand.node, wish);
    }
  }

  // x transposed, by as few nodes as possible.
  Output Transposed(Output x, Shape perm, NodeId like) {
    if (const auto inner = Transposition::Of(r_, x)) {
      x = inner->source;
      perm = Permuted(inner->perm, perm);
    }
    if (std::ranges::is_sorted(perm)) return x;
    Output& known = transposes_[{x, perm}];
    if (!known.valid() || !r_.Match(known)) {
      known = r_.Add(ops::kTranspose, {x, IntsLiteral(r_, perm)}, like);
    }
    return known;
  }

  void Merge(NodeId id, const Transposition& own) {
    Output& known = transposes_[{own.source, own.perm}];
    if (!known.valid() || !r_.Match(known)) known = {id, 0};
    r_.Replace({id, 0}, Transposed(own.source, own.perm, id));
  }

  void Sink(NodeId id) {
    const Node& node = r_.node(id);
    const Kind kind = KindOf(*node.op);
    // Replacing each output walks the uses of them all.
    constexpr int kMaxParts = 64;
    if (kind == Kind::kFixed || Rank({id, 0}) < 0 ||
        node.outputs.size() > kMaxParts) {
      return;
    }
    const absl::Span<const Output> operands = Operands(node, kind);
    const Output leader = Leader(operands, kind == Kind::kConcat);
    if (!leader.valid()) return;
    const Transposition given = *Transposition::Of(r_, leader);
    if (kind == Kind::kShape) return ReadShapeThrough(id, given);
    if (!Pays(id, kind, leader, given.perm)) return;
    std::optional<Moved> moved = Move(node, kind, given.perm);
    if (!moved) return;

    const Shape inverse = InversePermutation(given.perm);
    for (int i = 0; i < operands.size(); ++i) {
      moved->inputs[i] = Relaid(operands[i], inverse, id);
    }
    const Output result = r_.Add({*node.op, std::move(moved->attrs)},
                                 std::move(moved->inputs), id);
    Edges restored;
    for (int port = 0; port < node.outputs.size(); ++port) {
      restored.push_back(Transposed(result.WithPort(port), moved->perm, id));
    }
    for (int port = 0; port < restored.size(); ++port) {
      r_.Replace({id, port}, restored[port]);
    }
  }

  // The operand whose layout the node would take: a transposed one of full
  // rank, and of those the one that is broadcast least.
  Output Leader(absl::Span<const Output> operands, bool same_ranks) const {
    const auto [lowest, highest] =
        std::ranges::minmax(operands, {}, [&](Output x) { return Rank(x); });
    if (Rank(lowest) < (same_ranks ? Rank(highest) : 0)) return {};
    const auto units = [&](Output x) {
      return std::ranges::count(r_.info(x).dims, Dim(1));
    };
    Output leader;
    for (const Output x : operands) {
      if (Rank(x) == Rank(highest) && Transposition::Of(r_, x) &&
          (!leader.valid() || units(x) < units(leader))) {
        leader = x;
      }
    }
    return leader;
  }

  // Sinking pays if the inverse waits below. Otherwise it must cost nothing: it
  // then lets the node fuse with its producer, or leaves less to transpose.
  bool Pays(NodeId id, Kind kind, Output leader, const Shape& perm) {
    const Shape inverse = InversePermutation(perm);
    const auto wish = wishes_.find(id);
    if (wish != wishes_.end() && wish->second == inverse) return true;
    if (!LeavesNoReader(leader, perm)) return false;
    if (kind != Kind::kElementwise) return true;
    return r_.info({id, 0}).shape() == r_.info(leader).shape() &&
           std::ranges::all_of(r_.node(id).inputs, [&](Output x) {
             return IsFreeToRelay(x, inverse);
           });
  }

  bool IsFreeToRelay(Output x, const Shape& perm) const {
    if (r_.info(x).is_constant()) return true;
    if (const auto inner = Transposition::Of(r_, x)) {
      if (inner->perm == InversePermutation(perm)) return true;
    }
    Dims dims = r_.info(x).dims;
    dims.insert(dims.begin(), perm.size() - dims.size(), 1);
    return KeepsElementOrder(dims, perm);
  }

  // Whether all readers of a Transpose are as well off in its source's layout.
  bool LeavesNoReader(Output transpose, const Shape& perm) {
    const auto [verdict, fresh] = verdicts_.try_emplace(transpose.node, false);
    if (!fresh) return verdict->second;
    const std::vector<Rewriter::Use> uses = r_.Uses(transpose);
    return verdict->second = uses.size() == r_.CountUses(transpose.node) &&
                             std::ranges::all_of(uses, [&](Rewriter::Use use) {
                               return r_.Match({use.node, 0}) &&
                                      IsAsWellOff(r_.node(use.node), perm);
                             });
  }

  bool IsAsWellOff(const Node& node, const Shape& perm) const {
    const int64_t last = std::ssize(perm) - 1;
    switch (KindOf(*node.op)) {
      case Kind::kElementwise:
      case Kind::kShape:
        return true;
      case Kind::kSoftmax:
        return MovedAxis(node.attrs.As<ops::SoftmaxAttrs>().axis, perm) == last;
      case Kind::kReduction: {
        // Along the last axis alone, it may be part of a layer normalisation.
        const std::optional<Shape> axes = AxesIn(node, 1, perm.size());
        return axes && (*axes != Shape{last} || perm[last] == last);
      }
      default:
        return false;
    }
  }

  // An operand, broadcast to the full rank and transposed.
  Output Relaid(Output x, const Shape& perm, NodeId like) {
    const int missing = static_cast<int>(perm.size()) - Rank(x);
    if (missing > 0 && r_.info(x).size() == 1) return x;
    if (missing > 0) {
      x = r_.Add(ops::kExpandDims, {x, IntsLiteral(r_, ops::AllAxes(missing))},
                 like);
    }
    return Transposed(x, perm, like);
  }

  void ReadShapeThrough(NodeId id, const Transposition& given) {
    const auto& attrs = r_.node(id).attrs.As<ops::ShapeAttrs>();
    const Output axes =
        r_.Add(ops::kSlice,
               {IntsLiteral(r_, given.perm), IntsLiteral(r_, {attrs.start}),
                IntsLiteral(r_, {attrs.end.value_or(std::ssize(given.perm))})},
               id);
    const Output all = r_.Add(ops::kShape({.dtype = r_.info({id, 0}).dtype}),
                              {given.source}, id);
    r_.Replace({id, 0}, r_.Add(ops::kGather, {all, axes}, id));
  }

  // -1 if there is no such axis.
  static int64_t MovedAxis(int64_t axis, const Shape& perm) {
    const absl::StatusOr<int> index =
        NormalizeAxis(axis, static_cast<int>(perm.size()));
    return index.ok() ? perm[*index] : -1;
  }

  // The axes in input i, or all if there is no such input. Nothing unless they
  // are constant and distinct.
  std::optional<Shape> AxesIn(const Node& node, int i, size_t rank) const {
    if (i >= node.inputs.size()) return ops::AllAxes(static_cast<int>(rank));
    const Tensor* given = r_.value(node.inputs[i]);
    if (!given) return std::nullopt;
    const absl::StatusOr<Shape> axes =
        ops::DistinctAxes(*given, static_cast<int>(rank));
    return axes.ok() ? std::optional(*axes) : std::nullopt;
  }

  std::optional<Moved> Move(const Node& node, Kind kind, const Shape& perm) {
    Moved moved{node.inputs, node.attrs, perm};
    const auto move = [&](int64_t& axis) { axis = MovedAxis(axis, perm); };
    bool possible = true;
    switch (kind) {
      case Kind::kConcat:
        move(moved.attrs.Edit<ops::ConcatAttrs>().axis);
        break;
      case Kind::kSplit:
        move(moved.attrs.Edit<ops::SplitAttrs>().axis);
        break;
      case Kind::kSoftmax:
        move(moved.attrs.Edit<ops::SoftmaxAttrs>().axis);
        possible = !node.attrs.As<ops::SoftmaxAttrs>().to_end;
        break;
      case Kind::kReduction:
        possible = MoveReduction(node, moved);
        break;
      case Kind::kSlice:
        possible = MoveSlice(node, moved);
        break;
      case Kind::kPad:
        possible = MovePad(node, moved);
        break;
      case Kind::kResize: {
        Shape& axes = moved.attrs.Edit<ops::ResizeAttrs>().axes;
        std::ranges::for_each(axes, move);
        if (axes.empty()) axes = perm;
        break;
      }
      case Kind::kDepth:
        possible =
            std::exchange(
                moved.attrs.Edit<ops::DepthToSpaceAttrs>().channels_first,
                false) &&
            perm == Shape{0, 3, 1, 2};
        break;
      default:
        break;
    }
    return possible ? std::optional(std::move(moved)) : std::nullopt;
  }

  bool MoveReduction(const Node& node, Moved& moved) {
    std::optional<Shape> axes = AxesIn(node, 1, moved.perm.size());
    if (!axes || axes->empty()) return false;
    std::ranges::sort(*axes);
    const Shape reduced = Permuted(moved.perm, *axes);
    if (!IsOrderFree(*node.op) && !std::ranges::is_sorted(reduced))
      return false;
    if (node.inputs.size() > 1) moved.inputs[1] = IntsLiteral(r_, reduced);
    if (KeepsDims(node)) return true;
    for (const int64_t axis : std::exchange(moved.perm, {})) {
      if (std::ranges::count(reduced, axis) > 0) continue;
      moved.perm.push_back(
          axis - std::ranges::count_if(
                     reduced, [&](int64_t gone) { return gone < axis; }));
    }
    return true;
  }

  bool MoveSlice(const Node& node, Moved& moved) {
    const int64_t count = r_.info(node.inputs[1]).size();
    std::optional<Shape> axes = AxesIn(node, 3, moved.perm.size());
    if (!axes || count < 0 || count > moved.perm.size()) return false;
    if (node.inputs.size() == 3 || axes->empty()) {
      axes = ops::AllAxes(static_cast<int>(count));
    }
    if (node.inputs.size() == 3) moved.inputs.emplace_back();
    moved.inputs[3] = IntsLiteral(r_, Permuted(moved.perm, *axes));
    return true;
  }

  bool MovePad(const Node& node, Moved& moved) {
    if (node.inputs.size() > 3) {
      const std::optional<Shape> axes = AxesIn(node, 3, moved.perm.size());
      if (axes) moved.inputs[3] = IntsLiteral(r_, Permuted(moved.perm, *axes));
      return axes.has_value();
    }
    if (r_.info(node.inputs[1]).dim(0) != moved.perm.size()) return false;
    moved.inputs[1] = r_.Add(
        ops::kGather,
        {node.inputs[1], IntsLiteral(r_, InversePermutation(moved.perm))},
        node.inputs[1].node);
    return true;
  }

  Rewriter& r_;
  // For a node: a Transpose that its result reaches through movable nodes.
  absl::flat_hash_map<NodeId, Shape> wishes_;
  absl::flat_hash_map<std::pair<Output, Shape>, Output> transposes_;
  absl::flat_hash_map<NodeId, bool> verdicts_;  // of LeavesNoReader
};

}  // namespace

void SinkTransposes(Rewriter& r) { Sinker(r).Run(); }

}  // namespace sluice
