// What the recorded TensorFlow cases cannot reach: tensors of many tiles, shape
// rules with partial knowledge, hostile sizes, and the modes of ONNX.

#include "graph/ops/array/array.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/ops/dims.h"
#include "graph/ops/image/image.h"
#include "graph/ops/signal/signal.h"
#include "kernels/run_kernel.h"
#include "tests/kernels/harness.h"

namespace sluice::kernel_test {
namespace {

constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

Tensor Ints(const Shape& values) { return Tensor::Vector<int64_t>(values); }
Tensor Int(int64_t value) { return Tensor::Scalar(value); }
Tensor Floats(absl::Span<const float> values) { return Tensor::Vector(values); }

// The tensor whose element at each index is that of `x` at source(index).
Tensor Remapped(const Tensor& x, const Shape& shape,
                absl::FunctionRef<Shape(Shape)> source) {
  Tensor y = Tensor::Zeros(x.dtype(), shape).value();
  const size_t size = DTypeSize(x.dtype());
  Shape index(shape.size(), 0);
  for (int64_t to = 0; to < y.size(); ++to) {
    const Shape at = source(index);
    int64_t from = 0;
    for (int i = 0; i < x.rank(); ++i) from = from * x.dim(i) + at[i];
    CopyElements(x.dtype(), x.data<char>() + from * size,
                 y.mutable_data<char>() + to * size, 1);
    for (size_t i = index.size(); i-- > 0 && ++index[i] == shape[i];)
      index[i] = 0;
  }
  return y;
}

class LargeArrayTest : public testing::Test {
 protected:
  static constexpr int kTrials = 25;

  int64_t Roll(int64_t count) { return random_() % count; }

  // Some thousands of elements of 1, 2, 4 or 8 bytes.
  Tensor Draw() {
    Shape shape = {60 + Roll(20), 1 + Roll(90), 1 + Roll(3)};
    if (Roll(2)) shape.push_back(1 + Roll(2));
    std::ranges::shuffle(shape, random_);
    const DType dtypes[] = {DType::kUint8, DType::kInt16, DType::kInt32,
                            DType::kInt32, DType::kInt64};
    Tensor x = Tensor::Zeros(dtypes[Roll(5)], shape).value();
    std::generate_n(x.mutable_data<uint8_t>(), x.bytes(), std::ref(random_));
    return x;
  }

