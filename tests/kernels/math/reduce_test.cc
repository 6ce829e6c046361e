#include "graph/ops/math/reduce.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "tests/kernels/harness.h"

namespace sluice::kernel_test {
namespace {

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

using Line = std::vector<double>;

Tensor Ints(absl::Span<const int32_t> values) { return Tensor::Vector(values); }
Tensor Floats(absl::Span<const float> values) { return Tensor::Vector(values); }

Shape RandomShape(Dice& dice) {
  Shape shape(dice.Roll(1, 4));
  do {
    for (int64_t& dim : shape)
      dim = dice.Pick({1, 2, 3, 3, 6, 7, 16, 33, 70, 300, 4500});
  } while (NumElements(shape) > 14000 || NumElements(shape) < 0);
  return shape;
}

// The positions of the elements that differ only in the axes of `mask`.
std::vector<std::vector<int64_t>> Groups(const Shape& shape, uint32_t mask) {
  Shape kept = shape;
  for (int i = 0; i < kept.size(); ++i) kept[i] = InMask(mask, i) ? 1 : kept[i];
  std::vector<std::vector<int64_t>> groups(NumElements(kept));
  int64_t position = 0;
  ForEachIndex(shape, [&](const Shape& index) {
    groups[Position(kept, index)].push_back(position++);
  });
  return groups;
}

Line Gather(const Tensor& x, const std::vector<int64_t>& positions) {
  Line line;
  for (const int64_t position : positions)
    line.push_back(DoubleAt(x, position));
  return line;
}

// Sets what is wanted of an op that reduces each group to one number.
void WantReduced(Case& test, uint32_t mask,
                 absl::FunctionRef<double(const Line&)> f) {
  const Tensor& x = test.inputs[0];
  for (int i = 0; i < x.rank(); ++i) {
    if (!InMask(mask, i)) test.shape.push_back(x.dim(i));
  }
  for (const auto& group : Groups(x.shape(), mask))
    test.want.push_back(f(Gather(x, group)));
}

// The same for an op that changes each group in place.
void WantMapped(Case& test, uint32_t mask, absl::FunctionRef<void(Line&)> f) {
  const Tensor& x = test.inputs[0];
  test.shape = x.shape();
  test.want.resize(x.size());
  for (const auto& group : Groups(x.shape(), mask)) {
    Line line = Gather(x, group);
    f(line);
    for (size_t i = 0; i < group.size(); ++i) test.want[group[i]] = line[i];
  }
}

double Sum(const Line& line) {
  return std::accumulate(line.begin(), line.end(), 0.0);
}

DType RandomFloatType(Dice& dice) {
  return dice.Roll(0, 3) == 0 ? DType::kFloat64 : DType::kFloat32;
}

TEST(ReduceTest, AnySetOfAxesMatchesNaiveLoops) {
  Dice dice(1);
  for (int trial = 0; trial < 200; ++trial) {
    const DType dtype =
        dice.Roll(0, 3) == 0 ? DType::kInt32 : RandomFloatType(dice);
    const Tensor x = dice.Fill(dtype, RandomShape(dice));
    const auto mask = static_cast<uint32_t>(dice.Roll(0, (1 << x.rank()) - 1));
    std::vector<int32_t> axes;
    for (int i = 0; i < x.rank(); ++i) {
      if (InMask(mask, i)) axes.push_back(dice.Flip() ? i : i - x.rank());
    }
    const Op* ops[] = {&ops::kReduceSum, &ops::kReduceMean, &ops::kReduceMax,
                       &ops::kReduceMin};
    const int which = trial % 4;
    SCOPED_TRACE(absl::StrCat(ops[which]->name, x.TypeString(), mask));
    Case test{*ops[which], {x, Ints(axes)}};
    WantReduced(test, mask, [&](const Line& line) {
      const double mean = Sum(line) / line.size();
      const double results[] = {Sum(line),
                                IsInteger(dtype) ? std::trunc(mean) : mean,
                                std::ranges::max(line), std::ranges::min(line)};
      return results[which];
    });
    Check(test, 3e-5);
  }
}

TEST(ReduceTest, LongSumsStayAccurateOnAnyNumberOfThreads) {
  const std::vector<float> tenths(600'000, 0.1F);
  for (const int64_t width : {1, 3, 100}) {
    const Tensor x = Make<float>({600'000 / width, width}, tenths);
    Check({ops::kReduceMean, {x, Ints({0})}, {width}, Line(width, 0.1)}, 2e-6);
  }
}

TEST(ReduceTest, ANanAnywhereIsTheMaximum) {
  for (int at = 0; at < 83; at += 9) {
    std::vector<float> values(83, 1);
    values[at] = kNan;
    Check({ops::kReduceMax, {Floats(values)}, {}, {kNan}});
    Check({ops::kReduceMin, {Floats(values)}, {}, {kNan}});
    Check({ops::kSoftmax, {Floats(values)}, {83}, Line(83, kNan)});
  }
}

TEST(ReduceTest, NoElementsGiveTheIdentity) {
  const Tensor x = Make<float>({0, 2}, {});
  const Tensor rows = Ints({0});
  EXPECT_TRUE(Near(Apply(ops::kReduceSum, {x, rows}), Floats({0, 0})));
  EXPECT_TRUE(Near(Apply(ops::kReduceProd, {x, rows}), Floats({1, 1})));
  EXPECT_TRUE(Near(Apply(ops::kReduceMax, {x, rows}), Floats({-kInf, -kInf})));
  EXPECT_TRUE(Near(Apply(ops::kReduceMean, {x, rows}), Floats({kNan, kNan})));
  EXPECT_TRUE(Near(Apply(ops::kReduceMean, {Ints({})}), Tensor::Scalar(0)));
  EXPECT_TRUE(Near(Apply(ops::kReduceAll, {Make<bool>({0}, {})}),
                   Tensor::Scalar(true)));
  EXPECT_TRUE(Near(Apply(ops::kReduceSum, {x, Ints({1})}), Floats({})));
  EXPECT_TRUE(FailsWith(Apply(ops::kArgMax, {x, rows}), "axis 0 is empty"));
}

TEST(ReduceTest, AxesMayBeAbsentEmptyOrWrong) {
  const Tensor x = Make<float>({2, 4}, {1, 2, 3, 4, 1, 1, 2, 1});
  EXPECT_TRUE(Near(Apply(ops::kReduceProd, {x}), Tensor::Scalar(48.0F)));
  EXPECT_TRUE(Near(Apply(ops::kReduceSum, {x, Ints({})}), x));
  EXPECT_TRUE(
      Near(Apply(ops::kReduceSum({.keep_dims = true, .empty_is_all = true}),
                 {x, Ints({})}),
           Make<float>({1, 1}, {15})));
  EXPECT_TRUE(FailsWith(Apply(ops::kReduceSum, {x, Ints({2})}),
                        "axis 2 is out of range"));
}

TEST(ReduceTest, TheMeanOfSmallIntegersDoesNotWrap) {
  EXPECT_TRUE(
      Near(Apply(ops::kReduceMean, {Make<uint8_t>({3}, {200, 250, 255})}),
           Tensor::Scalar<uint8_t>(235)));
}

TEST(ReduceTest, ArgMaxBreaksTiesAtEitherEnd) {
  Dice dice(2);
  for (int trial = 0; trial < 40; ++trial) {
    const Tensor whole = dice.Fill(DType::kInt32, RandomShape(dice));
    const Tensor x =
        dice.Flip() ? whole
                    : *Apply(ops::kCast({.dtype = DType::kFloat32}), {whole});
    const int axis = dice.Roll(0, x.rank() - 1);
    const bool last = dice.Flip();
    const bool max = dice.Flip();
    Case test{(max ? ops::kArgMax
                   : ops::kArgMin)({.dtype = DType::kInt32, .last = last}),
              {x, Tensor::Scalar(axis)}};
    WantReduced(test, InputMask(axis), [&](const Line& line) {
      const double best = max ? std::ranges::max(line) : std::ranges::min(line);
      return last
                 ? line.rend() - std::find(line.rbegin(), line.rend(), best) - 1
                 : std::ranges::find(line, best) - line.begin();
    });
    Check(test);
  }
}

TEST(ScanTest, RunsInBothDirectionsAlongAnyAxis) {
  Dice dice(3);
  for (int trial = 0; trial < 30; ++trial) {
    const Tensor x = dice.Fill(DType::kInt64, RandomShape(dice));
    const int axis = dice.Roll(0, x.rank() - 1);
    const bool exclusive = dice.Flip();
    const bool reverse = dice.Flip();
    Case test{ops::kCumSum({.exclusive = exclusive, .reverse = reverse}),
              {x, Tensor::Scalar(axis)}};
    WantMapped(test, InputMask(axis), [&](Line& line) {
      if (reverse) std::ranges::reverse(line);
      double total = 0;
      for (double& value : line) {
        total += value;
        value = exclusive ? total - value : total;
      }
      if (reverse) std::ranges::reverse(line);
    });
    Check(test);
  }
}

TEST(SoftmaxTest, AnyAxisMatchesNaiveLoops) {
  Dice dice(4);
  for (int trial = 0; trial < 80; ++trial) {
    const DType dtype = RandomFloatType(dice);
    const Tensor x = *Apply(ops::kMul, {dice.Fill(dtype, RandomShape(dice)),
                                        ScalarOf(dtype, dice.Pick({3, 200}))});
    const int axis = dice.Roll(0, x.rank() - 1);
    const bool to_end = dice.Flip();
    const bool log = dice.Flip();
    SCOPED_TRACE(absl::StrCat(x.TypeString(), axis, to_end, log));
    Case test{(log ? ops::kLogSoftmax
                   : ops::kSoftmax)({.axis = axis, .to_end = to_end}),
              {x}};
    WantMapped(
        test, to_end ? -InputMask(axis) : InputMask(axis), [&](Line& line) {
          double total = 0;
          for (const double value : line) total += std::exp(value);
          for (double& value : line)
            value = log ? value - std::log(total) : std::exp(value) / total;
        });
    Check(test, 1e-5);
  }
}

TEST(LayerNormTest, AnyScaleAndBiasMatchNaiveLoops) {
  Dice dice(5);
  for (int trial = 0; trial < 80; ++trial) {
    const DType dtype = RandomFloatType(dice);
    const Shape shape = RandomShape(dice);
    const int axis = dice.Roll(0, shape.size() - 1);
    const bool rms = dice.Flip();
    Case test{ops::kLayerNorm({.axis = axis, .epsilon = 0.01, .rms = rms}),
              {dice.Fill(dtype, shape)}};
    WantMapped(test, -InputMask(axis), [&](Line& line) {
      const double mean = rms ? 0 : Sum(line) / line.size();
      double variance = 0;
      for (const double value : line)
        variance += (value - mean) * (value - mean) / line.size();
      for (double& value : line)
        value = (value - mean) / std::sqrt(variance + 0.01);
    });
    for (int i = 0, count = dice.Roll(0, 2); i < count; ++i) {
      Shape dims(shape.begin() + (dice.Flip() ? axis : 0), shape.end());
      for (int64_t& dim : dims) dim = dice.Roll(0, 3) == 0 ? 1 : dim;
      const Tensor factor = test.inputs.emplace_back(dice.Fill(dtype, dims));
      double* want = test.want.data();
      ForEachIndex(shape, [&](const Shape& index) {
        const double value = DoubleAt(factor, Position(dims, index));
        *want = i == 0 ? *want * value : *want + value;
        ++want;
      });
    }
    Check(test, 1e-5);
  }
}

TEST(LayerNormTest, ALargeMeanDoesNotSwampTheVariance) {
  EXPECT_TRUE(Near(Apply(ops::kLayerNorm, {Floats({99'999, 100'001})}),
                   Floats({-1, 1})));
}

TEST(LocalResponseNormTest, TheWindowStopsAtTheEnds) {
  for (const double beta : {0.5, 0.75, 1.25}) {
    Case test{ops::kLocalResponseNorm({.axis = 1,
                                       .before = 1,
                                       .after = 2,
                                       .bias = 2.0,
                                       .alpha = 0.5,
                                       .beta = beta}),
              {RandomFloats({2, 5, 3}, 1)}};
    WantMapped(test, InputMask(1), [&](Line& line) {
      const Line x = line;
      for (int i = 0; i < 5; ++i) {
        double squares = 0;
        for (int j = std::max(i - 1, 0); j < std::min(i + 3, 5); ++j)
          squares += x[j] * x[j];
        line[i] /= std::pow(2 + squares / 2, beta);
      }
    });
    Check(test, 1e-6);
  }
}

TEST(TopKTest, AgreesWithAStableSort) {
  Dice dice(6);
  for (int trial = 0; trial < 60; ++trial) {
    const Tensor x = dice.Fill(dice.Flip() ? DType::kInt8 : DType::kFloat32,
                               RandomShape(dice));
    const int axis = dice.Roll(0, x.rank() - 1);
    const int64_t k = dice.Roll(1, std::min(x.dim(axis), dice.Pick({3, 5000})));
    const bool largest = dice.Flip();
    const Operation top_k = ops::kTopK({.axis = axis, .largest = largest});
    const Tensor values = *Apply(top_k, {x, Tensor::Scalar(k)});
    const Tensor positions = *Apply(top_k, {x, Tensor::Scalar(k)}, 1);
    const auto results = Groups(values.shape(), InputMask(axis));
    auto result = results.begin();
    for (const auto& group : Groups(x.shape(), InputMask(axis))) {
      const Line line = Gather(x, group);
      Line order(line.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(
          order, {}, [&](double i) { return largest ? -line[i] : line[i]; });
      order.resize(k);
      ASSERT_EQ(Gather(positions, *result), order);
      for (double& i : order) i = line[i];
      ASSERT_EQ(Gather(values, *result++), order);
    }
  }
}

TEST(TopKTest, NanIsLargestAndZerosTie) {
  const Tensor x = Floats({-0.0F, kNan, 0, kInf});
  EXPECT_TRUE(Near(
      Apply(ops::kTopK({.dtype = DType::kInt32}), {x, Tensor::Scalar(4)}, 1),
      Ints({1, 3, 0, 2})));
  EXPECT_TRUE(
      FailsWith(Apply(ops::kTopK, {x, Tensor::Scalar(5)}), "top 5 of 4"));
}

TEST(SegmentTest, SortedIdsLeaveGapsAtZero) {
  const Tensor x = Make<float>({3, 2}, {-1, 2, -3, 4, 5, 6});
  const Tensor ids = Ints({0, 0, 2});
  EXPECT_TRUE(Near(Apply(ops::kSegmentMax, {x, ids}),
                   Make<float>({3, 2}, {-1, 4, 0, 0, 5, 6})));
  EXPECT_TRUE(Near(Apply(ops::kSegmentMean, {x, ids}),
                   Make<float>({3, 2}, {-2, 3, 0, 0, 5, 6})));
  EXPECT_TRUE(Near(Apply(ops::kSegmentProd, {x, ids}),
                   Make<float>({3, 2}, {3, 8, 1, 1, 5, 6})));
  EXPECT_TRUE(
      Near(Apply(ops::kSegmentSum, {Floats({}), Ints({})}), Floats({})));
  EXPECT_TRUE(
      FailsWith(Apply(ops::kSegmentSum, {x, Ints({0, 2, 1})}), "not sorted"));
  EXPECT_TRUE(FailsWith(Apply(ops::kSegmentSum, {x, Ints({-1, 0, 1})}),
                        "out of range"));
  EXPECT_TRUE(
      FailsWith(Apply(ops::kSegmentSum, {x, Ints({0, 1})}), "do not fit"));
}

TEST(SegmentTest, UnsortedIdsMayBeNegativeButNotTooLarge) {
  const Tensor x = Make<int32_t>({2, 2}, {1, 2, 3, 4});
  const Tensor ids = Make<int32_t>({2, 2}, {2, -1, 0, 2});
  const Tensor three = Tensor::Scalar(3);
  EXPECT_TRUE(Near(Apply(ops::kSegmentSum, {x, ids, three}), Ints({3, 0, 5})));
  EXPECT_TRUE(Near(Apply(ops::kSegmentMin, {x, ids, three}),
                   Ints({3, std::numeric_limits<int32_t>::max(), 1})));
  EXPECT_TRUE(FailsWith(Apply(ops::kSegmentSum, {x, ids, Tensor::Scalar(2)}),
                        "id 2 is out of range"));
}

TEST(BincountTest, CountsWeighsOrMarks) {
  const Tensor x = Make<int32_t>({2, 3}, {1, 1, 9, 0, 2, 1});
  const Tensor size = Tensor::Scalar(3);
  EXPECT_TRUE(
      Near(Apply(ops::kBincount, {x, size, Ints({})}), Ints({1, 3, 1})));
  EXPECT_TRUE(Near(Apply(ops::kBincount,
                         {x, size, Make<float>({2, 3}, {1, 2, 4, 8, 16, 32})}),
                   Floats({8, 35, 16})));
  EXPECT_TRUE(Near(Apply(ops::kBincount({.binary = true, .by_row = true}),
                         {x, size, Floats({})}),
                   Make<float>({2, 3}, {0, 1, 0, 1, 1, 1})));
  EXPECT_TRUE(FailsWith(Apply(ops::kBincount, {Ints({-1}), size, Ints({})}),
                        "negative"));
}

TEST(SearchSortedTest, EqualElementsFallOnEitherSide) {
  const Tensor sorted = Floats({1, 2, 2, 4});
  const Tensor values = Floats({0, 2, 3, 5, kNan});
  EXPECT_TRUE(Near(
      Apply(ops::kSearchSorted({.dtype = DType::kInt32}), {sorted, values}),
      Ints({0, 1, 3, 4, 0})));
  EXPECT_TRUE(
      Near(Apply(ops::kSearchSorted({.right = true, .dtype = DType::kInt32}),
                 {sorted, values}),
           Ints({0, 3, 3, 4, 4})));
  EXPECT_TRUE(Near(Apply(ops::kSearchSorted, {*sorted.Reshaped({2, 2}),
                                              Make<float>({2, 1}, {3, 3})}),
                   Make<int64_t>({2, 1}, {2, 1})));
}

TEST(DeterminantTest, PivotsAndSurvivesSingularMatrices) {
  EXPECT_TRUE(Near(Apply(ops::kDeterminant,
                         {Make<float>({2, 3, 3}, {0, 2, 1, 1, 0, 3, 4, 5, 0, 0,
                                                  1, 2, 0, 3, 4, 0, 5, 6})}),
                   Floats({29, 0})));
  EXPECT_TRUE(Near(Apply(ops::kDeterminant, {Make<float>({0, 0}, {})}),
                   Tensor::Scalar(1.0F)));
}

}  // namespace
}  // namespace sluice::kernel_test
