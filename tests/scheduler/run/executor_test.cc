#include "scheduler/run/executor.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <set>
#include <string>

#include "absl/time/clock.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/reduce.h"
#include "graph/ops/state/variable.h"
#include "tests/support/graphs.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

class Runner {
 public:
  Runner(Graph graph, double grain_ns, int threads = 1)
      : workers_(threads),
        executor_(Plan::Create(std::move(graph),
                               {.grain_ns = grain_ns, .poison = true})
                      .value(),
                  workers_) {}

  absl::StatusOr<Tensor> Run(absl::Span<const Tensor> feeds,
                             const RunControl& control = {}) {
    std::vector<Tensor> results(executor_.plan().fetch_slots.size());
    RETURN_IF_ERROR(executor_.Run(feeds, absl::MakeSpan(results), control));
    return results[0];
  }

  const Executor& executor() const { return executor_; }
  const Plan& plan() const { return executor_.plan(); }

 private:
  Workers workers_;
  Executor executor_;
};

Tensor Trips(int64_t count) { return Tensor::Scalar(count); }

std::string NameOf(const Plan& plan, NodeId id) {
  return id != kNoNode && plan.graph()[id].origin
             ? plan.graph()[id].origin->name
             : "";
}

class GrainTest : public testing::TestWithParam<double> {};
INSTANTIATE_TEST_SUITE_P(Grains, GrainTest,
                         testing::Values(kFinestGrain, 1, kSerialGrain));

TEST_P(GrainTest, ZeroTripsReturnsTheInitialValueAndRunsNoBody) {
  TestBuilder b;
  const Output n = b.Count("n");
  Runner runner(b.Fetching({b.Repeat(
                    n, b.Int(7),
                    [&](Output, Output) {
                      return b.Named("divide", ops::kDiv, {b.Int(1), b.Int(0)});
                    })}),
                GetParam(), 4);
  EXPECT_TRUE(Near(runner.Run({Trips(0)}), Trips(7)));
  EXPECT_TRUE(FailsWith(runner.Run({Trips(1)}),
                        "node 'divide' (Div), in loop 'loop' at iteration 0"));
  EXPECT_TRUE(Near(runner.Run({Trips(0)}), Trips(7)));
}

TEST_P(GrainTest, VariablesAreAssignedAllAtOnce) {
  for (const int64_t size : {1, 100'000}) {
    TestBuilder b;
    const Output n = b.Count("n");
    const Outputs last =
        b.While(
             {b.Int(0), b.Floats("a", {size}), b.Floats("b", {size})},
             [&](const Outputs& v) {
               return b.Add(ops::kLess, {v[0], n});
             },
             [&](const Outputs& v) {
               return Outputs{b.Add(ops::kAdd, {v[0], b.Int(1)}), v[2], v[1]};
             })
            .value();
    Runner runner(b.Fetching({last[1]}), GetParam(), 4);
    const Tensor first = RandomFloats({size}, 1);
    const Tensor second = RandomFloats({size}, 2);
    EXPECT_TRUE(Near(runner.Run({Trips(3), first, second}), second, 0));
    EXPECT_TRUE(Near(runner.Run({Trips(4), first, second}), first, 0));
  }
}

TEST_P(GrainTest, ADeadFetchIsNamed) {
  TestBuilder b;
  const Output p = b.Flag("p");
  Runner runner(b.Fetching({b.Add(ops::kSwitch, {p, p})}), GetParam());
  EXPECT_TRUE(Near(runner.Run({Tensor::Scalar(false)}), Tensor::Scalar(false)));
  EXPECT_TRUE(
      FailsWith(runner.Run({Tensor::Scalar(true)}), "output 'y' has no value"));
}

// A constant Enter wired to NextIteration goes on after the test has failed.
TEST_P(GrainTest, ADeadlineStopsALoopThatNoTestEnds) {
  TestBuilder b;
  const Output p = b.Flag("p");
  const Output merge =
      b.AddLoopMerge({b.Add(ops::kEnter({.frame = "f"}), {p})});
  const Output always =
      b.Add(ops::kEnter({.frame = "f", .constant = true}), {p});
  b.AddBackEdge(merge, 1, b.Add(ops::kNextIteration, {always}));
  Runner runner(
      b.Fetching({b.Add(ops::kExit, {b.Add(ops::kSwitch, {merge, merge})})}),
      GetParam(), 4);
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      runner
          .Run({Tensor::Scalar(false)},
               {.deadline = absl::Now() + absl::Milliseconds(20)})
          .status()));
}

