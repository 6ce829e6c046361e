#include "runtime/model.h"

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <new>
#include <thread>

#include "runtime/machine.h"
#include "sluice/graph_builder.h"
#include "sluice/sluice.h"
#include "tests/support/tensors.h"

namespace {

// The whole program's heap, as operator new sees it.
std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> live_bytes = 0;
std::atomic<int64_t> peak_bytes = 0;

void* CountedNew(size_t size, size_t alignment) {
  void* block = nullptr;
  if (posix_memalign(&block, alignment, size) != 0) throw std::bad_alloc();
  ++allocations;
  const int64_t live = live_bytes +=
      static_cast<int64_t>(malloc_usable_size(block));
  if (live > peak_bytes) peak_bytes = live;
  return block;
}

void CountedDelete(void* block) {
  live_bytes -= static_cast<int64_t>(malloc_usable_size(block));
  std::free(block);
}

}  // namespace

void* operator new(size_t size) {
  return CountedNew(size, alignof(max_align_t));
}
void* operator new(size_t size, std::align_val_t alignment) {
  return CountedNew(size,
                    std::max(static_cast<size_t>(alignment), sizeof(void*)));
}
void operator delete(void* block) noexcept { CountedDelete(block); }
void operator delete(void* block, size_t) noexcept { CountedDelete(block); }
void operator delete(void* block, std::align_val_t) noexcept {
  CountedDelete(block);
}
void operator delete(void* block, size_t, std::align_val_t) noexcept {
  CountedDelete(block);
}

