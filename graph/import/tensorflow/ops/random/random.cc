// The random ops. Those with state have TensorFlow's distributions, but not its
// sequences of numbers; the stateless ones have both.

#include "graph/ops/random/random.h"

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/control/assertion.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

std::shared_ptr<ops::RandomState> StreamOf(NodeContext& n) {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  return ops::RandomStream(n.Int("seed", 0) * kOddMultiplier +
                           n.Int("seed2", 0));
}

Lowering Drawing(const OpWith<ops::RandomAttrs>& op, bool truncated = false) {
  return [&op, truncated](NodeContext& n) {
    const DType dtype = n.op() == "RandomUniformInt"
                            ? n.Type("Tout", n.dtype(1))
                            : n.Type("dtype");
    return n.Yield(n.Add(
        op({.dtype = dtype, .truncated = truncated, .stream = StreamOf(n)}),
        n.inputs()));
  };
}

absl::Status LowerMultinomial(NodeContext& n) {
  return n.Yield(n.Add(
      ops::kRandomCategorical({.dtype = n.Type("output_dtype", DType::kInt64),
                               .stream = StreamOf(n)}),
      n.inputs()));
}

// Sorts the rows by random keys.
absl::Status LowerShuffle(NodeContext& n) {
  const auto stream = StreamOf(n);
  const Value x = n.input(0);
  if (x.rank() == 0) return n.Yield(x);
  const Value rows = ShapeOf(x, 0, 1);
  const Value keys = Unary(
      ops::kRandomUniform({.dtype = DType::kFloat64, .stream = stream}), rows);
  return n.Yield(Gather(x, Binary(ops::kTopK, keys, rows).WithPort(1)));
}

// TensorFlow's numbers for its generators.
constexpr int32_t kPhilox = 1;
constexpr int32_t kAnyAlgorithm = 3;

absl::Status LowerGetKeyCounter(NodeContext& n) {
  const Value state = n.Add(ops::kScrambleSeed, n.inputs());
  const Value key =
      n.Add(ops::kSplit({.num_outputs = 2}), {state, n.IntsLiteral({1, 2})});
  Outputs outputs = {key, key.WithPort(1)};
  if (n.op().ends_with("Alg")) {
    outputs.push_back(n.Scalar(DType::kInt32, kPhilox));
  }
  return n.Yield(outputs);
}

absl::Status LowerGetAlgorithm(NodeContext& n) {
  return n.Yield(n.Scalar(DType::kInt32, kPhilox));
}

absl::Status ExpectPhilox(NodeContext& n, Value algorithm) {
  constexpr char kOther[] = "a generator other than Philox";
  if (const Tensor* known = algorithm.constant()) {
    const int64_t number = known->size() == 1 ? IntAt(*known, 0) : 0;
    return number == kPhilox || number == kAnyAlgorithm ? absl::OkStatus()
                                                        : Unsupported(kOther);
  }
  const auto is = [&](int32_t number) {
    return Binary(ops::kEqual, algorithm, n.Scalar(DType::kInt32, number));
  };
  n.Add(ops::kAssert({.message = absl::StrCat(kOther, " is unsupported")}),
        {Binary(ops::kLogicalOr, is(kPhilox), is(kAnyAlgorithm))});
  return absl::OkStatus();
}

// Input `at` is a seed or, from the second version on, the first of a key, a
// counter and an algorithm.
absl::Status Seeded(NodeContext& n, Operation operation, int at) {
  const bool keyed = n.op().ends_with("V2");
  ASSIGN_OR_RETURN(const Outputs seed, n.InputRange(at, keyed ? 3 : 1));
  if (keyed) RETURN_IF_ERROR(ExpectPhilox(n, n.Wrap(seed[2])));
  Outputs inputs = n.inputs();
  inputs.erase(inputs.begin() + at, inputs.begin() + at + std::ssize(seed));
  inputs.push_back(keyed ? n.Add(ops::kConcat, {seed[0], seed[1]})
                         : n.Add(ops::kScrambleSeed, seed));
  return n.Yield(n.Add(std::move(operation), inputs));
}

Lowering SeededFloats(const OpWith<ops::RandomAttrs>& op) {
  return [&op](NodeContext& n) {
    return Seeded(n, op({.dtype = n.Type("dtype", DType::kFloat32)}), 1);
  };
}

// The last input is the upper bound.
absl::Status LowerSeededIntegers(NodeContext& n) {
  const DType dtype = n.Type("dtype", n.dtype(n.num_inputs() - 1));
  return Seeded(n, ops::kSeededUniform({.dtype = dtype}), 1);
}

absl::Status LowerSeededMultinomial(NodeContext& n) {
  const DType dtype = n.Type("output_dtype", DType::kInt64);
  return Seeded(n, ops::kSeededCategorical({.dtype = dtype}), 2);
}

}  // namespace

void AddRandomLowerings(LoweringTable& table) {
  table.Add("RandomUniform", Drawing(ops::kRandomUniform));
  table.Add("RandomUniformInt", Drawing(ops::kRandomUniform));
  table.Add("RandomStandardNormal", Drawing(ops::kRandomNormal));
  table.Add("TruncatedNormal", Drawing(ops::kRandomNormal, /*truncated=*/true));
  table.Add("Multinomial", LowerMultinomial);
  table.Add("RandomShuffle", LowerShuffle);

  table.Add("StatelessRandomGetKeyCounter", LowerGetKeyCounter, "key counter");
  table.Add("StatelessRandomGetKeyCounterAlg", LowerGetKeyCounter,
            "key counter alg");
  table.Add("StatelessRandomGetAlg", LowerGetAlgorithm);
  for (const std::string version : {"", "V2"}) {
    table.Add("StatelessRandomUniform" + version,
              SeededFloats(ops::kSeededUniform));
    table.Add("StatelessRandomUniformInt" + version, LowerSeededIntegers);
    table.Add("StatelessRandomNormal" + version,
              SeededFloats(ops::kSeededNormal));
  }
  table.Add("StatelessMultinomial", LowerSeededMultinomial);
}

}  // namespace sluice::tensorflow
