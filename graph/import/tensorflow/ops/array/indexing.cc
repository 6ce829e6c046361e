// The ops that slice, gather, scatter and search.

#include "graph/import/tensorflow/ops/array/indexing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "graph/base/limits.h"
#include "graph/import/expressions.h"
#include "graph/import/tensorflow/ops/array/with_axis.h"
#include "graph/ops/array/array.h"
#include "graph/ops/control/assertion.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

using ops::ScatterMode;

// The masks of a strided slice, with a bit for each subscript.
struct Masks {
  explicit Masks(const ops::StridedSliceAttrs& given)
      : begin(given.begin_mask),
        end(given.end_mask),
        ellipsis(given.ellipsis_mask),
        new_axis(given.new_axis_mask & ~ellipsis),
        shrink(given.shrink_mask & ~ellipsis & ~new_axis) {}

  ops::StridedSliceAttrs ToAttrs() const {
    return {.begin_mask = static_cast<int64_t>(begin),
            .end_mask = static_cast<int64_t>(end),
            .ellipsis_mask = static_cast<int64_t>(ellipsis),
            .new_axis_mask = static_cast<int64_t>(new_axis),
            .shrink_mask = static_cast<int64_t>(shrink)};
  }

  void Remove(int position) {
    const uint64_t lower = (uint64_t{1} << position) - 1;
    for (uint64_t* mask : {&begin, &end, &ellipsis, &new_axis, &shrink}) {
      *mask = (*mask & lower) | (*mask >> 1 & ~lower);
    }
  }

  uint64_t begin;
  uint64_t end;
  uint64_t ellipsis;
  uint64_t new_axis;
  uint64_t shrink;
};

// Element i of a vector. Python packs subscripts, which this undoes, so that
// the constant ones among them are seen to be constant.
Value ElementOf(Value vector, int i) {
  LoweringContext& n = vector.node();
  if (vector.rank() == 1) {
    const Output output = vector;
    const Node& producer = n.builder().graph()[output.node];
    if (producer.op == &ops::kStack && i < producer.inputs.size()) {
      return n.Wrap(producer.inputs[i]);
    }
  }
  return Gather(vector, n.IntLiteral(i));
}

// Whether some single index varies, as in x[:, i], and the rest is in order.
bool HasVaryingIndex(NodeContext& n, const Masks& masks) {
  const bool is_constant = n.input(1).constant() != nullptr;
  const Tensor* strides = n.input(3).constant();
  if (is_constant || !strides || strides->size() > 2 * kMaxRank) {
    return false;
  }
  const uint64_t given = (uint64_t{1} << strides->size()) - 1;
  for (int i = 0; i < strides->size(); ++i) {
    if ((masks.shrink >> i & 1) != 0 && IntAt(*strides, i) <= 0) return false;
  }
  return (masks.shrink & given) != 0 &&
         std::popcount(masks.ellipsis & given) <= 1 &&
         n.info(1).shape() == strides->shape() &&
         n.info(2).shape() == strides->shape();
}

// Single indices that vary become Gathers, which take a few nanoseconds and
// leave a slice whose shape is known beforehand.
absl::Status LowerStridedSlice(NodeContext& n) {
  Masks masks(SliceMasks(n));
  if (!HasVaryingIndex(n, masks)) {
    return n.Yield(n.Add(ops::kStridedSlice(masks.ToAttrs()), n.inputs()));
  }
  n.IgnoreInput(2);  // a single index has no end
  const Tensor strides = *n.input(3).constant();
  const int length = static_cast<int>(strides.size());
  const Masks given = masks;
  const uint64_t takes_axis =
      ~given.ellipsis & ~given.new_axis & ((uint64_t{1} << length) - 1);
  Value x = n.input(0);
  std::array<Outputs, 2> bounds;
  Shape steps;
  int axis = 0;
  bool whole = true;
  for (int i = 0; i < length; ++i) {
    const uint64_t bit = uint64_t{1} << i;
    if (given.shrink & bit) {
      const bool from_end = given.ellipsis & (bit - 1);
      x = Binary(ops::kGather(
                     {.axis = from_end ? -std::popcount(takes_axis >> i) : axis,
                      .negative = true}),
                 x, ElementOf(n.input(1), i));
      masks.Remove(static_cast<int>(steps.size()));
      continue;
    }
    axis += (takes_axis & bit) != 0;
    for (const int side : {0, 1}) {
      bounds[side].push_back(ElementOf(n.input(1 + side), i));
    }
    steps.push_back(IntAt(strides, i));
    whole &=
        (given.ellipsis & bit) ||
        ((takes_axis & given.begin & given.end & bit) && steps.back() == 1);
  }
  if (steps.empty() ||
      (whole && n.info(0).rank() >= std::popcount(takes_axis))) {
    return n.Yield(x);
  }
  return n.Yield(n.Add(ops::kStridedSlice(masks.ToAttrs()),
                       {x, n.Add(ops::kStack, bounds[0]),
                        n.Add(ops::kStack, bounds[1]), n.IntsLiteral(steps)}));
}

absl::Status LowerStridedUpdate(NodeContext& n) {
  return n.Yield(
      n.Add(ops::kStridedUpdate(Masks(SliceMasks(n)).ToAttrs()), n.inputs()));
}

absl::Status LowerGatherV2(NodeContext& n) {
  const int64_t batch_dims = n.Int("batch_dims", 0);
  return YieldWithAxis(
      n, n.input(2), {n.input(0), n.input(1)}, [&](int64_t axis) {
        return ops::kGather({.axis = axis, .batch_dims = batch_dims});
      });
}

