#include <algorithm>

#include "graph/analysis/counted_loops.h"
#include "graph/analysis/deadness.h"
#include "graph/analysis/effects.h"
#include "graph/analysis/frames.h"
#include "graph/analysis/shapes.h"
#include "graph/base/limits.h"
#include "graph/ops/array/array.h"
#include "tests/support/graphs.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

Output Enter(TestBuilder& b, Output value, const std::string& frame,
             bool constant = false) {
  return b.Add(ops::kEnter({.frame = frame, .constant = constant}), {value});
}

TEST(FramesTest, KeepsEachLoopTogether) {
  TestBuilder b;
  const Output n = b.Count("n");
  const Output y = b.Repeat(n, b.Floats("x", {}), [&](Output i, Output outer) {
    return b.Repeat(i, outer, [&](Output, Output v) {
      return b.Named("inner", ops::kNeg, {v});
    });
  });
  const Graph graph = b.Fetching({y});
  ASSERT_OK_AND_ASSIGN(const Frames frames, AnalyzeFrames(graph));
  ASSERT_EQ(frames.size(), 3);
  EXPECT_EQ(frames[frames.frame_of[FindNode(graph, "inner")]].depth, 2);
  for (FrameId frame = 1; frame < frames.size(); ++frame) {
    for (int at = 0; at < graph.size(); ++at) {
      EXPECT_EQ(frames.Within(frames.frame_of[frames.order[at]], frame),
                at >= frames[frame].begin && at < frames[frame].end);
    }
  }
}

TEST(FramesTest, RefusesInputsFromTwoFrames) {
  TestBuilder b;
  const Output x = b.Floats("x", {});
  const Output sum = b.Named("mixed", ops::kAdd, {Enter(b, x, "f"), x});
  EXPECT_TRUE(
      FailsWith(AnalyzeFrames(b.Fetching({b.Add(ops::kExit, {sum})})),
                "node 'mixed' (Add): it has inputs from different frames"));
}

TEST(FramesTest, RefusesNestingBeyondTheLimit) {
  TestBuilder b;
  Output x = b.Floats("x", {});
  for (int depth = 0; depth <= kMaxNesting; ++depth) x = Enter(b, x, "f");
  EXPECT_TRUE(
      FailsWith(AnalyzeFrames(b.Fetching({x})), "nest beyond the limit"));
}

TEST(FramesTest, NoticesAFrameThatWaitsForItself) {
  TestBuilder b;
  const Output out = b.Add(ops::kExit, {Enter(b, b.Floats("x", {}), "f")});
  const Graph graph = b.Fetching({b.Add(ops::kExit, {Enter(b, out, "f")})});
  EXPECT_TRUE(AnalyzeFrames(graph).value().entangled);
}

TEST(PredicatesTest, ArmsOfASwitchChainAddUpToTheWhole) {
  Predicates p;
  const auto a = p.NewAtom();
  const auto b = p.NewAtom();
  const Predicate first = p.Is(a, true);
  const Predicate second = p.And(p.Is(a, false), p.Is(b, true));
  const Predicate third = p.And(p.Is(a, false), p.Is(b, false));
  EXPECT_EQ(p.Or({first, second, third}), kAlways);
  EXPECT_NE(p.Or({first, second}), kAlways);
  EXPECT_EQ(p.And(first, second), kNever);
  EXPECT_TRUE(p.Exclusive(second, third));
  EXPECT_FALSE(p.Exclusive(first, p.Is(b, true)));
  EXPECT_TRUE(p.Implies(third, p.Is(a, false)));
  EXPECT_FALSE(p.Implies(p.Is(a, false), third));
}

TEST(DeadnessTest, ALoopLeavesAsLiveAsItEntered) {
  TestBuilder b;
  const Output x = b.Floats("x", {});
  const Output n = b.Count("n");
  const Output y = b.If(
      b.Flag("p"),
      [&] {
        const Output before = b.Named("before", ops::kNeg, {x});
        const Output last =
            b.Repeat(n, before, [&](Output, Output v) { return v; });
        return b.Named("after", ops::kNeg, {last});
      },
      [&] { return b.Named("other", ops::kNeg, {x}); });
  const Graph graph = b.Fetching({y});
  const Deadness deadness =
      AnalyzeDeadness(graph, AnalyzeFrames(graph).value());
  const auto of = [&](const char* name) {
    return deadness.Of({FindNode(graph, name), 0});
  };
  EXPECT_TRUE(deadness.loops[1].well_formed);
  EXPECT_EQ(of("before"), of("after"));
  EXPECT_TRUE(deadness.predicates.Exclusive(of("after"), of("other")));
  EXPECT_EQ(deadness.Of(graph.fetches[0].output), kAlways);
}

