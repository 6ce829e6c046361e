#include <gtest/gtest.h>

#include "tests/stress/trial.h"
#include "tests/support/graphs.h"

namespace sluice {
namespace {

// From the second iteration on, one of the inner frame's Enters is silent. That
// iteration never ends, so the outer loop gives no result.
TEST(StalledFrameTest, HoldsUpItsLoopThoughNothingReadsIt) {
  TestBuilder b;
  const Output flag = b.Flag("flag");
  Output silent;
  const Output result = b.Repeat(
      b.Int(4), b.Int(0),
      [&](Output i, Output value) {
        const Operation enter =
            ops::kEnter({.frame = "inner", .parallel_iterations = 1});
        silent = b.Add(enter, {flag});
        b.Target(silent);
        b.Target(b.Add(enter, {i}));
        return value;
      },
      1);
  b.Fetch("y", result);
  stress::Case c{std::move(b).Finish().value(), {{{Tensor::Scalar(true)}}}};
  c.graph[c.graph[silent.node].inputs[0].node]
      .attrs.Edit<ops::EnterAttrs>()
      .constant = false;

  ASSERT_TRUE(c.Refresh());
  EXPECT_TRUE(c.requests[0].outcomes[0].fails);
  EXPECT_EQ(stress::Try(c, 1), "");
}

}  // namespace
}  // namespace sluice