TEST_P(GrainTest, CancellationStopsAnEndlessLoop) {
  TestBuilder b;
  Runner runner(b.Fetching({b.Repeat(b.Count("n"), b.Int(5),
                                     [](Output, Output v) { return v; })}),
                GetParam(), 4);
  struct : Observer {
    absl::Status OnKernel(const Event& event,
                          absl::FunctionRef<absl::Status()> run) override {
      if (event.iteration == 100) cancelled = true;
      return run();
    }
    std::atomic<bool> cancelled = false;
  } canceller;
  EXPECT_TRUE(absl::IsCancelled(
      runner
          .Run({Trips(INT64_MAX)},
               {.cancelled = &canceller.cancelled, .observer = &canceller})
          .status()));
  EXPECT_TRUE(Near(runner.Run({Trips(3)}), Trips(5)));
}

// Holds each kernel named "meet" until enough of them are running at once.
class Meeting : public Observer {
 public:
  explicit Meeting(size_t needed) : needed_(needed) {}

  absl::Status OnKernel(const Event& event,
                        absl::FunctionRef<absl::Status()> run) override {
    if (NameOf(event.plan, event.node) == "meet") {
      std::unique_lock lock(mutex_);
      if (present_.size() < needed_)
        present_.emplace(event.node, event.iteration);
      arrived_.notify_all();
      // The limit only turns a hang into a failure.
      if (!arrived_.wait_for(lock, std::chrono::minutes(1),
                             [&] { return present_.size() >= needed_; })) {
        return absl::AbortedError("the kernels never ran together");
      }
    }
    return run();
  }

  size_t met() const { return present_.size(); }

 private:
  const size_t needed_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::set<std::pair<NodeId, int64_t>> present_;
};

// A product of this side is estimated at 22 us: enough for a loop to overlap
// its iterations, too little to fill the threads by splitting itself.
constexpr int64_t kSide = 100;

class OverlapTest : public testing::TestWithParam<double> {};
INSTANTIATE_TEST_SUITE_P(Grains, OverlapTest,
                         testing::Values(kFinestGrain, kDefaultGrainNs));

TEST_P(OverlapTest, IndependentNodesRunTogether) {
  TestBuilder b;
  const Output x = b.Floats("x", {kSide, kSide});
  Outputs products;
  for (uint32_t i = 0; i < 4; ++i) {
    products.push_back(b.Named(
        "meet", ops::kMatMul, {x, b.Literal(RandomFloats({kSide, kSide}, i))}));
  }
  Runner runner(b.Fetching({b.Add(ops::kAddN, products)}), GetParam(), 4);
  Meeting meeting(4);
  ASSERT_OK(
      runner.Run({RandomFloats({kSide, kSide}, 9)}, {.observer = &meeting})
          .status());
  EXPECT_EQ(meeting.met(), 4);
}

Graph SumOfIndependentProducts(int64_t parallel_iterations) {
  TestBuilder b;
  const Output n = b.Count("n");
  const Output x = b.Floats("x", {16, kSide, kSide});
  const Output weights = b.Literal(RandomFloats({kSide, kSide}, 1));
  const auto body = [&](Output i, Output sum) {
    const Output product =
        b.Named("meet", ops::kMatMul, {b.Add(ops::kGather, {x, i}), weights});
    return b.Named("add", ops::kAdd, {sum, b.Add(ops::kReduceSum, {product})});
  };
  return b.Fetching(
      {b.Repeat(n, b.Scalar(DType::kFloat32, 0), body, parallel_iterations)});
}

TEST_P(OverlapTest, IndependentIterationsRunTogether) {
  const Tensor feeds[] = {Trips(16), RandomFloats({16, kSide, kSide}, 2)};
  Meeting meeting(4);
  const auto overlapped = Runner(SumOfIndependentProducts(10), GetParam(), 4)
                              .Run(feeds, {.observer = &meeting});
  EXPECT_EQ(meeting.met(), 4);
  EXPECT_TRUE(
      Near(overlapped,
           *Runner(SumOfIndependentProducts(10), kSerialGrain).Run(feeds), 0));
}

TEST_P(OverlapTest, NoMoreIterationsAreOpenThanAllowed) {
  struct : Observer {
    absl::Status OnKernel(const Event& event,
                          absl::FunctionRef<absl::Status()> run) override {
      if (event.iteration > summed + 2)
        return absl::AbortedError("ran too far ahead");
      RETURN_IF_ERROR(run());
      if (NameOf(event.plan, event.node) == "add") summed = event.iteration;
      return absl::OkStatus();
    }
    std::atomic<int64_t> summed = -1;
  } watcher;
  ASSERT_OK(Runner(SumOfIndependentProducts(2), GetParam(), 4)
                .Run({Trips(16), RandomFloats({16, kSide, kSide}, 2)},
                     {.observer = &watcher})
                .status());
  EXPECT_EQ(watcher.summed, 15);
}

