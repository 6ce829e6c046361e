#include "tests/kernels/all_tiles.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "hwy/targets.h"
#include "tests/kernels/harness.h"

namespace sluice::kernel_test {
namespace {

// Prints them too, since they depend on the processor.
TEST(InstructionSetsTest, ThePortableAndTheFastestAreAmongThoseForced) {
  std::vector<std::string> names;
  OnEveryTarget(
      [&] { names.emplace_back(hwy::TargetName(hwy::SupportedTargets())); });
  EXPECT_EQ(names.back(), hwy::TargetName(HWY_STATIC_TARGET));
  std::vector<std::string> rows;
  for (const simd::Tiles& tiles : AllTiles()) rows.emplace_back(tiles.name);
  EXPECT_EQ(rows.front(), "portable");
  EXPECT_EQ(std::ranges::count(rows, simd::ChosenTiles().name), 1);
  std::cout << "Instruction sets: " << absl::StrJoin(names, ", ")
            << "; tiles: " << absl::StrJoin(rows, ", ") << '\n';
}

}  // namespace
}  // namespace sluice::kernel_test
