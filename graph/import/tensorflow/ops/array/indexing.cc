// The ops that slice, gather, scatter and search.

#include "graph/import/tensorflow/ops/array/indexing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "graph/base/limits.h"
#include "graph/core_ops.h"
#include "graph/import/tensorflow/ops/array/with_axis.h"
#include "graph/import/tensorflow/ops/math/elementwise.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

using ops::ScatterMode;

// The masks of a strided slice, with a bit for each subscript.
struct Masks {
  explicit Masks(const NodeContext& c)
      : begin(c.Int("begin_mask")),
        end(c.Int("end_mask")),
        ellipsis(c.Int("ellipsis_mask")),
        new_axis(c.Int("new_axis_mask") & ~ellipsis),
        shrink(c.Int("shrink_axis_mask") & ~ellipsis & ~new_axis) {}

  Attrs ToAttrs() const {
    return {{"begin_mask", begin},
            {"end_mask", end},
            {"ellipsis_mask", ellipsis},
            {"new_axis_mask", new_axis},
            {"shrink_mask", shrink}};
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
Output ElementOf(Builder& b, Output vector, int i) {
  if (vector.valid()) {
    const Node& producer = b.graph()[vector.node];
    if (producer.op == &ops::kStack && b.info(vector).rank() == 1 &&
        i < producer.inputs.size()) {
      return producer.inputs[i];
    }
  }
  return b.Add(ops::kGather, {vector, b.Int(i)});
}

// Whether some single index varies, as in x[:, i], and the rest is in order.
bool HasVaryingIndex(const NodeContext& c, const Masks& masks) {
  const Tensor* strides = c.value(3);
  if (c.value(1) || !strides || strides->size() > 2 * kMaxRank) return false;
  const uint64_t given = (uint64_t{1} << strides->size()) - 1;
  for (int i = 0; i < strides->size(); ++i) {
    if ((masks.shrink >> i & 1) != 0 && IntAt(*strides, i) <= 0) return false;
  }
  return (masks.shrink & given) != 0 &&
         std::popcount(masks.ellipsis & given) <= 1 &&
         c.info(1).dims == strides->shape() &&
         c.info(2).dims == strides->shape();
}

// Single indices that vary become Gathers, which take a few nanoseconds and
// leave a slice whose shape is known beforehand.
absl::Status LowerStridedSlice(NodeContext& c) {
  Masks masks(c);
  if (!HasVaryingIndex(c, masks)) {
    return c.Emit(ops::kStridedSlice, c.inputs(), masks.ToAttrs());
  }
  c.IgnoreInputs(2);  // a single index has no end
  Builder& b = c.builder();
  const Tensor strides = *c.value(3);
  const int length = static_cast<int>(strides.size());
  const Masks given = masks;
  const uint64_t takes_axis =
      ~given.ellipsis & ~given.new_axis & ((uint64_t{1} << length) - 1);
  Output x = c.input(0);
  std::array<Outputs, 2> bounds;
  Shape steps;
  int axis = 0;
  bool whole = true;
  for (int i = 0; i < length; ++i) {
    const uint64_t bit = uint64_t{1} << i;
    if (given.shrink & bit) {
      const bool from_end = given.ellipsis & (bit - 1);
      x = c.Add(ops::kGather, {x, ElementOf(b, c.input(1), i)},
                {{"axis", from_end ? -std::popcount(takes_axis >> i) : axis},
                 {"negative", true}});
      masks.Remove(static_cast<int>(steps.size()));
      continue;
    }
    axis += (takes_axis & bit) != 0;
    for (const int side : {0, 1}) {
      bounds[side].push_back(ElementOf(b, c.input(1 + side), i));
    }
    steps.push_back(IntAt(strides, i));
    whole &=
        (given.ellipsis & bit) ||
        ((takes_axis & given.begin & given.end & bit) && steps.back() == 1);
  }
  if (steps.empty() ||
      (whole && c.info(0).rank() >= std::popcount(takes_axis))) {
    return c.SetOutput(x);
  }
  return c.Emit(ops::kStridedSlice,
                {x, c.Add(ops::kStack, bounds[0]),
                 c.Add(ops::kStack, bounds[1]), b.Ints(steps)},
                masks.ToAttrs());
}

absl::Status LowerStridedUpdate(NodeContext& c) {
  return c.Emit(ops::kStridedUpdate, c.inputs(), Masks(c).ToAttrs());
}

absl::Status LowerGatherV2(NodeContext& c) {
  return EmitWithAxis(c, ops::kGather, {c.input(0), c.input(1)}, c.input(2),
                      {{"batch_dims", c.Int("batch_dims")}});
}

absl::Status LowerGatherNd(NodeContext& c) {
  RefuseIgnoredIndices(c);
  return c.Emit(ops::kGatherNd, c.inputs());
}

absl::Status LowerScatterNd(NodeContext& c) {
  RefuseIgnoredIndices(c);
  const DType dtype = c.Type("T", c.dtype(1));
  ASSIGN_OR_RETURN(const Tensor zero, Tensor::Zeros(dtype, {}));
  const Output zeros =
      c.Add(ops::kFill, {c.input(2), c.builder().Literal(zero)});
  return c.Emit(ops::kScatterNd, {zeros, c.input(0), c.input(1)},
                {{"mode", ScatterMode::kAdd}});
}

Lowering Scattering(ScatterMode mode) {
  return [mode](NodeContext& c) {
    RefuseIgnoredIndices(c);
    return c.Emit(ops::kScatterNd,
                  {c.input(0), c.input(1), ScatterUpdates(c, mode, c.input(2))},
                  {{"mode", mode}});
  };
}

absl::Status LowerPartition(NodeContext& c) {
  return c.Emit(ops::kPartition, c.inputs(),
                {{"num_outputs", c.Int("num_partitions")}});
}

Attrs OutIndex(const NodeContext& c) {
  return {{"dtype", c.Type("out_idx", DType::kInt32)}};
}

Lowering FindingUnique(int num_outputs) {
  return [num_outputs](NodeContext& c) {
    if (c.num_inputs() > 1 && c.builder().info(c.input(1)).size() != 0) {
      RETURN_IF_ERROR(
          EmitWithAxis(c, ops::kUnique, {c.input(0)}, c.input(1), OutIndex(c)));
    } else {
      RETURN_IF_ERROR(c.Emit(ops::kUnique, {c.input(0)}, OutIndex(c)));
    }
    Outputs outputs = c.outputs();
    outputs.resize(num_outputs);
    return c.SetOutputs(outputs);
  };
}

absl::Status LowerListDiff(NodeContext& c) {
  return c.Emit(ops::kSetDifference, c.inputs(), OutIndex(c));
}

absl::Status LowerUnravelIndex(NodeContext& c) {
  Builder& b = c.builder();
  // The sizes lie along a new first axis, against which the indices broadcast.
  const Output ones =
      c.Add(ops::kFill,
            {c.Add(ops::kShape, {c.Add(ops::kShape, {c.input(0)})}), b.Int(1)});
  const Output sizes = c.Add(
      ops::kReshape, {c.input(1), c.Add(ops::kConcat, {b.Ints({-1}), ones})});
  const Output strides = c.Add(ops::kCumProd, {sizes, b.Int(0)},
                               {{"exclusive", true}, {"reverse", true}});
  const Output size = c.Add(ops::kReduceProd, {c.input(1)});
  c.Add(ops::kAssert, {c.Add(ops::kLess, {c.input(0), size})},
        {{"message", "an index is out of range"}});
  return c.Emit(ops::kFloorMod,
                {c.Add(ops::kFloorDiv, {c.input(0), strides}), sizes});
}

}  // namespace

void RefuseIgnoredIndices(const NodeContext& c) {
  c.Choice("bad_indices_policy", {"", "DEFAULT", "ERROR"});
}

Output ScatterUpdates(const NodeContext& c, ScatterMode mode, Output updates) {
  if (mode == ScatterMode::kMin) return NanAs(c, updates, HUGE_VAL);
  return mode == ScatterMode::kMax ? NanAs(c, updates, -HUGE_VAL) : updates;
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