  std::minstd_rand random_;
};

TEST_F(LargeArrayTest, TransposesMatchANaiveLoop) {
  for (int trial = 0; trial < 2 * kTrials; ++trial) {
    const Tensor x = Draw();
    Shape perm = ops::AllAxes(x.rank());
    std::ranges::shuffle(perm, random_);
    Shape shape;
    for (const int64_t axis : perm) shape.push_back(x.dim(axis));
    const Tensor want = Remapped(x, shape, [&](const Shape& index) {
      Shape at = index;
      for (int i = 0; i < x.rank(); ++i) at[perm[i]] = index[i];
      return at;
    });
    EXPECT_TRUE(
        Identical(RunChopped(ops::kTranspose, {x, Ints(perm)}).value(), want));
  }
}

TEST_F(LargeArrayTest, SlicesWithVaryingBoundsMatchANaiveLoop) {
  for (int trial = 0; trial < kTrials; ++trial) {
    const Tensor x = Draw();
    Shape starts, ends, steps, shape;
    for (const int64_t dim : x.shape()) {
      steps.push_back(Shape{1, 1, 2, -1, -3}[Roll(5)]);
      const int64_t skipped = Roll(std::min<int64_t>(dim, 2));
      starts.push_back(steps.back() > 0 ? skipped : dim - 1 - skipped);
      ends.push_back(steps.back() > 0 ? kMax : kMin);
      shape.push_back((dim - skipped - 1) / std::abs(steps.back()) + 1);
    }
    const Tensor want = Remapped(x, shape, [&](Shape at) {
      for (int i = 0; i < x.rank(); ++i) at[i] = starts[i] + at[i] * steps[i];
      return at;
    });
    const std::vector inputs = {x, Ints(starts), Ints(ends), Ints({}),
                                Ints(steps)};
    EXPECT_TRUE(Identical(RunChopped(ops::kSlice, inputs).value(), want));
    EXPECT_TRUE(Identical(Apply(ops::kSlice, inputs).value(), want));
  }
}

TEST_F(LargeArrayTest, WaysOfRepeatingAnAxisAgreeWithANaiveLoop) {
  for (int trial = 0; trial < kTrials; ++trial) {
    const Tensor x = Draw();
    const int axis = static_cast<int>(Roll(x.rank()));
    const int64_t n = x.dim(axis);
    Shape shape = x.shape();
    shape[axis] *= 2;
    const Tensor want = Remapped(x, shape, [&](Shape at) {
      at[axis] %= n;
      return at;
    });
    Shape indices(2 * n);
    std::iota(indices.begin(), indices.end(), -n);
    Shape pads(2 * x.rank(), 0);
    pads[2 * axis + Roll(2)] = n;
    Shape multiples(x.rank(), 1);
    multiples[axis] = 2;
    for (const auto& got :
         {RunChopped(ops::kConcat({.axis = axis}), {x, x}),
          RunChopped(ops::kTile, {x, Ints(multiples)}),
          RunChopped(ops::kGather({.axis = axis, .negative = true}),
                     {x, Ints(indices)}),
          RunChopped(ops::kPad({.mode = ops::PadMode::kWrap}),
                     {x, Make<int64_t>({x.rank(), 2}, pads)})}) {
      EXPECT_TRUE(Identical(got.value(), want));
    }
    EXPECT_TRUE(Identical(
        RunChopped(ops::kSplit({.axis = axis, .num_outputs = 2}), {want})
            .value(),
        x));
  }
}

TEST_F(LargeArrayTest, PlanesBecomePixelsOfThreeChannels) {
  const Tensor x = RandomFloats({2, 3, 4003}, 1);
  const Tensor want = Remapped(x, {2, 4003, 3}, [](const Shape& at) {
    return Shape{at[0], at[2], at[1]};
  });
  EXPECT_TRUE(Near(RunChopped(ops::kTranspose, {x, Ints({0, 2, 1})}), want, 0));
}

TEST_F(LargeArrayTest, CroppingAConstantPadGivesBackItsInput) {
  for (int trial = 0; trial < kTrials; ++trial) {
    const Tensor x = Draw();
    Shape pads(2 * x.rank());
    for (int64_t& pad : pads) pad = Roll(2) * Roll(3);
    ASSERT_OK_AND_ASSIGN(
        const Tensor padded,
        RunChopped(ops::kPad, {x, Make<int64_t>({x.rank(), 2}, pads)}));
    const auto set_bytes = [](const Tensor& t) {
      return t.bytes() -
             std::count(t.data<char>(), t.data<char>() + t.bytes(), 0);
    };
    EXPECT_EQ(set_bytes(padded), set_bytes(x));
    for (int64_t& pad : pads) pad = -pad;
    EXPECT_TRUE(Identical(
        RunChopped(ops::kPad, {padded, Make<int64_t>({x.rank(), 2}, pads)})
            .value(),
        x));
  }
}

TEST(ArrayTest, ConstantIndicesThatFormRunsActLikeVaryingOnes) {
  Shape tuples;
  for (const int64_t row : {2, 0, 2}) {
    for (int64_t column = 1; column < 9; ++column)
      tuples.insert(tuples.end(), {row, column});
  }
  std::vector inputs = {RandomFloats({3, 10}, 1),
                        Make<int64_t>({24, 2}, tuples)};
  EXPECT_TRUE(Near(Apply(ops::kGatherNd, inputs),
                   *RunChopped(ops::kGatherNd, inputs), 0));
  inputs.push_back(RandomFloats({24}, 2));
  const Operation add = ops::kScatterNd({.mode = ops::ScatterMode::kAdd});
  EXPECT_TRUE(Near(Apply(add, inputs), *RunChopped(add, inputs), 0));
  inputs[1].mutable_data<int64_t>()[47] = 10;
  EXPECT_TRUE(FailsWith(Apply(ops::kScatterNd, inputs), "index 10"));
}

TEST(ArrayTest, ConcatTakesTenThousandInputs) {
  std::vector<Tensor> parts;
  Shape want(10'000);
  std::iota(want.begin(), want.end(), 0);
  for (const int64_t value : want) parts.push_back(Ints({value}));
  EXPECT_TRUE(Near(RunChopped(ops::kConcat, parts), Ints(want)));
}

TEST(ArrayTest, ContiguousResultsAreViews) {
  const Tensor x = RandomFloats({3, 1, 4}, 1);
  const auto offset = [&](const Op& op, const std::vector<Tensor>& inputs) {
    return Evaluate(op, Operation(op).attrs, inputs).value()[0].data<float>() -
           x.data<float>();
  };
  EXPECT_EQ(offset(ops::kTranspose, {x, Ints({1, 0, 2})}), 0);
  EXPECT_EQ(offset(ops::kSlice, {x, Ints({1}), Ints({3})}), 4);
  EXPECT_EQ(offset(ops::kBlock, {x, Ints({2, 0, 1}), Ints({1, 1, 2})}), 9);
  EXPECT_EQ(offset(ops::kGather, {x, Int(2)}), 8);
}

TEST(ArrayTest, PadCropsFirstAndMirrorsMoreThanOnce) {
  const auto pad = [](int64_t before, int64_t after, ops::PadMode mode) {
    return Apply(ops::kPad({.mode = mode}),
                 {Ints({1, 2, 3}), Make<int64_t>({1, 2}, {before, after})});
  };
  EXPECT_TRUE(
      Near(pad(5, 0, ops::PadMode::kReflect), Ints({2, 1, 2, 3, 2, 1, 2, 3})));
  EXPECT_TRUE(Near(pad(-1, 3, ops::PadMode::kWrap), Ints({2, 3, 2, 3, 2})));
  EXPECT_TRUE(Near(pad(2, -1, ops::PadMode::kEdge), Ints({1, 1, 1, 2})));
  EXPECT_TRUE(Near(pad(-5, 4, ops::PadMode::kConstant), Ints({0, 0})));
  EXPECT_TRUE(FailsWith(pad(-3, 1, ops::PadMode::kEdge), "cannot pad"));
}

TEST(ArrayTest, ExtremeNumbersAreRefusedOrClamped) {
  const Tensor x = Ints({1, 2, 3});
  EXPECT_TRUE(
      Near(Apply(ops::kSlice, {x, Int(kMax), Int(kMin), Int(0), Int(kMin)}),
           Ints({3})));
  EXPECT_TRUE(Near(Apply(ops::kRoll, {x, Int(kMin), Int(0)}), Ints({3, 1, 2})));
  EXPECT_TRUE(FailsWith(Apply(ops::kTile, {x, Ints({kMax})}), "limit"));
  EXPECT_TRUE(FailsWith(Apply(ops::kReshape, {x, Ints({kMax, kMax})}),
                        "cannot reshape"));
  EXPECT_TRUE(
      FailsWith(Apply(ops::kRange, {Int(kMin), Int(kMax), Int(1)}), "limit"));
  EXPECT_TRUE(FailsWith(
      Apply(ops::kPad, {x, Make<int64_t>({1, 2}, {kMax, kMin})}), "limit"));
  EXPECT_TRUE(FailsWith(Apply(ops::kBlock, {x, Int(1), Int(kMax)}), "outside"));
  EXPECT_TRUE(FailsWith(Apply(ops::kGather({.negative = true}), {x, Int(kMin)}),
                        "out of range"));
  EXPECT_TRUE(
      FailsWith(Apply(ops::kResize, {x, Ints({int64_t{1} << 30})}), "limit"));
  EXPECT_TRUE(
      FailsWith(Apply(ops::kFft, {Floats({1}), Int(1 << 30)}), "limit"));
}

std::string Described(const Operation& operation,
                      const std::vector<TensorInfo>& inputs) {
  const Op& op = *operation.op;
  const Attrs& attrs = operation.attrs;
  std::vector<const TensorInfo*> pointers;
  for (const TensorInfo& input : inputs) pointers.push_back(&input);
  TensorInfo output;
  const absl::Status status = ApplyShapeRule(op, attrs, pointers, {&output, 1});
  if (!status.ok()) return status.ToString();
  return (output.ranked ? ShapeString(output.shape()) : "unranked") +
         (output.value ? " known" : "");
}

TEST(ArrayTest, RulesKeepWhatIsKnownOfPartialShapes) {
  const auto some = [](const Shape& dims) {
    return TensorInfo::Of(DType::kFloat32, dims);
  };
  const auto list = [](const Shape& values) {
    return TensorInfo::Constant(Ints(values));
  };
  const TensorInfo x = some({-1, 3, 4});
  const TensorInfo two = TensorInfo::Of(DType::kInt64, {2});
  EXPECT_EQ(Described(ops::kShape, {x}), "[3]");
  EXPECT_EQ(Described(ops::kShape({.start = 1}), {x}), "[2] known");
  EXPECT_EQ(Described(ops::kRank, {x}), "[] known");
  EXPECT_EQ(Described(ops::kReshape, {TensorInfo(), two}), "[?,?]");
  EXPECT_EQ(
      Described(ops::kReshape({.copy_zeros = true}), {x, list({-1, 0, 2})}),
      "[?,3,2]");
  EXPECT_EQ(Described(ops::kConcat({.axis = 1}), {x, some({2, 1, -1})}),
            "[2,4,4]");
  EXPECT_EQ(
      Described(ops::kConcat({.axis = 2, .skip_empty = true}), {some({0}), x}),
      "[?,3,4]");
  EXPECT_EQ(Described(ops::kSlice, {x, two, two}), "[?,?,4]");
  EXPECT_EQ(Described(ops::kBlock, {some({-1, 5}), two, list({1, -1})}),
            "[1,?]");
  EXPECT_EQ(Described(ops::kStridedSlice(
                          {.begin_mask = 2, .end_mask = 2, .shrink_mask = 1}),
                      {x, two, two, list({1, 2})}),
            "[2,4]");
  EXPECT_EQ(Described(ops::kSqueeze, {x}), "unranked");
  EXPECT_EQ(Described(ops::kBroadcastTo, {some({-1}), list({2, 1})}), "[2,1]");
  EXPECT_EQ(Described(ops::kResize({.axes = {0}}), {x, list({7})}), "[7,3,4]");
}

}  // namespace
}  // namespace sluice::kernel_test
