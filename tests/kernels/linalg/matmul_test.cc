#include "graph/ops/linalg/matmul.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "graph/ops/linalg/attention.h"
#include "graph/ops/linalg/epilogue.h"
#include "graph/ops/quantized/integer_products.h"
#include "tests/kernels/harness.h"

namespace sluice::kernel_test {
namespace {

constexpr DType kFloat = DType::kFloat32;

// An operand with at least two dimensions, as the product sees it.
struct Operand {
  Shape shape;
  std::vector<double> values;
};

Operand AsOperand(const Tensor& tensor) {
  return {tensor.shape(), Doubles(tensor)};
}

Operand Permute(const Operand& x, const Shape& perm) {
  Operand y;
  for (const int64_t axis : perm) y.shape.push_back(x.shape[axis]);
  Shape from(perm.size());
  ForEachIndex(y.shape, [&](const Shape& index) {
    for (size_t i = 0; i < perm.size(); ++i) from[perm[i]] = index[i];
    y.values.push_back(x.values[Position(x.shape, from)]);
  });
  return y;
}

Shape Batch(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

Shape Matrix(Shape batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

Operand Multiply(const Operand& a, const Operand& b, const Shape& batch) {
  const int64_t m = a.shape[a.shape.size() - 2];
  const int64_t depth = a.shape.back();
  const int64_t n = b.shape.back();
  Operand c = {Matrix(batch, m, n)};
  ForEachIndex(batch, [&](const Shape& index) {
    const double* x =
        a.values.data() + Position(Batch(a.shape), index) * m * depth;
    const double* y =
        b.values.data() + Position(Batch(b.shape), index) * depth * n;
    for (int64_t i = 0; i < m * n; ++i) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += x[i / n * depth + k] * y[k * n + i % n];
      }
      c.values.push_back(sum);
    }
  });
  return c;
}

// Adds an input that has `shape` once the attr `field` has transposed it.
template <typename Struct>
Operand AddPermuted(Dice& dice, DType dtype, const Shape& shape,
                    Shape Struct::*field, Case& test) {
  Shape perm(shape.size());
  std::iota(perm.begin(), perm.end(), 0);
  if (dice.Flip()) {
    for (int i = 1; i < perm.size(); ++i) {
      std::swap(perm[i], perm[dice.Roll(0, i)]);
    }
    test.operation.attrs.Edit<Struct>().*field = perm;
  }
  Shape stored(shape.size());
  for (size_t i = 0; i < perm.size(); ++i) stored[perm[i]] = shape[i];
  return Permute(AsOperand(test.inputs.emplace_back(dice.Fill(dtype, stored))),
                 perm);
}

// Two batches that broadcast to `batch`.
std::pair<Shape, Shape> SplitBatch(Dice& dice, const Shape& batch) {
  Shape whole = batch;
  Shape part(batch.begin() + dice.Roll(0, batch.size()), batch.end());
  for (size_t i = 1; i <= part.size(); ++i) {
    const int64_t which = dice.Roll(0, 3);
    if (which == 0) part[part.size() - i] = 1;
    if (which == 1) whole[whole.size() - i] = 1;
  }
  return dice.Flip() ? std::pair(whole, part) : std::pair(part, whole);
}

Shape RandomBatch(Dice& dice) {
  Shape batch(dice.Roll(0, 2));
  for (int64_t& dim : batch) dim = dice.Roll(1, 3);
  return batch;
}

Case Expecting(Case test, const Operand& result) {
  test.shape = result.shape;
  test.want = result.values;
  return test;
}

Case PlainProduct(Dice& dice, int64_t m, int64_t depth, int64_t n) {
  const Tensor a = dice.Fill(kFloat, {m, depth});
  const Tensor b = dice.Fill(kFloat, {depth, n});
  return Expecting({ops::kMatMul, {a, b}},
                   Multiply(AsOperand(a), AsOperand(b), {}));
}

TEST(MatMulTest, EveryTileShapeMatchesANaiveLoop) {
  Dice dice(1);
  for (int64_t m = 1; m <= 14; ++m) {
    for (const int64_t n : {1, 7, 16, 25, 47, 64, 67, 131, 260}) {
      SCOPED_TRACE(ShapeString({m, n}));
      Case test = PlainProduct(dice, m, dice.Pick({0, 1, 5, 16, 19}), n);
      AddEpilogue(dice, test);
      Check(test);
    }
  }
}

TEST(MatMulTest, FewLongColumnsMatchANaiveLoop) {
  Dice dice(3);
  for (int64_t n = 1; n <= 8; ++n) {
    for (const int64_t m : {1, 6, 59}) {
      SCOPED_TRACE(ShapeString({m, n}));
      Case test = PlainProduct(dice, m, dice.Roll(128, 145), n);
      AddEpilogue(dice, test);
      Check(test);
    }
  }
}

TEST(MatMulTest, ProductsThatAreCutIntoBlocksMatchANaiveLoop) {
  Dice dice(2);
  for (const Shape& size :
       {Shape{1, 1700, 600}, Shape{2, 1700, 150}, Shape{7, 1601, 70},
        Shape{500, 40, 33}, Shape{250, 300, 9}, Shape{20, 100, 330}}) {
    SCOPED_TRACE(ShapeString(size));
    Case test = PlainProduct(dice, size[0], size[1], size[2]);
    AddEpilogue(dice, test);
    Check(test);
  }
}

TEST(MatMulTest, BroadcastsAndTransposesInEveryDType) {
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const DType others[] = {DType::kFloat64, DType::kInt32, DType::kInt64};
    const DType dtype = seed % 4 == 0 ? others[seed / 4 % 3] : kFloat;
    const Shape batch = RandomBatch(dice);
    const auto [a_batch, b_batch] = SplitBatch(dice, batch);
    const int64_t depth = dice.Pick({0, 1, 4, 9, 20});
    Case test = {ops::kMatMul};
    const Operand a =
        AddPermuted(dice, dtype, Matrix(a_batch, dice.Roll(0, 8), depth),
                    &ops::MatMulAttrs::perm_a, test);
    const Operand b =
        AddPermuted(dice, dtype, Matrix(b_batch, depth, dice.Pick({1, 5, 18})),
                    &ops::MatMulAttrs::perm_b, test);
    test = Expecting(test, Multiply(a, b, batch));
    if (dtype == kFloat) AddEpilogue(dice, test);
    Check(test);
  }
}

TEST(MatMulTest, ARowOrTwoMatchANaiveLoopWhereverBLies) {
  for (int seed = 0; seed < 80; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape batch(dice.Roll(0, 1), 3);
    const int64_t depth = dice.Pick({1, 7, 16, 37});
    const int64_t columns = dice.Pick({1, 8, 29, 64, 123, 251});
    Case test = {ops::kMatMul};
    const Operand a =
        AddPermuted(dice, kFloat, Matrix(batch, dice.Roll(1, 2), depth),
                    &ops::MatMulAttrs::perm_a, test);
    const Operand b = AddPermuted(dice, kFloat, Matrix(batch, depth, columns),
                                  &ops::MatMulAttrs::perm_b, test);
    test = Expecting(test, Multiply(a, b, batch));
    AddEpilogue(dice, test);
    Check(test);
  }
}

TEST(MatMulTest, TransposeFlagsSwapTheLastTwoDimensions) {
  const Tensor a = Make<float>({3, 2}, {1, 2, 3, 4, 5, 6});
  const Tensor b = Make<float>({1, 3}, {1, 10, 100});
  EXPECT_TRUE(Near(
      Apply(ops::kMatMul({.transpose_a = true, .transpose_b = true}), {a, b}),
      Make<float>({2, 1}, {531, 642})));
}

TEST(MatMulTest, AVectorLosesItsAddedDimension) {
  const Tensor v = Make<float>({2}, {1, 10});
  const Tensor m = Make<float>({2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_TRUE(Near(Apply(ops::kMatMul, {v, v}), Tensor::Scalar(101.0F)));
  EXPECT_TRUE(
      Near(Apply(ops::kMatMul, {v, m}), Make<float>({2, 2}, {31, 42, 75, 86})));
  EXPECT_TRUE(
      Near(Apply(ops::kMatMul, {m, v}), Make<float>({2, 2}, {21, 43, 65, 87})));
}

TEST(MatMulTest, IntegersWrap) {
  const Tensor large = Make<int32_t>({1, 1}, {0x7FFFFFFF});
  EXPECT_TRUE(
      Near(Apply(ops::kMatMul, {large, large}), Make<int32_t>({1, 1}, {1})));
}

TEST(MatMulTest, EveryActivationKeepsANan) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  for (int kind = 0; kind <= Activation::kLast; ++kind) {
    Case test = {ops::kMatMul,
                 {Make<float>({1, 1}, {nan}), Make<float>({1, 1}, {0})},
                 {1, 1},
                 {nan}};
    test.operation.attrs.Edit<ops::MatMulAttrs>().epilogue.activation = {
        static_cast<Activation::Kind>(kind), 0, 6};
    Check(test);
  }
}

TEST(MatMulTest, RefusesShapesThatDoNotFit) {
  const Tensor a = RandomFloats({1, 64}, 1);
  const Tensor b = RandomFloats({128, 2}, 2);
  EXPECT_TRUE(FailsWith(Apply(ops::kMatMul, {a, b}),
                        "cannot multiply float32[1,64] by float32[128,2]"));
  EXPECT_TRUE(FailsWith(Apply(ops::kMatMul({.perm_b = {1, 1}}), {a, a}),
                        "cannot transpose"));
  EXPECT_TRUE(FailsWith(
      Apply(ops::kMatMul({.transpose_b = true, .epilogue = {.bias = true}}),
            {a, a, a}),
      "a fused operand"));
}

// Adds the next zero points, for `x`, and subtracts them from it.
void SubtractZeroPoints(Dice& dice, int summed, Operand& x, Case& test) {
  Shape each = x.shape;
  each[each.size() + summed] = 1;
  const int64_t form = dice.Roll(0, 2);
  if (form == 0) each = {1, 1};
  if (form == 1) each = {each[each.size() - 2], each.back()};
  const Tensor zero =
      dice.Fill(test.inputs[test.inputs.size() - 2].dtype(), each);
  test.inputs.push_back(form == 2 ? zero
                                  : zero.Reshaped({zero.size()}).value());
  size_t i = 0;
  ForEachIndex(x.shape, [&](const Shape& index) {
    x.values[i++] -= DoubleAt(zero, Position(each, index));
  });
}

TEST(IntegerMatMulTest, IsExactForAllSignsAndZeroPoints) {
  for (int seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const bool large = seed < 2;
    const Shape batch = large ? Shape() : RandomBatch(dice);
    const auto [a_batch, b_batch] = SplitBatch(dice, batch);
    const int64_t depth = large ? 131 : dice.Pick({0, 1, 7, 16, 70});
    const auto bytes = [&](const Shape& shape) {
      return dice.Fill(dice.Flip() ? DType::kInt8 : DType::kUint8, shape);
    };
    Case test = {ops::kIntegerMatMul};
    test.inputs = {
        bytes(Matrix(a_batch, large ? 140 : dice.Roll(1, 11), depth)),
        bytes(Matrix(b_batch, depth,
                     large ? 100 + 60 * seed : dice.Pick({1, 17, 65})))};
    Operand a = AsOperand(test.inputs[0]);
    Operand b = AsOperand(test.inputs[1]);
    if (seed % 4 > 0) SubtractZeroPoints(dice, -1, a, test);
    if (seed % 4 > 1) SubtractZeroPoints(dice, -2, b, test);
    Check(Expecting(test, Multiply(a, b, batch)));
  }
}

TEST(IntegerMatMulTest, AnEpilogueGivesFloats) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Case test = {ops::kIntegerMatMul};
    test.inputs = {
        dice.Fill(DType::kUint8, {2, dice.Roll(1, 9), 6}),
        dice.Fill(DType::kInt8, {dice.Roll(1, 2), 6, dice.Pick({1, 17, 70})})};
    Operand a = AsOperand(test.inputs[0]);
    Operand b = AsOperand(test.inputs[1]);
    SubtractZeroPoints(dice, -1, a, test);
    SubtractZeroPoints(dice, -2, b, test);
    test.inputs.push_back(Tensor::Scalar(0));
    test = Expecting(test, Multiply(a, b, {2}));
    AddEpilogue(dice, test);
    Check(test);
  }
}

