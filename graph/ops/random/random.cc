#include "graph/ops/random/random.h"

#include <random>

#include "graph/attrs_box.h"
#include "graph/ops/dims.h"

namespace sluice::ops {
namespace {

// The state comes from the stream, or else from the last input.
absl::Status ExpectState(const ShapeContext& c, bool seeded,
                         const RandomState* stream) {
  if (!seeded) {
    return stream ? absl::OkStatus() : Invalid("there is no random stream");
  }
  const TensorInfo& state = c.input(c.num_inputs() - 1);
  RETURN_IF_ERROR(ExpectDType(state, DType::kUint64, "the state"));
  return MergeShapes({state.size()}, {3}, "the sizes of the state").status();
}

absl::Status ScrambleSeedRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectInteger(c.input(0), "the seed"));
  c.output() = TensorInfo::Of(DType::kUint64, {3});
  return MergeShapes({c.input(0).size()}, {2}, "the sizes of the seed")
      .status();
}

template <bool kSeeded>
absl::Status RandomRule(ShapeContext& c) {
  const auto& attrs = c.attrs<RandomAttrs>();
  RETURN_IF_ERROR(ExpectState(c, kSeeded, attrs.stream.get()));
  const DType dtype = attrs.dtype;
  const int bounds = c.num_inputs() - 1 - kSeeded;
  if (bounds == 1) return Invalid("the upper bound is missing");
  if (!IsFloat(dtype) && !(IsSignedInteger(dtype) && bounds == 2)) {
    return Invalid("cannot draw random ", NameOf(dtype));
  }
  for (int i = 1; i <= bounds; ++i) {
    RETURN_IF_ERROR(ExpectDType(c.input(i), dtype, "each bound"));
    RETURN_IF_ERROR(ExpectOneElement(c.input(i), "each bound"));
  }
  ASSIGN_OR_RETURN(c.output(), ShapedBy(c.input(0), dtype));
  return absl::OkStatus();
}

template <bool kSeeded>
absl::Status CategoricalRule(ShapeContext& c) {
  const auto& attrs = c.attrs<CategoricalAttrs>();
  RETURN_IF_ERROR(ExpectState(c, kSeeded, attrs.stream.get()));
  const TensorInfo& logits = c.input(0);
  RETURN_IF_ERROR(ExpectRank(logits, 2, "the logits"));
  if (logits.dim(1) == 0) return Invalid("there must be at least one class");
  ASSIGN_OR_RETURN(const Dim count, SizeIn(c.input(1), "the count"));
  const DType dtype = attrs.dtype;
  RETURN_IF_ERROR(ExpectIndexDType(dtype));
  c.output() = TensorInfo::Of(dtype, {logits.extent(0), count});
  return absl::OkStatus();
}

}  // namespace

std::shared_ptr<RandomState> RandomStream(uint64_t seed) {
  if (seed == 0) {
    std::random_device device;
    seed = uint64_t{device()} << 32 | device();
  }
  return std::make_shared<RandomState>(seed);
}

const OpWith<RandomAttrs> kRandomUniform =
    With<RandomAttrs>({.name = "RandomUniform",
                       .max_inputs = 3,
                       .rule = RandomRule<false>,
                       .traits = Op::kStateful,
                       .shape_inputs = InputMask(0)});
const OpWith<RandomAttrs> kRandomNormal =
    With<RandomAttrs>({.name = "RandomNormal",
                       .rule = RandomRule<false>,
                       .traits = Op::kStateful,
                       .shape_inputs = InputMask(0)});
const OpWith<CategoricalAttrs> kRandomCategorical =
    With<CategoricalAttrs>({.name = "RandomCategorical",
                            .min_inputs = 2,
                            .rule = CategoricalRule<false>,
                            .traits = Op::kStateful | Op::kWidensFloat16,
                            .shape_inputs = InputMask(1)});
const OpWith<RandomAttrs> kSeededUniform =
    With<RandomAttrs>({.name = "SeededUniform",
                       .min_inputs = 2,
                       .max_inputs = 4,
                       .rule = RandomRule<true>,
                       .shape_inputs = InputMask(0)});
const OpWith<RandomAttrs> kSeededNormal =
    With<RandomAttrs>({.name = "SeededNormal",
                       .min_inputs = 2,
                       .rule = RandomRule<true>,
                       .shape_inputs = InputMask(0)});
const OpWith<CategoricalAttrs> kSeededCategorical =
    With<CategoricalAttrs>({.name = "SeededCategorical",
                            .min_inputs = 3,
                            .rule = CategoricalRule<true>,
                            .traits = Op::kWidensFloat16,
                            .shape_inputs = InputMask(1)});
const Op kScrambleSeed{
    .name = "ScrambleSeed", .rule = ScrambleSeedRule, .traits = Op::kTotal};

}  // namespace sluice::ops
