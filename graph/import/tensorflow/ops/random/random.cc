// The random ops. Those with state have TensorFlow's distributions, but not its
// sequences of numbers; the stateless ones have both.

#include "graph/core_ops.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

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
  const Attr stream = StreamOf(c);
  if (c.info(0).rank() == 0) return c.SetOutput(c.input(0));
  const Output rows = c.Add(ops::kShape, c.inputs(), {{"end", 1}});
  const Output keys =
      c.Add(ops::kRandomUniform, {rows}, {stream, {"dtype", DType::kFloat64}});
  return c.Emit(ops::kGather,
                {c.input(0), c.Add(ops::kTopK, {keys, rows}).WithPort(1)});
}

// TensorFlow's numbers for its generators.
constexpr int32_t kPhilox = 1;
constexpr int32_t kAnyAlgorithm = 3;

absl::Status LowerGetKeyCounter(NodeContext& c) {
  const Output state = c.Add(ops::kScrambleSeed, c.inputs());
  const Output key = c.Add(ops::kSplit, {state, c.builder().Ints({1, 2})},
                           {{"axis", 0}, {"num_outputs", 2}});
  Outputs outputs = {key, key.WithPort(1)};
  if (c.op().ends_with("Alg")) {
    outputs.push_back(c.builder().Scalar(DType::kInt32, kPhilox));
  }
  return c.SetOutputs(outputs);
}

absl::Status LowerGetAlgorithm(NodeContext& c) {
  return c.SetOutput(c.builder().Scalar(DType::kInt32, kPhilox));
}

absl::Status ExpectPhilox(const NodeContext& c, Output algorithm) {
  constexpr char kOther[] = "a generator other than Philox";
  Builder& b = c.builder();
  if (const Tensor* known = b.value(algorithm)) {
    const int64_t number = known->size() == 1 ? IntAt(*known, 0) : 0;
    return number == kPhilox || number == kAnyAlgorithm ? absl::OkStatus()
                                                        : Unsupported(kOther);
  }
  const auto is = [&](int32_t number) {
    return c.Add(ops::kEqual, {algorithm, b.Scalar(DType::kInt32, number)});
  };
  c.Add(ops::kAssert,
        {c.Add(ops::kLogicalOr, {is(kPhilox), is(kAnyAlgorithm)})},
        {{"message", absl::StrCat(kOther, " is unsupported")}});
  return absl::OkStatus();
}

// Input `at` is a seed or, from the second version on, the first of a key, a
// counter and an algorithm.
Lowering Seeded(const Op& op, int at, const char* dtype_attr, DType fallback) {
  return [=, &op](NodeContext& c) {
    const bool keyed = c.op().ends_with("V2");
    ASSIGN_OR_RETURN(const Outputs seed, c.InputRange(at, keyed ? 3 : 1));
    if (keyed) RETURN_IF_ERROR(ExpectPhilox(c, seed[2]));
    Outputs inputs = c.inputs();
    inputs.erase(inputs.begin() + at, inputs.begin() + at + std::ssize(seed));
    inputs.push_back(
        keyed ? c.Add(ops::kConcat, {seed[0], seed[1]}, {{"axis", 0}})
              : c.Add(ops::kScrambleSeed, seed));
    return c.Emit(op, inputs, {{"dtype", c.Type(dtype_attr, fallback)}});
  };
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

  table.Add("StatelessRandomGetKeyCounter", LowerGetKeyCounter, "key counter");
  table.Add("StatelessRandomGetKeyCounterAlg", LowerGetKeyCounter,
            "key counter alg");
  table.Add("StatelessRandomGetAlg", LowerGetAlgorithm);
  for (const std::string version : {"", "V2"}) {
    const Lowering uniform =
        Seeded(ops::kSeededUniform, 1, "dtype", DType::kFloat32);
    table.Add("StatelessRandomUniform" + version, uniform);
    table.Add("StatelessRandomUniformInt" + version, uniform);
    table.Add("StatelessRandomNormal" + version,
              Seeded(ops::kSeededNormal, 1, "dtype", DType::kFloat32));
  }
  table.Add("StatelessMultinomial",
            Seeded(ops::kSeededCategorical, 2, "output_dtype", DType::kInt64));
}

}  // namespace sluice::tensorflow
