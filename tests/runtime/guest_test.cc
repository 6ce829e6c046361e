// The library in a process that has other things on its mind.

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <limits>
#include <thread>
#include <vector>

#include "absl/strings/substitute.h"
#include "graph/base/limits.h"
#include "runtime/model.h"
#include "sluice/graph_builder.h"
#include "tests/support/process.h"
#include "tests/support/tensors.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace sluice {
namespace {

using Values = GraphBuilder::Values;

constexpr char kCounter[] = "tests/graph/import/tensorflow/fixtures/version_2";

// y = x * factor, which threads share if x is long.
Model Scaling(const Engine& engine, float factor) {
  GraphBuilder g;
  g.Output("y", g.Apply("Mul", {g.Input("x", DType::kFloat32, Shape{-1}),
                                g.Constant(Tensor::Scalar(factor))}));
  return engine.Load(g).value();
}

Tensor Filled(int64_t size, float value) {
  return Tensor::Vector<float>(std::vector(size, value));
}

bool Doubles(const Model& model, int64_t size) {
  const auto y = model.Run({{"x", Filled(size, 1)}}, {});
  return y.ok() && Identical(y->front(), Filled(size, 2));
}

bool Counts(const Model& model) {
  return model.Run({{"x", Tensor::Scalar<int64_t>(1)}}, {}, {}, "add").ok();
}

bool LooksUp(const Model& model) {
  return model
      .Run({{"x", Tensor::Scalar<std::string>("pear")}}, {}, {}, "look_up")
      .ok();
}

TEST(ForkTest, AChildWorksWhateverOtherThreadsWereDoing) {
  constexpr int64_t kShared = 1 << 18;
  const Engine engine({.threads = 2});
  const Model model = Scaling(engine, 2);
  const Model counter = engine.Load(kCounter).value();
  const std::function<bool()> chores[] = {
      [&] { return Doubles(model, kShared); },
      [&] {
        model.ReleaseMemory();
        return Doubles(model, 1);
      },
      [&] { return Counts(counter) && LooksUp(counter); },
      [&] { return Doubles(Scaling(Engine({.threads = 2}), 2), kShared); }};
  std::vector<std::jthread> threads;
  for (const auto& chore : chores) {
    threads.emplace_back([&chore](const std::stop_token& stop) {
      while (!stop.stop_requested()) EXPECT_TRUE(chore());
    });
  }
  for (int i = 0; i < 25; ++i) {
    ASSERT_TRUE(HoldsInAChild([&] {
      return std::ranges::all_of(chores,
                                 [](const auto& chore) { return chore(); });
    }));
  }
}

TEST(ForkTest, DoesNotWaitForARun) {
  GraphBuilder g;
  const auto x = g.Input("x", DType::kFloat32, Shape{});
  g.Output(
      "y",
      g.While(
          {x},
          [&](const Values& v) {
            return g.Apply("Less", {v[0], g.Constant(Tensor::Scalar(1.0F))});
          },
          [&](const Values& v) {
            return Values{g.Apply("Mul", {v[0], x})};
          })[0]);
  const Model model = Engine().Load(g).value();
  Cancellation cancellation;
  const std::jthread endless([&] {
    EXPECT_TRUE(absl::IsCancelled(model
                                      .Run({{"x", Tensor::Scalar(0.0F)}}, {},
                                           {.cancellation = &cancellation})
                                      .status()));
  });
  for (int i = 0; i < 5; ++i) {
    EXPECT_TRUE(HoldsInAChild([&] {
      return model.Run({{"x", Tensor::Scalar(1.0F)}}, {}).ok();
    }));
  }
  cancellation.Cancel();
}

// Uses the library once the destructors of every shared library have run.
void UseAfterDestructors() {
  // exit flushes streams last of all.
  const auto write = [](void*, const char*, size_t) -> ssize_t {
    std::_Exit(Doubles(Scaling(Engine({.threads = 2}), 2), 1 << 18) ? 0 : 1);
  };
  std::fputc('.', fopencookie(nullptr, "w", {.write = write}));
  std::exit(2);
}

TEST(ExitTest, AThreadMayGoOnWhileTheProcessExits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(UseAfterDestructors(), testing::ExitedWithCode(0), "");
}

// The results under modes that `set` chooses, which must then still hold.
void ExpectDefaultResults(void (*set)(), float x, float factor) {
  constexpr int64_t kSize = 1 << 20;
  const Tensor input = Filled(kSize, x);
  const Tensor want = Filled(kSize, x * factor);
  std::jthread([&] {
    const auto product = [&] {
      const volatile float a = x;
      return std::bit_cast<uint32_t>(a * factor);
    };
    const volatile uint32_t usual = product();
    set();
    const volatile uint32_t odd = product();
    ASSERT_NE(odd, usual);
    for (const int threads : {1, 2}) {
      const Model model = Scaling(Engine({.threads = threads}), factor);
      EXPECT_TRUE(Identical(model.Run({{"x", input}}, {})->front(), want));
      EXPECT_EQ(product(), odd);
    }
  }).join();
}

TEST(FloatModesTest, TheCallersRoundingIsKeptButNotUsed) {
  ExpectDefaultResults([] { std::fesetround(FE_TOWARDZERO); }, 0.1F, 0.1F);
}

#ifdef __x86_64__
TEST(FloatModesTest, TheCallersFlushToZeroIsKeptButNotUsed) {
  constexpr int kFlushAndReadAsZero = 0x8040;
  ExpectDefaultResults([] { _mm_setcsr(_mm_getcsr() | kFlushAndReadAsZero); },
                       std::numeric_limits<float>::min(), 0.5F);
}
#endif

// Loads, runs and destroys a model that negates x, at several grains.
void ExpectNegatesOnASmallStack(
    const std::function<absl::StatusOr<Model>(const Engine&)>& load) {
  std::function<void()> check = [&] {
    for (const double grain_ns : {kSerialGrain, kFinestGrain}) {
      const Engine engine({.threads = 2});
      Internals::ImplOf(engine).plan_options.grain_ns = grain_ns;
      ASSERT_OK_AND_ASSIGN(const Model model, load(engine));
      ASSERT_OK_AND_ASSIGN(const auto y,
                           model.Run({{"x", Tensor::Scalar(1.0F)}}, {"y"}));
      EXPECT_TRUE(Near(y[0], Tensor::Scalar(-1.0F)));
    }
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  pthread_t thread;
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &check), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

// A length-delimited field of a protocol buffer.
std::string Field(int number, const std::string& bytes) {
  std::string head(1, static_cast<char>(number << 3 | 2));
  size_t size = bytes.size();
  for (; size >= 0x80; size >>= 7) head += static_cast<char>(size | 0x80);
  return head + static_cast<char>(size) + bytes;
}

TEST(SmallStackTest, HoldsOnnxLoopsNestedToTheLimit) {
  const auto name = [](const char* stem, int depth) {
    return depth == 0 ? stem : absl::StrCat(stem, depth);
  };
  const auto value = [&](int field, const char* stem, int depth, char type) {
    return Field(field,
                 Field(1, name(stem, depth)) +
                     Field(2, Field(1, std::string{8, type} + Field(2, ""))));
  };
  constexpr char kFloat = 1, kInt64 = 7, kBool = 9;
  std::string node = Field(1, name("x", kMaxNesting)) +
                     Field(2, name("y", kMaxNesting)) + Field(4, "Neg");
  for (int depth = kMaxNesting; depth > 0; --depth) {
    const std::string body =
        Field(1, node) + value(11, "i", depth, kInt64) +
        value(11, "c", depth, kBool) + value(11, "x", depth, kFloat) +
        value(12, "c", depth, kBool) + value(12, "y", depth, kFloat);
    node = Field(1, "once") + Field(1, "") + Field(1, name("x", depth - 1)) +
           Field(2, name("y", depth - 1)) + Field(4, "Loop") +
           Field(5, Field(1, "body") + Field(6, body));
  }
  const std::string once = Field(8, "once") + "\x10\x07\x38\x01";
  const std::string model =
      "\x08\x08" + Field(8, "\x10\x11") +
      Field(7, Field(1, node) + Field(5, once) + value(11, "x", 0, kFloat) +
                   value(12, "y", 0, kFloat));
  ExpectNegatesOnASmallStack([&](const Engine& engine) {
    return engine.Load(model, ModelFormat::kOnnx);
  });
}

TEST(SmallStackTest, HoldsTensorFlowFunctionsNestedToTheLimit) {
  std::string text = R"(
      node { name: "x" op: "Placeholder"
             attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "y" op: "f1" input: "x" }
      library {)";
  for (int depth = 1; depth <= kMaxNesting; ++depth) {
    absl::SubstituteAndAppend(
        &text, R"(
        function {
          signature { name: "f$0" input_arg { name: "x" } output_arg { name: "y" } }
          node_def { name: "call" op: "$1" input: "x" }
          ret { key: "y" value: "call:y:0" } })",
        depth, depth < kMaxNesting ? absl::StrCat("f", depth + 1) : "Neg");
  }
  text += "}";
  ExpectNegatesOnASmallStack([&](const Engine& engine) {
    return engine.Load(text, ModelFormat::kGraphDefText);
  });
}

TEST(SmallStackTest, HoldsBranchesNestedToTheLimit) {
  GraphBuilder g;
  const auto x = g.Input("x", DType::kFloat32, Shape{});
  const auto always = g.Apply("Equal", {x, x});
  const std::function<Values(int)> nest = [&](int depth) {
    if (depth == kMaxNesting) return Values{g.Apply("Neg", {x})};
    return g.Cond(
        always, [&] { return nest(depth + 1); }, [&] { return Values{x}; });
  };
  g.Output("y", nest(0)[0]);
  ExpectNegatesOnASmallStack(
      [&](const Engine& engine) { return engine.Load(g); });
}

}  // namespace
}  // namespace sluice
