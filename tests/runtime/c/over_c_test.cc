// The C++ interface as an application has it: inline, over the shared library.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sluice/graph_builder.h>
#include <sluice/serving.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <stdexcept>

#include "absl/time/clock.h"

namespace {
std::atomic<int64_t> allocations = 0;
}  // namespace

void* operator new(size_t size) {
  ++allocations;
  if (void* block = std::malloc(size)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

namespace sluice {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Values = GraphBuilder::Values;

constexpr char kDouble[] = "tests/runtime/serving/models/double.pbtxt";

Tensor Row(const std::vector<float>& values) {
  return Tensor::View(values.data(), {1, std::ssize(values)}).Clone();
}

// y = x + x + ..., with `count` inputs x0, x1...
Model Sum(DType dtype, int count) {
  GraphBuilder g;
  GraphBuilder::Value sum = g.Input("x0", dtype);
  for (int i = 1; i < count; ++i) {
    sum = g.Apply("Add", {sum, g.Input("x" + std::to_string(i), dtype)}, "sum");
  }
  g.Output("y", sum);
  return Engine().Load(g).value();
}

// Doubles x until it is 100 or more, which 0 never is.
Model Doubling() {
  GraphBuilder g;
  const auto limit = g.Constant(Tensor::Scalar(100.0F));
  const Values last = g.While(
      {g.Input("x", DType::kFloat32, Shape{})},
      [&](const Values& v) {
        return g.Apply("Less", {v[0], limit});
      },
      [&](const Values& v) {
        return Values{g.Apply("Add", {v[0], v[0]}, "twice")};
      });
  g.Output("y", last[0]);
  return Engine().Load(g).value();
}

TEST(OverCTest, TensorsWork) {
  const Tensor zeros = Tensor::Zeros(DType::kInt64, {2, 1}).value();
  EXPECT_THAT(zeros.values<int64_t>(), ElementsAre(0, 0));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(zeros.data()) % 64, 0);
  EXPECT_EQ(zeros.Reshaped({1, 2})->TypeString(), "int64[1,2]");
  EXPECT_EQ(zeros.Reshaped({-1}).status().message(),
            "cannot reshape int64[2,1] to [?]");
  EXPECT_THAT(Tensor::Zeros(DType::kString, {2})->values<std::string>(),
              ElementsAre("", ""));
  EXPECT_THAT(
      std::string(Tensor::Zeros(DType::kBool, Shape(17, 1)).status().message()),
      HasSubstr("rank 17"));
  EXPECT_EQ(Float16(1.0F).bits, 0x3c00);
  EXPECT_EQ(static_cast<float>(Float16(2049.0F)), 2048);
}

TEST(OverCTest, AModelDeclaresItselfAndRuns) {
  const Model model = Engine({.threads = 2}).Load(kDouble).value();
  const TensorSpec& input = model.signatures().at(0).inputs.at(0);
  EXPECT_EQ(input.name, "x");
  EXPECT_EQ(input.dtype, DType::kFloat32);
  EXPECT_EQ(input.shape, (Shape{-1, -1}));
  const Tensor y = model.Run({{"x", Row({1, 2})}}, {}).value().at(0);
  EXPECT_EQ(y.shape(), (Shape{1, 2}));
  EXPECT_THAT(y.values<float>(), ElementsAre(2, 4));
}

TEST(OverCTest, ASequenceIsTwoTensors) {
  // An ONNX model whose input, a sequence of floats, is also its output.
  const std::string s = "\x0d\x0a\x01s\x12\x08\x22\x06\x0a\x04\x0a\x02\x08\x01";
  const std::string bytes = "\x08\x08\x3a\x1e\x5a" + s + '\x62' + s;
  const Model model = Engine().Load(bytes, ModelFormat::kOnnx).value();
  const TensorSpec& shapes = model.signatures().at(0).outputs.at(1);
  EXPECT_EQ(shapes.name, "s.shapes");
  EXPECT_EQ(shapes.container, "seq(tensor(float))");
  const float values[] = {1, 2, 3};
  const int64_t sizes[] = {2, 1};
  const auto results = model.Run({{"s.values", Tensor::View(values, {3})},
                                  {"s.shapes", Tensor::View(sizes, {2, 1})}},
                                 {});
  EXPECT_THAT(results.value().at(0).values<float>(), ElementsAre(1, 2, 3));
  EXPECT_THAT(results.value().at(1).values<int64_t>(), ElementsAre(2, 1));
}

TEST(OverCTest, ErrorsKeepTheirCodeAndNameTheInput) {
  EXPECT_TRUE(absl::IsNotFound(Engine().Load("absent.onnx").status()));
  const Model model = Sum(DType::kFloat32, 1);
  const float x = 0;
  for (const Tensor& bad :
       {Tensor(), Tensor::Scalar(1), Tensor::View(&x, Shape(20, 1)),
        Tensor::View(&x, {-1})}) {
    const absl::Status status = model.Run({{"x0", bad}}, {}).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    EXPECT_THAT(std::string(status.message()), HasSubstr("input 'x0'"));
  }
}

TEST(OverCTest, StringsCrossWhole) {
  const Tensor text = Tensor::Vector<std::string>({std::string("a\0b", 3), ""});
  const auto joined =
      Sum(DType::kString, 2).Run({{"x0", text}, {"x1", text}}, {});
  EXPECT_THAT(joined->at(0).values<std::string>(),
              ElementsAre(std::string("a\0ba\0b", 6), ""));
}

TEST(OverCTest, AWarmCallAllocatesNothing) {
  for (const int count : {1, 40}) {
    std::vector<std::string> names;
    for (int i = 0; i < count; ++i) names.push_back("x" + std::to_string(i));
    const Callable callable =
        Sum(DType::kFloat32, count).Prepare(names, {}).value();
    const std::vector<Tensor> inputs(count, Row({1}));
    Tensor outputs[1];
    ASSERT_TRUE(callable.Run(inputs, outputs).ok());
    const void* place = outputs[0].data();
    const int64_t before = allocations;
    const bool ok = callable.Run(inputs, outputs).ok();
    EXPECT_EQ(allocations - before, 0);
    EXPECT_TRUE(ok);
    EXPECT_EQ(outputs[0].data(), place);
    EXPECT_THAT(outputs[0].values<float>(), ElementsAre(count));
  }
}

TEST(OverCTest, AnOutputThatIsSharedBorrowedOrFedIsNotOverwritten) {
  const Callable callable = Engine().Load(kDouble)->Prepare({"x"}, {}).value();
  const float own = 7;
  Tensor outputs[] = {Tensor::View(&own, {1, 1})};
  ASSERT_TRUE(callable.Run({Row({1})}, outputs).ok());
  const Tensor first = outputs[0];
  ASSERT_TRUE(callable.Run({Row({5})}, outputs).ok());
  const void* fed = outputs[0].data();
  ASSERT_TRUE(callable.Run(outputs, outputs).ok());
  EXPECT_EQ(own, 7);
  EXPECT_THAT(first.values<float>(), ElementsAre(2));
  EXPECT_THAT(outputs[0].values<float>(), ElementsAre(20));
  EXPECT_NE(outputs[0].data(), fed);
}

TEST(OverCTest, RunOptionsArrive) {
  const Model model = Doubling();
  const auto run = [&](float x, const RunOptions& options) {
    return model.Run({{"x", Tensor::Scalar(x)}}, {}, options).status();
  };
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      run(0, {.deadline = absl::Now() + absl::Milliseconds(5)})));
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(run(0, {.deadline = absl::UnixEpoch()})));
  EXPECT_TRUE(absl::IsResourceExhausted(run(1, {.memory_limit = 1})));
  Cancellation cancellation;
  auto endless =
      std::async([&] { return run(0, {.cancellation = &cancellation}); });
  cancellation.Cancel();
  EXPECT_TRUE(absl::IsCancelled(endless.get()));
  Trace trace;
  ASSERT_TRUE(run(30, {.trace = &trace}).ok());
  std::erase_if(trace.events,
                [](const auto& event) { return event.node != "twice"; });
  ASSERT_EQ(trace.events.size(), 2);
  EXPECT_EQ(trace.events[1].op, "Add");
  EXPECT_EQ(trace.events[1].iteration, 1);
}

