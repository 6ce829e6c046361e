// Check runs each case on every row of tiles that the machine has.

#include "graph/ops/quantized/narrow.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/quantized/integer_products.h"
#include "kernels/simd/narrow_gemm.h"
#include "tests/kernels/all_tiles.h"
#include "tests/kernels/harness.h"

namespace sluice::kernel_test {
namespace {

// Narrow weights, and the numbers that they stand for as [column, depth].
struct Weights {
  ops::NarrowMatrix layout;
  int64_t columns = 0;
  std::vector<Tensor> inputs;
  std::vector<double> values;
};

// Stores values given as [column, length].
Tensor Stored(const Weights& w, DType dtype,
              const std::vector<double>& values) {
  const int64_t length = std::ssize(values) / w.columns;
  if (w.layout.packed && dtype == DType::kUint8) {
    const int64_t bytes = (length * w.layout.bits + 7) / 8;
    Tensor packed = Tensor::Zeros(dtype, {w.columns, bytes}).value();
    for (int64_t i = 0; i < values.size(); ++i) {
      const int64_t bit = i % length * w.layout.bits;
      packed.mutable_data<uint8_t>()[i / length * bytes + bit / 8] |=
          static_cast<int>(values[i]) << bit % 8;
    }
    return packed;
  }
  std::vector<double> laid = values;
  for (int64_t i = 0; i < values.size() && !w.layout.by_column; ++i) {
    laid[i % length * w.columns + i / length] = values[i];
  }
  const Shape shape =
      w.layout.by_column ? Shape{w.columns, length} : Shape{length, w.columns};
  return Apply(ops::kCast({.dtype = dtype}), {Make<double>(shape, laid)})
      .value();
}

Weights Halves(Dice& dice, DType dtype) {
  Weights w = {{dice.Pick({1, 16, 37, 96}), dice.Flip()},
               dice.Pick({1, 17, 150})};
  for (int64_t i = 0; i < w.columns * w.layout.depth; ++i) {
    w.values.push_back(static_cast<double>(dice.Roll(-128, 128)) / 64);
  }
  w.inputs = {Stored(w, dtype, w.values)};
  return w;
}

// With `extreme`, all codes are the greatest.
Weights Codes(Dice& dice, int bits, bool packed, bool extreme) {
  const int64_t depth = dice.Pick({5, 32, 70, 272});
  const int64_t block =
      packed || dice.Flip() ? dice.Pick({16, 32, 128}) : depth;
  Weights w = {{depth, packed || dice.Flip(), block, bits, packed},
               dice.Pick({1, 17, 150})};
  const DType dtype = packed || dice.Flip() ? DType::kUint8 : DType::kInt8;
  const int64_t low = dtype == DType::kInt8 ? -(1 << (bits - 1)) : 0;
  const int64_t high = low + (1 << bits) - 1;
  const int64_t blocks = (depth + block - 1) / block;
  enum { kOne, kIntegers, kFloats };
  const int64_t zero_form = dice.Roll(kOne, low < 0 ? kIntegers : kFloats);
  std::vector<double> codes;
  std::vector<double> scales;
  std::vector<double> zeros;
  for (int64_t i = 0; i < w.columns * blocks; ++i) {
    scales.push_back(static_cast<double>(dice.Roll(-64, 64)) / (64 << bits));
    zeros.push_back(zero_form == kOne && i > 0
                        ? zeros[0]
                        : static_cast<double>(dice.Roll(low, high)) +
                              (zero_form == kFloats ? 0.25 : 0));
    for (int64_t k = i % blocks * block; k < (i % blocks + 1) * block; ++k) {
      if (k >= depth && !packed) break;
      codes.push_back(
          static_cast<double>(extreme ? high : dice.Roll(low, high)));
      if (k < depth) w.values.push_back((codes.back() - zeros[i]) * scales[i]);
    }
  }
  w.inputs = {
      Stored(w, dtype, codes), Stored(w, DType::kFloat32, scales),
      zero_form == kOne
          ? ScalarOf(dtype, zeros[0])
          : Stored(w, zero_form == kFloats ? DType::kFloat32 : dtype, zeros)};
  return w;
}

std::vector<double> Rounded(const Tensor& a, const ops::NarrowMatrix& layout) {
  std::vector<double> rounded;
  for (int64_t i = 0; i < a.size();) {
    const auto block = a.values<float>().subspan(
        i, std::min(layout.block, layout.depth - i % layout.depth));
    float size = 0;
    for (const float x : block) size = std::max(size, std::abs(x));
    for (const float x : block) {
      rounded.push_back(std::nearbyint(x * (127 / size)) * (size / 127));
    }
    i += std::ssize(block);
  }
  return rounded;
}

Case Product(const Tensor& a, const Weights& w, bool rounds) {
  Case test = {
      ops::kNarrowMatMul({w.layout, rounds}), {a}, {a.dim(0), w.columns}};
  test.inputs.insert(test.inputs.end(), w.inputs.begin(), w.inputs.end());
  const std::vector<double> x = rounds ? Rounded(a, w.layout) : Doubles(a);
  const int64_t depth = w.layout.depth;
  ForEachIndex(test.shape, [&](const Shape& at) {
    double& sum = test.want.emplace_back();
    for (int64_t k = 0; k < depth; ++k) {
      sum += x[at[0] * depth + k] * w.values[at[1] * depth + k];
    }
  });
  return test;
}

constexpr int kKinds = 11;

// Kinds from 8 on are for rounded products.
Weights OfKind(Dice& dice, int kind, bool extreme = false) {
  if (kind < 2)
    return Halves(dice, kind == 0 ? DType::kFloat16 : DType::kBFloat16);
  return Codes(dice, 2 << kind % 3, /*packed=*/kind >= 5, extreme);
}

TEST(NarrowMatMulTest, EveryFormatMatchesANaiveLoop) {
  for (int seed = 0; seed < 12 * kKinds; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Weights w = OfKind(dice, seed % kKinds);
    const int64_t rows = seed < kKinds ? 131 : seed / kKinds;
    Case test = Product(dice.Fill(DType::kFloat32, {rows, w.layout.depth}), w,
                        seed % kKinds >= 8);
    if (dice.Flip()) AddEpilogue(dice, test);
    Check(test);
  }
}

TEST(NarrowMatMulTest, TheGreatestCodesAndBytesDoNotSaturate) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Weights w = OfKind(dice, 8 + seed % 3, /*extreme=*/true);
    Tensor a = Tensor::Zeros(DType::kFloat32, {2, w.layout.depth}).value();
    std::fill_n(std::fill_n(a.mutable_data<float>(), a.dim(1), 1), a.dim(1),
                -1);
    Check(Product(a, w, /*rounds=*/true));
  }
}