// Writes "a" when node a has run, and "~a" when its output has been released.
class Log : public Observer {
 public:
  absl::Status OnKernel(const Event& event,
                        absl::FunctionRef<absl::Status()> run) override {
    RETURN_IF_ERROR(run());
    Write("", NameOf(event.plan, event.node));
    return absl::OkStatus();
  }
  void OnRelease(const Event& event, Output tensor) override {
    if (event.plan.graph()[tensor.node].op == &ops::kMerge) return;
    Write("~", NameOf(event.plan, tensor.node));
  }

  std::string text;

 private:
  void Write(const char* prefix, const std::string& name) {
    const std::lock_guard lock(mutex_);
    if (!name.empty())
      absl::StrAppend(&text, text.empty() ? "" : " ", prefix, name);
  }

  std::mutex mutex_;
};

// With no known size, every tensor comes from the pool.
const Shape kAnyLength = {kUnknownDim};

std::string LogOf(Runner& runner, absl::Span<const Tensor> feeds) {
  Log log;
  EXPECT_EQ(runner.Run(feeds, {.observer = &log}).status(), absl::OkStatus());
  return log.text;
}

TEST(ReleaseTest, EachTensorGoesRightAfterItsLastReader) {
  TestBuilder b;
  const Output a = b.Named("a", ops::kNeg, {b.Floats("x", kAnyLength)});
  const Output c = b.Named("c", ops::kNeg, {b.Named("b", ops::kNeg, {a})});
  const Output d = b.Named("d", ops::kAdd, {a, c});
  Runner runner(b.Fetching({b.Named("e", ops::kNeg, {d})}), kSerialGrain);
  EXPECT_EQ(LogOf(runner, {RandomFloats({5}, 1)}), "a b c ~b d ~a ~c e ~d");
}

TEST(ReleaseTest, TheLastOfSeveralUnorderedReadersReleases) {
  TestBuilder b;
  const Output a = b.Named("a", ops::kNeg, {b.Floats("x", kAnyLength)});
  Outputs readers;
  for (int i = 0; i < 3; ++i) readers.push_back(b.Named("r", ops::kNeg, {a}));
  Runner runner(b.Fetching(readers), kFinestGrain, 4);
  for (int run = 0; run < 100; ++run) {
    ASSERT_EQ(LogOf(runner, {RandomFloats({5}, 1)}), "a r r r ~a");
  }
}

TEST(ReleaseTest, ASkippedBranchReleasesWhatItWouldHaveRead) {
  TestBuilder b;
  const Output p = b.Flag("p");
  const Output x = b.Floats("x", kAnyLength);
  const Output a = b.Named("a", ops::kNeg, {x});
  const Output picked = b.If(
      p,
      [&] {
        return b.Named("sum", ops::kReduceSum, {b.Named("t", ops::kTanh, {a})});
      },
      [&] { return b.Scalar(DType::kFloat32, 0); });
  Runner runner(b.Fetching({b.Named("end", ops::kAdd, {x, picked})}),
                kSerialGrain);
  EXPECT_EQ(LogOf(runner, {Tensor::Scalar(true), RandomFloats({5}, 1)}),
            "a t ~a sum ~t ~sum end");
  EXPECT_EQ(LogOf(runner, {Tensor::Scalar(false), RandomFloats({5}, 1)}),
            "a ~a end");
}

TEST(ReleaseTest, TemporariesGoInEachIterationAndInvariantsAfterTheLast) {
  TestBuilder b;
  const Output n = b.Count("n");
  const Output x = b.Floats("x", kAnyLength);
  const Output invariant = b.Named("k", ops::kNeg, {x});
  const Output last = b.Repeat(n, x, [&](Output, Output v) {
    return b.Named("u", ops::kAdd, {b.Named("t", ops::kTanh, {v}), invariant});
  });
  Runner runner(b.Fetching({b.Named("end", ops::kNeg, {last})}), kSerialGrain);
  EXPECT_EQ(LogOf(runner, {Trips(2), RandomFloats({5}, 1)}),
            "k t u ~t ~u t u ~t ~u ~k end");
}

