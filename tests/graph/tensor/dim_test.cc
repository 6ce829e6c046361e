#include "graph/tensor/dim.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "graph/tensor/symbols.h"

namespace sluice {
namespace {

// A feed whose dimensions are the symbols' values.
std::vector<Tensor> FeedOf(const Shape& shape) {
  return {Tensor::View(DType::kBool, nullptr, shape)};
}

TEST(DimTest, EqualFormulasAreOne) {
  Symbols symbols;
  const Dim a = symbols.OfFeed(0, 0, std::nullopt);
  const Dim b = symbols.OfFeed(0, 1, std::nullopt);
  EXPECT_EQ((a + 1) * b, b + a * b);
  EXPECT_EQ(a + b - a, b);
  EXPECT_EQ(FloorQuotient(a * b * 384, a * b * 32), 12);
  EXPECT_EQ(FloorQuotient((a + b) * (a + 2), a + b), a + 2);
  EXPECT_EQ(FloorQuotient(4 * a + 7, 2), 2 * a + 3);
  EXPECT_EQ(MinOf(a, a + 1), a);
  EXPECT_EQ(MinOf(a, b), MinOf(b, a));
  EXPECT_EQ(MaxOf(a, 0), a);
  EXPECT_EQ((2 * a - 1).ToString(), "2*s0-1");
  EXPECT_FALSE((a + Dim()).is_known());
}

TEST(DimTest, AnAnswerThatDependsOnTheFeedsBecomesAGuard) {
  Symbols symbols;
  const Dim a = symbols.OfFeed(0, 0, std::nullopt);
  const Dim b = symbols.OfFeed(0, 1, std::nullopt);
  EXPECT_EQ(IsEqual(a, a + 1, /*likely=*/true), false);
  EXPECT_EQ(IsEqual(a, b, /*likely=*/true), true);
  EXPECT_EQ(IsEqual(b, a, /*likely=*/false), true) << "it was asked before";
  Sizes sizes;
  EXPECT_TRUE(symbols.Evaluate(FeedOf({3, 3}), sizes));
  EXPECT_FALSE(symbols.Evaluate(FeedOf({3, 1}), sizes));
}

TEST(DimTest, AnExampleOverrulesWhatIsLikely) {
  Symbols symbols;
  const Dim a = symbols.OfFeed(0, 0, 0);
  EXPECT_FALSE(IsPositive(a));
  Sizes sizes;
  EXPECT_TRUE(symbols.Evaluate(FeedOf({0}), sizes));
  EXPECT_FALSE(symbols.Evaluate(FeedOf({1}), sizes));
}

TEST(DimTest, NothingIsAssumedOfData) {
  Symbols symbols;
  const Dim count = symbols.OfData(/*axis=*/0, /*depth=*/0);
  EXPECT_FALSE((count + 1).is_sized());
  EXPECT_EQ(IsEqual(count, 5, /*likely=*/true), std::nullopt);
  EXPECT_EQ(IsLess(count, count + 1, /*likely=*/false), true);
}

// Each formula is built beside plain arithmetic on one set of values.
TEST(DimTest, RandomFormulasAgreeWithArithmetic) {
  int formulas = 0;
  for (int seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](size_t n) {
      return static_cast<int64_t>(random() % n);
    };
    const Shape shape = {below(6), below(6), below(40)};
    Symbols symbols;
    std::vector<std::pair<Dim, int64_t>> pool;
    for (int axis = 0; axis < 3; ++axis) {
      pool.emplace_back(symbols.OfFeed(0, axis, std::nullopt), shape[axis]);
      const int64_t number = below(9) - 3;
      pool.emplace_back(Dim::Integer(number), number);
    }
    while (pool.size() < 24) {
      const auto [a, x] = pool[below(pool.size())];
      const auto [b, y] = pool[below(pool.size())];
      const int64_t floor = y > 0 ? (x - ((x % y) + y) % y) / y : 0;
      const std::pair<Dim, int64_t> results[] = {
          {a + b, x + y},
          {a - b, x - y},
          {a * b, x * y},
          {MinOf(a, b), std::min(x, y)},
          {MaxOf(a, b), std::max(x, y)},
          {y > 0 ? FloorQuotient(a, b) : Dim(), floor}};
      const auto& result = results[below(6)];
      if (result.first.is_known() && std::abs(result.second) < 1'000'000) {
        pool.push_back(result);
      }
    }
    Sizes sizes;
    ASSERT_TRUE(symbols.Evaluate(FeedOf(shape), sizes));
    for (const auto& [dim, value] : pool) {
      ASSERT_EQ(sizes[dim], value) << dim.ToString() << ", seed " << seed;
      ASSERT_LE(LowOf(dim), value) << dim.ToString() << ", seed " << seed;
      ASSERT_GE(HighOf(dim), value) << dim.ToString() << ", seed " << seed;
      formulas += dim.is_number() ? 0 : 1;
    }
  }
  EXPECT_GT(formulas, 3000);
}

}  // namespace
}  // namespace sluice