absl::Status LowerGatherNd(NodeContext& n) {
  RefuseIgnoredIndices(n);
  return n.Yield(n.Add(ops::kGatherNd, n.inputs()));
}

absl::Status LowerScatterNd(NodeContext& n) {
  RefuseIgnoredIndices(n);
  const DType dtype = n.Type("T", n.dtype(1));
  ASSIGN_OR_RETURN(const Tensor zero, Tensor::Zeros(dtype, {}));
  const Value zeros = Fill(n.input(2), n.Literal(zero));
  return n.Yield(n.Add(ops::kScatterNd({.mode = ScatterMode::kAdd}),
                       {zeros, n.input(0), n.input(1)}));
}

Lowering Scattering(ScatterMode mode) {
  return [mode](NodeContext& n) {
    RefuseIgnoredIndices(n);
    return n.Yield(
        n.Add(ops::kScatterNd({.mode = mode}),
              {n.input(0), n.input(1), ScatterUpdates(mode, n.input(2))}));
  };
}

absl::Status LowerPartition(NodeContext& n) {
  return n.YieldAll(n.Add(
      ops::kPartition({.num_outputs = n.Int("num_partitions")}), n.inputs()));
}

DType OutIndex(NodeContext& n) { return n.Type("out_idx", DType::kInt32); }

Lowering FindingUnique(int num_outputs) {
  return [num_outputs](NodeContext& n) {
    const auto along = [dtype = OutIndex(n)](std::optional<int64_t> axis) {
      return ops::kUnique({.axis = axis, .dtype = dtype});
    };
    RETURN_IF_ERROR(n.has_input(1) && n.input(1).info().size() != 0
                        ? YieldWithAxis(n, n.input(1), {n.input(0)}, along)
                        : n.YieldAll(Unary(along(std::nullopt), n.input(0))));
    Outputs outputs = n.outputs();
    outputs.resize(num_outputs);
    return n.Yield(outputs);
  };
}

absl::Status LowerListDiff(NodeContext& n) {
  return n.YieldAll(
      n.Add(ops::kSetDifference({.dtype = OutIndex(n)}), n.inputs()));
}

absl::Status LowerUnravelIndex(NodeContext& n) {
  // The sizes lie along a new first axis, against which the indices broadcast.
  const Value ones = Fill(ShapeOf(ShapeOf(n.input(0))), n.IntLiteral(1));
  const Value sizes = Reshape(n.input(1), Concat({n.IntsLiteral({-1}), ones}));
  const Value strides =
      Binary(ops::kCumProd({.exclusive = true, .reverse = true}), sizes,
             n.IntLiteral(0));
  const Value size = Unary(ops::kReduceProd, n.input(1));
  n.Add(ops::kAssert({.message = "an index is out of range"}),
        {Binary(ops::kLess, n.input(0), size)});
  return n.Yield(Binary(ops::kFloorMod,
                        Binary(ops::kFloorDiv, n.input(0), strides), sizes));
}

}  // namespace

void RefuseIgnoredIndices(NodeContext& n) {
  n.Choice("bad_indices_policy", {"DEFAULT", "ERROR"});
}

ops::StridedSliceAttrs SliceMasks(NodeContext& n) {
  return {.begin_mask = n.Int("begin_mask", 0),
          .end_mask = n.Int("end_mask", 0),
          .ellipsis_mask = n.Int("ellipsis_mask", 0),
          .new_axis_mask = n.Int("new_axis_mask", 0),
          .shrink_mask = n.Int("shrink_axis_mask", 0)};
}

Value NanAs(Value x, double value) {
  if (!IsFloat(x.dtype())) return x;
  return Select(Unary(ops::kIsNan, x), x.Like(value), x);
}

Value ScatterUpdates(ScatterMode mode, Value updates) {
  if (mode == ScatterMode::kMin) return NanAs(updates, HUGE_VAL);
  return mode == ScatterMode::kMax ? NanAs(updates, -HUGE_VAL) : updates;
}

void AddIndexingLowerings(LoweringTable& table) {
  table.Add("Slice", Direct(ops::kBlock));
  table.Add("StridedSlice", LowerStridedSlice);
  table.Add("TensorStridedSliceUpdate", LowerStridedUpdate);

  // TensorFlow too checks the indices whatever the attribute says.
  table.Add("Gather", Ignoring("validate_indices", Direct(ops::kGather)));
  table.Add("GatherV2", LowerGatherV2);
  table.Add("GatherNd", LowerGatherNd);
  table.Add("ScatterNd", LowerScatterNd);
  table.Add("TensorScatterUpdate", Scattering(ScatterMode::kAssign));
  table.Add("TensorScatterAdd", Scattering(ScatterMode::kAdd));
  table.Add("TensorScatterSub", Scattering(ScatterMode::kSubtract));
  table.Add("TensorScatterMin", Scattering(ScatterMode::kMin));
  table.Add("TensorScatterMax", Scattering(ScatterMode::kMax));
  table.Add("DynamicPartition", LowerPartition);
  table.Add("DynamicStitch", Direct(ops::kStitch));
  table.Add("ParallelDynamicStitch", Direct(ops::kStitch));

  table.Add("Where", Direct(ops::kNonZero));
  table.Add("Unique", FindingUnique(2), "y idx");
  table.Add("UniqueV2", FindingUnique(2), "y idx");
  table.Add("UniqueWithCounts", FindingUnique(3), "y idx count");
  table.Add("UniqueWithCountsV2", FindingUnique(3), "y idx count");
  table.Add("ListDiff", LowerListDiff, "out idx");
  table.Add("UnravelIndex", LowerUnravelIndex);
}

}  // namespace sluice::tensorflow
