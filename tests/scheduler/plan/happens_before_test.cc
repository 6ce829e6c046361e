#include "scheduler/plan/happens_before.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace sluice {
namespace {

TEST(HappensBeforeTest, OrderPassesAnEagerMergeOnlyFromAllItsInputs) {
  const HappensBefore order({{.steps = {0, 1}},
                             {.steps = {2}, .waits = {1}},
                             {.steps = {3}, .waits = {1}},
                             {.steps = {4}, .waits_for_any = {2, 3}},
                             {.steps = {5}, .waits = {2, 3}}});
  EXPECT_TRUE(order.Precedes(1, 4));
  EXPECT_FALSE(order.Precedes(2, 4));
  EXPECT_FALSE(order.Precedes(2, 3));
  EXPECT_TRUE(order.Precedes(3, 5));
  StepSet last = order.LiveUntil({0, 1, 2, 4});
  std::ranges::sort(last);
  EXPECT_EQ(last, (StepSet{2, 4}));
  EXPECT_EQ(order.LiveUntil({2, 3, 5}), StepSet{5});
}

}  // namespace
}  // namespace sluice
