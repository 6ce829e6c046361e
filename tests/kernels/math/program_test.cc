#include "kernels/simd/program.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

#include "graph/ops/math/elementwise.h"
#include "tests/kernels/harness.h"

namespace sluice::simd {
namespace {

struct Arithmetic {
  const Op& op;
  float (*reference)(float, float);
};

const Arithmetic kArithmetic[] = {
    {ops::kAdd, [](float a, float b) { return a + b; }},
    {ops::kSub, [](float a, float b) { return a - b; }},
    {ops::kMul, [](float a, float b) { return a * b; }},
    {ops::kDiv, [](float a, float b) { return a / b; }},
    {ops::kMaximum,
     [](float a, float b) { return a < b || std::isnan(b) ? b : a; }},
    {ops::kMinimum,
     [](float a, float b) { return a > b || std::isnan(b) ? b : a; }},
};

// Each of the rows has one float more than is computed, which must stay.
void CheckRandomProgram(int length, std::mt19937& random) {
  constexpr int kRows = 6;
  constexpr float kValues[] = {0, -0.0F, 1, -2, 0.3F, 7, 5, -9, INFINITY, NAN};
  std::vector got(kRows, std::vector<float>(length + 1));
  for (std::vector<float>& row : got) {
    for (float& x : row) x = kValues[random() % std::size(kValues)];
  }
  auto want = got;
  std::vector<uint32_t> instructions;
  std::vector<void*> addresses;
  for (int step = 0; step < 5; ++step) {
    const auto& [op, reference] =
        kArithmetic[random() % std::size(kArithmetic)];
    const size_t a = random() % kRows, b = random() % kRows,
                 out = random() % kRows;
    const bool repeats_a = a != out && random() % 4 == 0;
    const bool repeats_b = b != out && random() % 4 == 0;
    instructions.push_back(*InstructionFor(op, repeats_a, repeats_b));
    addresses.insert(addresses.end(),
                     {got[a].data(), got[b].data(), got[out].data()});
    for (int i = 0; i < length; ++i)
      want[out][i] =
          reference(want[a][repeats_a ? 0 : i], want[b][repeats_b ? 0 : i]);
  }
  FindProgram(length)(instructions.data(), instructions.size(),
                      addresses.data(), length);
  for (int row = 0; row < kRows; ++row) {
    for (int i = 0; i <= length; ++i) {
      const float x = got[row][i], y = want[row][i];
      ASSERT_TRUE(std::isnan(y) ? std::isnan(x)
                                : x == y && std::signbit(x) == std::signbit(y))
          << x << " is not " << y << " at " << i << " of " << length;
    }
  }
}

TEST(ProgramTest, GivesWhatItsOpsGiveOneByOne) {
  std::mt19937 random(1);
  kernel_test::OnEveryTarget([&] {
    for (int trial = 0; trial < 20 * kMaxProgramLength; ++trial)
      ASSERT_NO_FATAL_FAILURE(
          CheckRandomProgram(1 + trial % kMaxProgramLength, random));
  });
}

}  // namespace
}  // namespace sluice::simd