TEST(OverCTest, BranchesAreBuiltAndTheirExceptionsPassThrough) {
  GraphBuilder g;
  const auto x = g.Input("x", DType::kInt32, Shape{1});
  const auto flag = g.Input("flag", DType::kBool, Shape{});
  const auto twice = [&] { return Values{g.Concat({x, x}, 0)}; };
  g.Output("y", g.Cast(g.Cond(flag, twice, [&] { return Values{x}; })[0],
                       DType::kFloat32));
  const auto y = Engine().Load(g)->Run(
      {{"x", Tensor::Vector<int32_t>({3})}, {"flag", Tensor::Scalar(true)}},
      {});
  EXPECT_THAT(y->at(0).values<float>(), ElementsAre(3, 3));

  const auto fail = []() -> Values { throw std::runtime_error("mine"); };
  EXPECT_THROW(g.Cond(flag, fail, twice), std::runtime_error);
  GraphBuilder misspelt;
  misspelt.Apply("Ad", {});
  EXPECT_THAT(std::string(Engine().Load(misspelt).status().message()),
              HasSubstr("did you mean 'Add'"));
}

TEST(OverCTest, ACustomOpRunsThrowsAndIsReleased) {
  constexpr char kGraph[] = R"(
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
    node { name: "y" op: "Greet" input: "x" attr { key: "with" value { s: "hello " } } })";
  const auto witness = std::make_shared<int>();
  {
    const auto greet = [witness](absl::Span<const Tensor> inputs,
                                 const CustomOp::Attributes& attributes)
        -> absl::StatusOr<std::vector<Tensor>> {
      const std::string& name = inputs[0].values<std::string>()[0];
      if (name.empty()) return absl::AbortedError("nobody");
      if (name == "?") throw std::runtime_error("who");
      return std::vector{Tensor::Scalar(
          attributes.at("with").values<std::string>()[0] + name)};
    };
    const LoadOptions options{.custom_ops = {{"Greet", {{"out"}}, greet}}};
    EXPECT_FALSE(Engine().Load("{", ModelFormat::kGraphDefText, options).ok());
    const Model model =
        Engine().Load(kGraph, ModelFormat::kGraphDefText, options).value();
    const auto run = [&](const std::string& name) {
      return model.Run({{"x", Tensor::Scalar(name)}}, {});
    };
    EXPECT_THAT(run("you")->at(0).values<std::string>(),
                ElementsAre("hello you"));
    EXPECT_TRUE(absl::IsAborted(run("").status()));
    EXPECT_THAT(std::string(run("?").status().message()),
                HasSubstr("threw: who"));
  }
  EXPECT_EQ(witness.use_count(), 1);
}