TEST(DeadnessTest, VariablesWithTheirOwnTestsAreAnalysedPessimistically) {
  TestBuilder b;
  Outputs exits;
  for (const char* name : {"p", "q"}) {
    const Output merge = b.AddLoopMerge({Enter(b, b.Flag(name), "f")});
    const Output fork = b.Add(ops::kSwitch, {merge, merge});
    b.AddBackEdge(merge, 1, b.Add(ops::kNextIteration, {fork.WithPort(1)}));
    exits.push_back(b.Add(ops::kExit, {fork}));
  }
  const Graph graph = b.Fetching(exits);
  const Deadness deadness =
      AnalyzeDeadness(graph, AnalyzeFrames(graph).value());
  EXPECT_FALSE(deadness.loops[1].well_formed);
  EXPECT_TRUE(deadness.nodes[graph.fetches[0].output.node].may_be_silent);
  EXPECT_NE(deadness.Of(graph.fetches[0].output), kAlways);
}

// Of a loop over two integers, i and j, beside a fed n.
template <typename Test>
bool IsCounted(int64_t step, Test test, const Op& change_j = ops::kNeg) {
  TestBuilder b;
  const Output n = b.Count("n");
  const auto holds = [&](const Outputs& v) { return test(b, v[0], v[1], n); };
  const auto body = [&](const Outputs& v) {
    return Outputs{b.Add(ops::kAdd, {v[0], b.Int(step)}),
                   b.Add(change_j, {v[1]})};
  };
  Graph graph = b.Fetching(b.While({b.Int(0), n}, holds, body).value());
  const Frames frames = AnalyzeFrames(graph).value();
  InferShapes(graph, frames);
  return FindCountedLoops(graph, frames, AnalyzeDeadness(graph, frames))[1];
}

TEST(CountedLoopsTest, NeedACounterThatRisesToAnInvariant) {
  const auto below_n = [](TestBuilder& b, Output i, Output, Output n) {
    return b.Add(ops::kLess, {i, n});
  };
  const auto below_j = [](TestBuilder& b, Output i, Output j, Output) {
    return b.Add(ops::kLess, {i, j});
  };
  const auto below = [](int64_t trips) {
    return [=](TestBuilder& b, Output i, Output, Output) {
      return b.Add(ops::kLess, {i, b.Int(trips)});
    };
  };
  const auto joined_by = [&](const Op& op) {
    return [&](TestBuilder& b, Output i, Output j, Output n) {
      return b.Add(op, {below_j(b, i, j, n), below_n(b, i, j, n)});
    };
  };
  EXPECT_TRUE(IsCounted(1, below_n));
  EXPECT_TRUE(IsCounted(1, below(100)));
  EXPECT_TRUE(IsCounted(1, joined_by(ops::kLogicalAnd)));
  EXPECT_TRUE(IsCounted(1, below_j, ops::kIdentity));
  EXPECT_FALSE(IsCounted(0, below_n));
  EXPECT_FALSE(IsCounted(1, below_j));
  EXPECT_FALSE(IsCounted(1, below(INT64_MAX)));
  EXPECT_FALSE(IsCounted(1, joined_by(ops::kLogicalOr)));
}

TEST(EffectsTest, AFailureThatALoopAwaitsAnywayIsNoEvent) {
  TestBuilder b;
  const Output table = b.Floats("x", {2, 3});
  const Output index = b.Count("i");
  const auto row = [&](absl::string_view name) {
    return b.Named(name, ops::kGather, {table, index});
  };
  const Output start = b.Add(ops::kIdentity, {row("read")}, {row("unread")});
  Graph graph =
      b.Fetching({b.Repeat(b.Int(INT64_MAX), start, [&](Output, Output x) {
        return b.Add(ops::kNeg, {x});
      })});
  ASSERT_OK_AND_ASSIGN(const Frames frames, AnalyzeFrames(graph));
  InferShapes(graph, frames);
  const Effects effects =
      AnalyzeEffects(graph, frames, AnalyzeDeadness(graph, frames));
  EXPECT_FALSE(effects.is_event[FindNode(graph, "read")]);
  EXPECT_TRUE(effects.is_event[FindNode(graph, "unread")]);
}

TEST(ShapesTest, ALoopVariableKeepsWhatNeverChanges) {
  TestBuilder b;
  const Output row = b.Floats("row", {1, 4});
  Graph graph =
      b.Fetching({b.Repeat(b.Count("n"), row, [&](Output, Output rows) {
        return b.Add(ops::kConcat({.axis = 0}), {rows, row});
      })});
  InferShapes(graph, AnalyzeFrames(graph).value());
  EXPECT_EQ(graph.info(graph.fetches[0].output).ToString(), "float32[?,4]");
}

}  // namespace
}  // namespace sluice