void Softmax(Operand& x) {
  const int64_t n = x.shape.back();
  for (auto row = x.values.begin(); row != x.values.end(); row += n) {
    std::transform(row, row + n, row, [](double v) { return std::exp(v); });
    const double sum = std::accumulate(row, row + n, 0.0);
    std::transform(row, row + n, row, [&](double v) { return v / sum; });
  }
}

TEST(AttentionTest, MatchesItsDefinition) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape batch = {dice.Roll(1, 2), dice.Roll(1, 3)};
    const Shape shared = {batch[0], dice.Flip() ? 1 : batch[1]};
    const int64_t rows = dice.Pick({1, 2, 5, 8, 50});
    const int64_t depth = dice.Pick({1, 8, 11});
    const int64_t keys = dice.Pick({0, 1, 6, 16, 35});
    Case test = {ops::kAttention({.scale = 0.5})};
    const Operand q = AddPermuted(dice, kFloat, Matrix(batch, rows, depth),
                                  &ops::AttentionAttrs::perm_q, test);
    const Operand k = AddPermuted(dice, kFloat, Matrix(shared, depth, keys),
                                  &ops::AttentionAttrs::perm_k, test);
    const Operand v =
        AddPermuted(dice, kFloat, Matrix(shared, keys, dice.Pick({1, 18})),
                    &ops::AttentionAttrs::perm_v, test);
    Operand scores = Multiply(q, k, batch);
    for (double& score : scores.values) score *= 0.5;
    if (seed % 4 > 0) {
      Shape shape(scores.shape.begin() + dice.Roll(0, 4), scores.shape.end());
      for (int64_t& dim : shape) dim = dice.Roll(0, 2) == 0 ? 1 : dim;
      const Tensor& mask = test.inputs.emplace_back(dice.Fill(kFloat, shape));
      size_t i = 0;
      ForEachIndex(scores.shape, [&](const Shape& index) {
        scores.values[i++] += DoubleAt(mask, Position(shape, index));
      });
    }
    Softmax(scores);
    Operand result = Multiply(scores, v, batch);
    if (dice.Flip()) {
      const Shape perm = dice.Flip() ? Shape{0, 2, 1, 3} : Shape{2, 0, 1, 3};
      test.operation.attrs.Edit<ops::AttentionAttrs>().perm_out = perm;
      result = Permute(result, perm);
    }
    Check(Expecting(test, result));
  }
}

TEST(AttentionTest, AStepThroughALongCacheMatchesItsDefinition) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Shape batch = {dice.Roll(1, 2), dice.Pick({3, 9})};
    const Shape shared = {batch[0], dice.Flip() ? 1 : batch[1]};
    const int64_t depth = dice.Pick({16, 21});
    const int64_t keys = dice.Pick({64, 201});
    // Step, batch, head and depth, as a stream keeps them.
    const Shape timeline = {keys, shared[0], shared[1], depth};
    Case test = {
        ops::kAttention(
            {.scale = 1, .perm_k = {1, 2, 3, 0}, .perm_v = {1, 2, 0, 3}}),
        {dice.Fill(kFloat, Matrix(batch, 1, depth)),
         dice.Fill(kFloat, timeline), dice.Fill(kFloat, timeline)}};
    const auto input = [&](int i) {
      return Operand{test.inputs[i].shape(), Doubles(test.inputs[i])};
    };
    Operand scores = Multiply(input(0), Permute(input(1), {1, 2, 3, 0}), batch);
    Softmax(scores);
    Check(Expecting(test,
                    Multiply(scores, Permute(input(2), {1, 2, 0, 3}), batch)));
  }
}

}  // namespace
}  // namespace sluice::kernel_test