TEST(NarrowMatMulTest, ARowIsTheSameWhateverIsBesideIt) {
  const absl::Cleanup restore = [] { simd::ForceTiles(nullptr); };
  for (const simd::Tiles& tiles : AllTiles()) {
    simd::ForceTiles(&tiles);
    for (int seed = 0; seed < 3 * kKinds; ++seed) {
      Dice dice(seed);
      const Weights w = OfKind(dice, seed % kKinds);
      Tensor a = dice.Fill(DType::kFloat32, {13, w.layout.depth});
      a.mutable_data<float>()[a.size() - 1] = NAN;
      Case test = Product(a, w, seed % kKinds >= 8);
      ASSERT_OK_AND_ASSIGN(const Tensor all,
                           Apply(test.operation, test.inputs));
      EXPECT_TRUE(std::isnan(all.values<float>().back()));
      for (int64_t rows = 1; rows < 8; ++rows) {
        test.inputs[0] = Tensor::View(a.data<float>(), {rows, a.dim(1)});
        ASSERT_OK_AND_ASSIGN(const Tensor few,
                             Apply(test.operation, test.inputs));
        EXPECT_EQ(std::memcmp(few.data(), all.data(), few.bytes()), 0)
            << tiles.name << ", seed " << seed << ", " << rows << " rows";
      }
    }
  }
}