TEST(PlanTest, ACheapGraphIsOneStrandThatNeedsNoThreads) {
  TestBuilder b;
  const Output n = b.Count("n");
  const Output x = b.Floats("x", {16});
  const Output y = b.Repeat(n, x, [&](Output i, Output v) {
    return b.If(
        b.Add(ops::kLess, {i, b.Int(3)}), [&] { return b.Add(ops::kNeg, {v}); },
        [&] {
          return b.Add(ops::kAdd, {v, x});
        });
  });
  const Runner runner(b.Fetching({y, b.Add(ops::kTanh, {x})}), kDefaultGrainNs,
                      4);
  EXPECT_EQ(runner.plan().root().view.strands.size(), 1);
  EXPECT_TRUE(runner.plan().crossings.empty());
  EXPECT_FALSE(runner.executor().binding().can_use_threads());
}

TEST(PlanTest, AChainOfElementWiseOpsAndViewsNeedsOneBuffer) {
  TestBuilder b;
  Output y = b.Floats("x", {1024});
  for (int i = 0; i < 5; ++i)
    y = b.Add(ops::kReshape, {b.Add(ops::kNeg, {y}), b.Ints({-1, 1 << i})});
  EXPECT_EQ(
      Runner(b.Fetching({y}), kSerialGrain).plan().root().memory.fixed_bytes,
      4096);
}

// Each tower ends in a scalar and has one large temporary.
size_t ArenaOfTwoTowers(bool exclusive) {
  TestBuilder b;
  const Output p = b.Flag("p");
  const Output x = b.Floats("x", {1 << 16});
  const auto tower = [&] {
    return b.Add(ops::kReduceSum, {b.Add(ops::kTanh, {x})});
  };
  const Output y =
      exclusive ? b.If(p, tower, tower) : b.Add(ops::kAdd, {tower(), tower()});
  return Runner(b.Fetching({y}), kFinestGrain).plan().root().memory.fixed_bytes;
}

TEST(PlanTest, ExclusiveBranchesShareMemoryAndParallelOnesDoNot) {
  constexpr size_t kTemporary = 4 << 16;
  EXPECT_LT(ArenaOfTwoTowers(true), 2 * kTemporary);
  EXPECT_GE(ArenaOfTwoTowers(false), 2 * kTemporary);
}

// Cancels the run as a kernel named "cut" begins.
class Canceller final : public Observer {
 public:
  absl::Status OnKernel(const Event& event,
                        absl::FunctionRef<absl::Status()> run) override {
    if (NameOf(event.plan, event.node) == "cut") cancelled = true;
    return run();
  }

  std::atomic<bool> cancelled = false;
};

// Some of the sizes are worth splitting, but not worth a poll afterwards.
TEST_P(GrainTest, AnInterruptedKernelFeedsNoVariable) {
  int interrupted = 0;
  for (int64_t size = 1 << 12; size <= 1 << 19; size *= 2) {
    const Tensor before = RandomFloats({size}, 2);
    const auto variable = std::make_shared<Variable>(
        "v", TensorInfo::Of(DType::kFloat32, {size}));
    ASSERT_OK(variable->Assign(before));
    TestBuilder b;
    const Output y = b.Named("cut", ops::kTanh, {b.Floats("x", {size})});
    b.Target(b.Add(ops::kAssignVariable,
                   {b.Literal(Tensor::Scalar<ObjectPtr>(variable)), y})
                 .AsControl());
    Runner runner(b.Fetching({y}), GetParam(), 2);
    const Tensor x = RandomFloats({size}, 1);
    Canceller canceller;
    const absl::Status status =
        runner
            .Run({x},
                 {.cancelled = &canceller.cancelled, .observer = &canceller})
            .status();
    const bool untouched = Identical(variable->Read().value(), before);
    interrupted += untouched && absl::IsCancelled(status) ? 1 : 0;
    EXPECT_TRUE(untouched ||
                Near(Apply(ops::kTanh, {x}), variable->Read().value()))
        << size;
  }
  EXPECT_GT(interrupted, 0);
}

TEST(ParallelLoopsTest, EveryItemIsVisitedOnce) {
  Workers workers(4);
  ParallelLoops loops;
  std::vector<int> visits(10'007);
  workers.Run([&](TaskGroup* group) {
    for (int round = 0; round < 20; ++round) {
      loops.Run(group, workers.threads(), std::ssize(visits), 1000,
                [&](int64_t begin, int64_t end) {
                  for (int64_t i = begin; i < end; ++i) ++visits[i];
                });
      if (round % 3 == 0) loops.Dismiss();
    }
  });
  EXPECT_EQ(std::ranges::count(visits, 20), visits.size());
}

}  // namespace
}  // namespace sluice
