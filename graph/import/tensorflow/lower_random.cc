// The random ops. Those with state have TensorFlow's distributions, but not its
// sequences of numbers.

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array.h"
#include "graph/ops/reduce.h"

namespace sluice::tensorflow {
namespace {

Attr StreamOf(const NodeContext& c) {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  return ops::RandomStream(c.Int("seed") * kOddMultiplier + c.Int("seed2"));
}

Lowering Drawing(const Op& op, const char* dtype_attr, Attrs attrs = {}) {
  return [&op, dtype_attr, attrs](NodeContext& c) {
    Attrs all = attrs;
    all.Set(StreamOf(c));
    all.Set({"dtype", c.Type(dtype_attr, DType::kInt64)});
    return c.Emit(op, c.inputs(), all);
  };
}

// Sorts the rows by random keys.
absl::Status LowerShuffle(NodeContext& c) {
  if (c.info(0).rank() == 0) return c.SetOutput(c.input(0));
  const Output rows = c.Add(ops::kShape, c.inputs(), {{"end", 1}});
  const Output keys = c.Add(ops::kRandomUniform, {rows},
                            {StreamOf(c), {"dtype", DType::kFloat64}});
  return c.Emit(ops::kGather,
                {c.input(0), c.Add(ops::kTopK, {keys, rows}).WithPort(1)});
}

}  // namespace

void AddRandomLowerings(LoweringTable& table) {
  table.Add("RandomUniform", Drawing(ops::kRandomUniform, "dtype"));
  table.Add("RandomUniformInt", Drawing(ops::kRandomUniform, "Tout"));
  table.Add("RandomStandardNormal", Drawing(ops::kRandomNormal, "dtype"));
  table.Add("TruncatedNormal",
            Drawing(ops::kRandomNormal, "dtype", {{"truncated", true}}));
  table.Add("Multinomial", Drawing(ops::kRandomCategorical, "output_dtype"));
  table.Add("RandomShuffle", LowerShuffle);
}

}  // namespace sluice::tensorflow