TEST(GatherColumnsTest, ReadsEveryFormat) {
  for (int seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Weights w = seed % 12 == 11 ? Halves(dice, DType::kFloat32)
                                      : OfKind(dice, seed % 12);
    const std::vector<int64_t> indices = {dice.Roll(0, w.columns - 1), -1, 0};
    Case test = {ops::kGatherColumns({w.layout, /*negative=*/true}),
                 {Tensor::Vector<int64_t>(indices)},
                 {3, w.layout.depth}};
    test.inputs.insert(test.inputs.end(), w.inputs.begin(), w.inputs.end());
    for (const int64_t index : indices) {
      const auto first =
          w.values.begin() + (index + w.columns) % w.columns * w.layout.depth;
      test.want.insert(test.want.end(), first, first + w.layout.depth);
    }
    Check(test, /*tolerance=*/0);
    test.inputs[0] = Tensor::Vector<int64_t>({w.columns});
    EXPECT_FALSE(Apply(test.operation, test.inputs).ok());
  }
}

// Each column repeats four weights, as one sum of 16 bits would take them.
TEST(IntegerMatMulTest, IsExactOnEitherSideOfEverySaturation) {
  constexpr int64_t kDepth = 16;
  for (const std::vector<int>& four :
       std::vector<std::vector<int>>{{16, 16, 16, 16},
                                     {16, 16, 16, 17},
                                     {-16, -17, -16, -16},
                                     {32, 32, 32, 32},
                                     {32, 32, 32, 33},
                                     {-32, -32, -32, -32},
                                     {-33, -32, -32, -32},
                                     {64, 64, -64, -64},
                                     {64, 65, -64, -64},
                                     {127, -128, 127, -128},
                                     {127, 1, 127, 1},
                                     {127, 2, 0, 0},
                                     {0, 0, -128, -1},
                                     {127, 127, 127, 127},
                                     {-128, -128, -128, -128}}) {
    // Every way to have bytes of 0 and 255 meet them.
    Tensor a = Tensor::Zeros(DType::kUint8, {16, kDepth}).value();
    Tensor b = Tensor::Zeros(DType::kInt8, {kDepth, 1}).value();
    Case test = {ops::kIntegerMatMul, {}, {16, 1}, std::vector<double>(16)};
    for (int64_t k = 0; k < kDepth; ++k) {
      const int64_t which = k % 2 + k / 4 % 2 * 2;
      b.mutable_data<int8_t>()[k] = static_cast<int8_t>(four[which]);
      for (int64_t row = 0; row < 16; ++row) {
        const int x = (row >> which & 1) != 0 ? 255 : 0;
        a.mutable_data<uint8_t>()[row * kDepth + k] = x;
        test.want[row] += x * four[which];
      }
    }
    test.inputs = {a, b};
    Check(test);
  }
}

TEST(IntegerMatMulTest, OctetsOfAllKindsMixAndRoundToBytes) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int64_t rows = dice.Roll(1, 13);
    const int64_t columns = dice.Pick({3, 32, 70});
    constexpr int64_t kDepth = 83;
    const Tensor a = dice.Fill(DType::kUint8, {rows, kDepth});
    Tensor b = dice.Fill(DType::kInt8, {kDepth, columns});
    for (int64_t i = 0; i < b.size(); ++i)
      b.mutable_data<int8_t>()[i] >>= i / columns / 8 % 3;
    const Tensor offsets = dice.Fill(DType::kInt32, {columns});
    const bool is_signed = dice.Flip();
    const bool clamps = dice.Flip();
    ops::EpilogueAttrs epilogue = {.scale = true};
    if (clamps) epilogue.activation = {Activation::kClamp, -3.5F, 40};
    epilogue.quantized = {is_signed ? DType::kInt8 : DType::kUint8, 7};
    Case test = {
        ops::kIntegerMatMul({epilogue}),
        {a, b, Tensor::Scalar<uint8_t>(120), Tensor::Scalar<int8_t>(0), offsets,
         Tensor::Vector<float>(std::vector(columns, 0x1p-8F))},
        {rows, columns}};
    ForEachIndex(test.shape, [&](const Shape& at) {
      double sum = DoubleAt(offsets, at[1]);
      for (int64_t k = 0; k < kDepth; ++k) {
        sum += (DoubleAt(a, at[0] * kDepth + k) - 120) *
               DoubleAt(b, k * columns + at[1]);
      }
      const double y = clamps ? std::clamp(sum / 256, -3.5, 40.0) : sum / 256;
      const double lowest = is_signed ? -128 : 0;
      test.want.push_back(
          std::clamp(std::nearbyint(y) + 7, lowest, lowest + 255));
    });
    Check(test);
  }
}

}  // namespace
}  // namespace sluice::kernel_test
