#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/substitute.h"
#include "absl/time/clock.h"
#include "graph/tensor/tensor_util.h"
#include "sluice/graph_builder.h"
#include "tests/runtime/serving/requests.h"

namespace sluice {
namespace {

constexpr int64_t kWidth = 256;
constexpr int kForever = -1;

// A TensorFlow 1 decoder. While n is not 0 it counts n down, takes one of two
// layers by its parity, and adds the new state to `all`.
Model Decoder(int threads = 1) {
  std::string text;
  const auto node = [&](const std::string& name, const char* op,
                        const std::vector<std::string>& inputs,
                        const std::string& attrs = "") {
    absl::StrAppend(&text, "node { name: '", name, "' op: '", op, "' ", attrs);
    for (const std::string& input : inputs)
      absl::StrAppend(&text, " input: '", input, "'");
    text += " }\n";
  };
  const std::string frame = "attr { key: 'frame_name' value { s: 'decode' } }";
  const auto invariant = [&](const std::string& name,
                             const std::string& tensor) {
    node(name + "_value", "Const", {},
         "attr { key: 'value' value { tensor { " + tensor + " } } }");
    node(name, "Enter", {name + "_value"},
         frame + " attr { key: 'is_constant' value { b: true } }");
  };
  node("n", "Placeholder", {},
       "attr { key: 'dtype' value { type: DT_INT32 } } attr { key: 'shape' "
       "value { shape {} } }");
  node("x", "Placeholder", {},
       "attr { key: 'dtype' value { type: DT_FLOAT } } attr { key: 'shape' "
       "value { shape { "
       "dim { size: -1 } dim { size: 256 } } } }");
  for (const int i : {0, 1, 2}) {
    invariant(absl::StrCat("c", i),
              absl::StrCat("dtype: DT_INT32 int_val: ", i));
    const Tensor weights = RandomFloats({kWidth, kWidth}, i);
    invariant(absl::StrCat("w", i),
              absl::Substitute(
                  "dtype: DT_FLOAT tensor_shape { dim { size: 256 } dim { "
                  "size: 256 } } tensor_content: '$0'",
                  absl::CEscape({weights.data<char>(), weights.bytes()})));
  }
  for (const std::string name : {"left", "h", "all"}) {
    node(name + "_in", "Enter", {name == "left" ? "n" : "x"}, frame);
    node(name + "_now", "Merge", {name + "_in", name + "_back"});
    node(name + "_if", "Switch", {name + "_now", "go"});
    node(name + "_back", "NextIteration", {name + "_next"});
    node(name, "Exit", {name + "_if"});
  }
  node("more", "NotEqual", {"left_now", "c0"});
  node("go", "LoopCond", {"more"});
  node("left_next", "Sub", {"left_if:1", "c1"});
  node("parity", "FloorMod", {"left_if:1", "c2"});
  node("odd", "Equal", {"parity", "c1"});
  node("side", "Switch", {"h_if:1", "odd"});
  node("p0", "MatMul", {"side:0", "w0"});
  node("p1", "MatMul", {"side:1", "w1"});
  node("p", "Merge", {"p0", "p1"});
  node("q", "MatMul", {"p", "w2"});
  node("r", "Add", {"q", "p"});
  node("h_next", "Sin", {"r"});
  node("all_next", "ConcatV2", {"all_if:1", "h_next", "c0"});
  return Engine({.threads = threads})
      .Load(text, ModelFormat::kGraphDefText)
      .value();
}

Request Decoding(int steps, int64_t rows = 1) {
  return {.inputs = {{"n", Tensor::Scalar(steps)},
                     {"x", RandomFloats({rows, kWidth}, steps)}},
          .outputs = {"h"}};
}

testing::AssertionResult IsAsAlone(const Model& model, const Request& request,
                                   Answer& answer) {
  const absl::StatusOr<Tensor> got = FirstOutput(answer);
  if (!got.ok()) return testing::AssertionFailure() << got.status();
  return testing::AssertionResult(
      Identical(*got, model.Run(request.inputs, request.outputs).value()[0]));
}

std::vector<int> SharersOf(const Trace& trace, const std::string& node) {
  std::vector<int> runs;
  for (const TraceEvent& event : trace.events) {
    if (event.node == node) runs.push_back(event.runs);
  }
  return runs;
}

Service Serve(const Model& model,
              const ServiceOptions& options = {.workers = 1}) {
  Service service(options);
  EXPECT_EQ(service.Publish(model), absl::OkStatus());
  return service;
}

TEST(LockstepTest, UnlikeRequestsShareALoopAndLeaveWhenTheyAreDone) {
  const Model model = Decoder();
  const Service service = Serve(model, {.workers = 1, .max_batch_size = 3});
  std::vector<Request> requests = {Decoding(6), Decoding(1, 3), Decoding(4, 2),
                                   Decoding(2)};
  Trace trace;
  requests[0].trace = &trace;
  Blocker blocker(service);
  std::vector<Answer> answers;
  for (Request& request : requests) {
    request.outputs = {"all"};
    answers.push_back(Send(service, request));
  }
  blocker.Release();
  for (size_t i = 0; i < requests.size(); ++i) {
    EXPECT_TRUE(IsAsAlone(model, requests[i], answers[i])) << i;
  }
  // The fourth finds room when the second has left. A member that the system
  // holds up for its whole turn may miss a product.
  const std::vector<int> sharers = SharersOf(trace, "q");
  ASSERT_EQ(sharers.size(), 6);
  EXPECT_EQ(std::ranges::max(sharers), 3);
  EXPECT_LT(sharers.back(), 3);
}

TEST(LockstepTest, ARequestJoinsAnEndlessOneAndIsNotHeldByIt) {
  const Model model = Decoder();
  const Service service = Serve(model);
  Cancellation cancellation;
  Request endless = Decoding(kForever);
  endless.cancellation = &cancellation;
  Answer never = Send(service, endless);
  while (service.metrics().requests_per_run.sum == 0) std::this_thread::yield();
  Trace trace;
  Request late = Decoding(20, 2);
  late.trace = &trace;
  Answer answer = Send(service, late);
  EXPECT_TRUE(IsAsAlone(model, late, answer));
  EXPECT_EQ(std::ranges::max(SharersOf(trace, "q")), 2);
  cancellation.Cancel();
  EXPECT_EQ(CodeOf(never), absl::StatusCode::kCancelled);
}

TEST(LockstepTest, NorByAnEndlessLoopThatSharesNothing) {
  GraphBuilder g;
  const auto one = g.Constant(Tensor::Scalar<int64_t>(1));
  const auto x = g.Input("x", DType::kFloat32, Shape{-1, kWidth});
  const auto left = g.While(
      {g.Input("n", DType::kInt64, Shape{})},
      [&](const auto& n) {
        return g.Apply("NotEqual", {n[0], one});
      },
      [&](const auto& n) {
        return GraphBuilder::Values{g.Apply("Sub", {n[0], one})};
      });
  const auto scaled = g.Apply("Mul", {x, g.Cast(left[0], DType::kFloat32)});
  g.Output("h",
           g.Apply("MatMul",
                   {scaled, g.Constant(RandomFloats({kWidth, kWidth}, 1))}));
  const Model model = Engine({.threads = 1}).Load(g).value();
  const Service service = Serve(model);
  Cancellation cancellation;
  Request requests[] = {Decoding(0), Decoding(1)};
  requests[0].inputs[0].tensor = Tensor::Scalar<int64_t>(0);
  requests[0].cancellation = &cancellation;
  requests[1].inputs[0].tensor = Tensor::Scalar<int64_t>(3'000'000);
  Blocker blocker(service);
  Answer never = Send(service, requests[0]);
  Answer answer = Send(service, requests[1]);
  blocker.Release();
  EXPECT_TRUE(IsAsAlone(model, requests[1], answer));
  cancellation.Cancel();
  EXPECT_EQ(CodeOf(never), absl::StatusCode::kCancelled);
}

TEST(LockstepTest, MembersThatDropOutLeaveTheOthersUntouched) {
  const Model model = Decoder(/*threads=*/2);
  const Service service = Serve(model, {.workers = 2});
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 8; ++caller) {
    callers.emplace_back([&, caller] {
      std::mt19937 random(caller);
      for (int i = 0; i < 20; ++i) {
        const auto fate = random() % 6;
        Request request =
            Decoding(fate < 2 ? kForever : static_cast<int>(random() % 12),
                     1 + static_cast<int64_t>(random() % 20));
        const absl::Duration wait = absl::Microseconds(random() % 3000);
        Cancellation cancellation;
        request.cancellation = &cancellation;
        if (fate == 0) request.deadline = absl::Now() + wait;
        if (fate == 2) request.inputs[1].tensor = RandomFloats({1, 3}, 0);
        Answer answer = Send(service, request);
        if (fate == 1) {
          absl::SleepFor(wait);
          cancellation.Cancel();
        }
        using enum absl::StatusCode;
        if (fate > 2) {
          EXPECT_TRUE(IsAsAlone(model, request, answer));
        } else {
          EXPECT_EQ(CodeOf(answer), fate == 0   ? kDeadlineExceeded
                                    : fate == 1 ? kCancelled
                                                : kInvalidArgument);
        }
      }
    });
  }
}

}  // namespace
}  // namespace sluice