namespace sluice {
namespace {

using Value = GraphBuilder::Value;
using Values = GraphBuilder::Values;

// for (i = 0; i < n; ++i) x = i % 3 == 0 ? -x : x + 1;
Model LoopWithBranch(const Engine& engine, const Shape& shape) {
  GraphBuilder g;
  const auto number = [&](int64_t value) {
    return g.Constant(Tensor::Scalar(value));
  };
  const Value n = g.Input("n", DType::kInt64, Shape{});
  const Values last = g.While(
      {number(0), g.Input("x", DType::kFloat32, shape)},
      [&](const Values& v) {
        return g.Apply("Less", {v[0], n});
      },
      [&](const Values& v) {
        const Value third = g.Apply(
            "Equal", {g.Apply("FloorMod", {v[0], number(3)}), number(0)});
        const Values x = g.Cond(
            third, [&] { return Values{g.Apply("Neg", {v[1]}, "flip")}; },
            [&] {
              return Values{
                  g.Apply("Add", {v[1], g.Constant(Tensor::Scalar(1.0f))})};
            });
        return Values{g.Apply("Add", {v[0], number(1)}), x[0]};
      });
  g.Output("y", last[1]);
  return engine.Load(g).value();
}

Model OneOp(const std::string& op, const Shape& shape, int threads = 1) {
  GraphBuilder g;
  const Value x = g.Input("features", DType::kFloat32, shape);
  g.Output("result", g.Apply(op, {x}));
  g.Output("same", x);
  return Engine({.threads = threads}).Load(g).value();
}

Tensor Trips(int64_t count) { return Tensor::Scalar(count); }

TEST(ModelTest, RunsALoopWithABranch) {
  const Model model = LoopWithBranch(Engine(), {2});
  ASSERT_OK_AND_ASSIGN(
      const auto outputs,
      model.Run({{"x", Make<float>({2}, {1, 5})}, {"n", Trips(5)}}, {"y"}));
  EXPECT_TRUE(Near(outputs[0], Make<float>({2}, {0, 4})));
}

TEST(ModelTest, BadCallsNameTheCauseAndLeaveTheModelUsable) {
  const Model model = OneOp("Neg", {2});
  const Tensor x = Make<float>({2}, {1, 2});
  EXPECT_TRUE(
      FailsWith(model.Run({{"feature", x}}, {}), "did you mean 'features'"));
  EXPECT_TRUE(FailsWith(model.Run({{"features", x}}, {"reslut"}),
                        "did you mean 'result'"));
  EXPECT_TRUE(FailsWith(model.Run({}, {}), "'features' must be fed"));
  EXPECT_TRUE(FailsWith(model.Run({{"features", x}, {"features", x}}, {}),
                        "given twice"));
  EXPECT_TRUE(
      FailsWith(model.Run({{"features", Tensor()}}, {}), "holds no tensor"));
  EXPECT_TRUE(
      FailsWith(model.Run({{"features", Make<int32_t>({1}, {1})}}, {}),
                "input 'features' must be float32[2], but is int32[1]"));
  EXPECT_TRUE(
      FailsWith(model.Run({{"features", x}}, {}, {}, "serve"), "no signature"));
  EXPECT_TRUE(Near(model.Run({{"features", x}}, {})->at(0),
                   Make<float>({2}, {-1, -2})));
}

TEST(ModelTest, ABuilderMistakeIsReportedByLoad) {
  GraphBuilder g;
  const Value wrong = g.Apply("Tanhh", {g.Input("x", DType::kFloat32)});
  const auto branch = [&] { return Values{wrong}; };
  g.Output("y", g.Cond(wrong, branch, branch)[0]);
  EXPECT_TRUE(
      FailsWith(Engine().Load(g), "no op named 'Tanhh'; did you mean 'Tanh'"));
}

TEST(ModelTest, AResultSharesNothingAndOutlivesTheModel) {
  float data[] = {1, 2};
  const auto outputs =
      OneOp("Neg", {2}).Run({{"features", Tensor::View(data, {2})}}, {"same"});
  data[0] = 9;
  EXPECT_TRUE(Near(outputs->at(0), Make<float>({2}, {1, 2})));
}

TEST(ModelTest, AnUnalignedInputIsRead) {
  const Tensor x = RandomFloats({33}, 1);
  std::vector<char> bytes(x.bytes() + 1);
  std::memcpy(&bytes[1], x.data(), x.bytes());
  const Tensor unaligned = Tensor::View(DType::kFloat32, &bytes[1], {33});
  EXPECT_TRUE(
      Near(OneOp("Neg", {33}).Run({{"features", unaligned}}, {"same"})->at(0),
           x, 0));
}

TEST(CallableTest, ReusesAResultOnlyIfNothingElseRefersToIt) {
  const Callable negate = *OneOp("Neg", {2}).Prepare({"features"}, {"result"});
  Tensor state[] = {Make<float>({2}, {1, 2})};
  Tensor result[1];
  ASSERT_OK(negate.Run(state, result));
  const void* first = result[0].data();
  ASSERT_OK(negate.Run(state, result));
  EXPECT_EQ(result[0].data(), first);

  const Tensor kept = result[0];
  ASSERT_OK(negate.Run({Make<float>({2}, {7, 8})}, result));
  EXPECT_TRUE(Near(kept, Make<float>({2}, {-1, -2})));
  ASSERT_OK(negate.Run(state, state));
  EXPECT_TRUE(Near(state[0], Make<float>({2}, {-1, -2})));
}

TEST(CallableTest, ConcurrentCallersGetTheirOwnResults) {
  const Callable negate =
      *OneOp("Neg", {-1}, 2).Prepare({"features"}, {"result"});
  std::vector<std::jthread> callers;
  for (int caller = 1; caller <= 8; ++caller) {
    callers.emplace_back([&, caller] {
      for (int run = 0; run < 100; ++run) {
        const std::vector<float> x(1 + (run * caller) % 70,
                                   static_cast<float>(caller));
        Tensor y[1];
        ASSERT_OK(negate.Run({Tensor::Vector<float>(x)}, y));
        ASSERT_EQ(std::ranges::count(y[0].values<float>(), -x[0]), x.size());
      }
    });
  }
}

TEST(CallableTest, ATraceHasEachKernelWithItsIteration) {
  Trace trace;
  ASSERT_OK(LoopWithBranch(Engine(), {2})
                .Run({{"x", RandomFloats({2}, 1)}, {"n", Trips(7)}}, {},
                     {.trace = &trace})
                .status());
  std::vector<int64_t> flips;
  for (const TraceEvent& event : trace.events) {
    if (event.node == "flip") flips.push_back(event.iteration);
  }
  EXPECT_EQ(flips, (std::vector<int64_t>{0, 3, 6}));
}

TEST(MemoryTest, AWarmRunWithALoopAndABranchAllocatesNothing) {
  for (const int64_t size : {16, 100'000}) {
    const Callable callable =
        *LoopWithBranch(Engine({.threads = 1}), {size}).Prepare({"n", "x"}, {});
    const Tensor inputs[] = {Trips(20), RandomFloats({size}, 1)};
    Tensor outputs[1];
    const int64_t cold = allocations;
    ASSERT_OK(callable.Run(inputs, outputs));
    const int64_t warm = allocations;
    const bool ok = callable.Run(inputs, outputs).ok();
    const int64_t after = allocations;
    EXPECT_TRUE(ok);
    EXPECT_GT(warm, cold);
    EXPECT_EQ(after, warm);
  }
}

TEST(MemoryTest, AMillionIterationsTakeNoMoreThanAThousand) {
  for (const double grain_ns : {kSerialGrain, kFinestGrain}) {
    const Engine engine({.threads = 1});
    Internals::ImplOf(engine).plan_options.grain_ns = grain_ns;
    const Model model = LoopWithBranch(engine, {16});
    const auto peak_of = [&](int64_t trips) {
      peak_bytes = 0;
      EXPECT_TRUE(
          model.Run({{"n", Trips(trips)}, {"x", RandomFloats({16}, 1)}}, {})
              .ok());
      return peak_bytes.load();
    };
    peak_of(1000);
    const int64_t thousand = peak_of(1000);
    EXPECT_LE(peak_of(1'000'000), thousand + 1024);
  }
}

TEST(MemoryTest, EverChangingShapesReachAFlatLevelThatCanBeGivenBack) {
  const Model model = LoopWithBranch(Engine({.threads = 1}), {-1, -1});
  const Callable callable = *model.Prepare({"n", "x"}, {});
  const std::vector<float> zeros(10'000);
  const int64_t before = live_bytes;
  int64_t halves[2] = {};
  for (int64_t run = 0; run < 10'000; ++run) {
    const int64_t shuffled = run * 7919 % 10'000;
    Tensor outputs[1];
    ASSERT_OK(callable.Run(
        {Trips(2),
         Tensor::View(zeros.data(), {1 + shuffled / 100, 1 + shuffled % 100})},
        outputs));
    halves[run / 5000] = std::max(halves[run / 5000], live_bytes - before);
  }
  EXPECT_LE(halves[1], halves[0] + halves[0] / 100);
  model.ReleaseMemory();
  EXPECT_LT(live_bytes - before, halves[0] / 100);
}

TEST(MemoryTest, ALimitFailsOnlyTheRunThatPassesIt) {
  for (const Model& model :
       {OneOp("Neg", {1 << 16}), LoopWithBranch(Engine(), {1 << 16})}) {
    std::vector<NamedTensor> inputs;
    for (const TensorSpec& spec : model.signatures()[0].inputs) {
      inputs.push_back({spec.name, spec.name == "n"
                                       ? Trips(3)
                                       : RandomFloats(*spec.shape, 1)});
    }
    EXPECT_TRUE(absl::IsResourceExhausted(
        model.Run(inputs, {}, {.memory_limit = 100'000}).status()));
    EXPECT_TRUE(model.Run(inputs, {}, {.memory_limit = 2'000'000}).ok());
  }
}

using Files = std::vector<std::pair<std::string, std::string>>;

template <typename Probe>
auto ProbeWith(Probe probe, const Files& files) {
  const std::filesystem::path root =
      testing::TempDir() + "cgroups" + std::to_string(getpid());
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }
  const auto result = probe(root.string() + "/");
  std::filesystem::remove_all(root);
  return result;
}

std::optional<int> QuotaWith(const Files& files) {
  return ProbeWith(CpuQuota, files);
}

TEST(MachineTest, FreeMemoryIsTheLeastThatAnyLimitLeaves) {
  const Files::value_type machine{"proc/meminfo",
                                  "MemTotal: 90 kB\nMemAvailable: 50 kB\n"};
  EXPECT_EQ(ProbeWith(FreeMemory, {machine}), 50 << 10);
  EXPECT_EQ(ProbeWith(FreeMemory,
                      {machine,
                       {"proc/self/cgroup", "0::/pod/app\n"},
                       {"sys/fs/cgroup/pod/app/memory.max", "max\n"},
                       {"sys/fs/cgroup/pod/memory.max", "9000\n"},
                       {"sys/fs/cgroup/pod/memory.current", "5000\n"},
                       {"sys/fs/cgroup/pod/memory.stat",
                        "anon 4700\ninactive_file 100\nactive_file 200\n"}}),
            4300);
  EXPECT_EQ(
      ProbeWith(FreeMemory,
                {machine,
                 {"proc/self/cgroup", "4:memory:/docker/unseen\n"},
                 {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n"},
                 {"sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n"}}),
      8000);
}

TEST(MachineTest, TheTightestQuotaCounts) {
  EXPECT_EQ(QuotaWith({{"proc/self/cgroup", "0::/pod/app\n"},
                       {"sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"},
                       {"sys/fs/cgroup/pod/cpu.max", "250000 100000\n"},
                       {"sys/fs/cgroup/cpu.max", "800000 100000\n"}}),
            3);
  EXPECT_EQ(
      QuotaWith({{"proc/self/cgroup", "4:cpu,cpuacct:/docker/unseen\n"},
                 {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                 {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
      1);
  EXPECT_EQ(QuotaWith({{"proc/self/cgroup", "0::/\n"},
                       {"sys/fs/cgroup/cpu.max", "max 100000\n"}}),
            std::nullopt);
}

TEST(MachineTest, TheDefaultThreadCountFollowsTheAffinityMask) {
  const std::jthread pinned([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(Engine().threads(), 1);
  });
}

}  // namespace
}  // namespace sluice