TEST(OverCTest, AServiceAnswersAndCounts) {
  const Service service;
  EXPECT_FALSE(service.current());
  EXPECT_TRUE(absl::IsUnavailable(service.Run({}).status()));
  ASSERT_TRUE(service.Publish(Engine().Load(kDouble).value(), 4).ok());
  EXPECT_EQ(service.current()->number, 4);
  EXPECT_TRUE(absl::IsNotFound(service.Run({.version = 0}).status()));

  std::promise<absl::StatusOr<Response>> promise;
  service.RunAsync({.inputs = {{"x", Row({3})}}},
                   [&](absl::StatusOr<Response> answer) {
                     promise.set_value(std::move(answer));
                   });
  for (const auto& response : {promise.get_future().get(),
                               service.Run({.inputs = {{"x", Row({3})}}})}) {
    EXPECT_EQ(response->version, 4);
    EXPECT_EQ(response->outputs.at(0).name, "y");
    EXPECT_THAT(response->outputs[0].tensor.values<float>(), ElementsAre(6));
  }
  const Metrics metrics = service.metrics();
  EXPECT_EQ(metrics.succeeded, 2);
  EXPECT_EQ(metrics.failed, 2);
  EXPECT_EQ(metrics.requests_per_run.sum, 2);
  EXPECT_EQ(metrics.latency_seconds.counts.size(),
            metrics.latency_seconds.bounds.size() + 1);
}

TEST(OverCTest, AStreamKeepsForksAndForgetsItsState) {
  const Model model = Engine().Load(kDouble).value();
  const Service service;
  ASSERT_TRUE(service.Publish(model).ok());
  const StreamOptions options = {.state = {{"x", "y"}}};
  for (const Stream& stream :
       {model.NewStream(options).value(), service.NewStream(options).value()}) {
    ASSERT_TRUE(stream.Run({{"x", Row({3})}}).ok());
    const Stream fork = stream.Fork().value();
    stream.Reset();
    EXPECT_TRUE(absl::IsInvalidArgument(stream.Run({}).status()));
    Trace trace;
    const auto outputs = fork.Run({}, {"y"}, {.trace = &trace}).value();
    EXPECT_THAT(outputs.at(0).tensor.values<float>(), ElementsAre(12));
    EXPECT_EQ(trace.events.at(0).runs, 1);
  }
  Trace trace;
  ASSERT_TRUE(service.Run({.inputs = {{"x", Row({3})}}, .trace = &trace}).ok());
  EXPECT_FALSE(trace.events.empty());
}

TEST(OverCTest, ARepositoryLoadsReportsAndLists) {
  const fs::path folder = fs::path(testing::TempDir()) /
                          ("sluice_over_c_" + std::to_string(getpid()));
  for (const char* version : {"full/1", "m/1", "m/2"}) {
    fs::create_directories(folder / version);
    fs::copy_file("docs/examples/speller/speller.pb",
                  folder / version / "model.pb");
  }
  std::ofstream(folder / "m/2/model.pb") << "no graph";
  std::vector<std::string> heard;
  const auto hear = [&](const std::string& name, int64_t version,
                        const absl::Status& result) {
    heard.push_back(name + std::to_string(version) + (result.ok() ? "" : "!"));
  };
  const Repository repository =
      Repository::Open(Engine(), folder,
                       {.poll_interval = absl::InfiniteDuration(),
                        .services = {{"full", {.max_queue = 0}}},
                        .on_load = hear})
          .value();
  EXPECT_THAT(heard, ElementsAre("full1", "m2!", "m1"));
  const Request request{.inputs = {{"digits", Tensor::Vector<int32_t>({7})}}};
  EXPECT_THAT(repository.Find("m")
                  ->Run(request)
                  ->outputs[0]
                  .tensor.values<std::string>(),
              ElementsAre("seven."));
  EXPECT_TRUE(absl::IsResourceExhausted(
      repository.Find("full")->Run(request).status()));
  const RepositoryEntry entry = repository.entries().at(1);
  EXPECT_EQ(entry.name, "m");
  EXPECT_EQ(entry.service.current()->number, 1);
  EXPECT_FALSE(entry.failures.at(2).ok());
  fs::remove_all(folder / "m");
  ASSERT_TRUE(repository.Refresh().ok());
  EXPECT_TRUE(absl::IsNotFound(repository.Find("m").status()));
  fs::remove_all(folder);
}

}  // namespace
}  // namespace sluice
