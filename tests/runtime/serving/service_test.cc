#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "sluice/serving.h"
#include "tests/runtime/serving/requests.h"
#include "tests/support/process.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

Model Load(const std::string& name) {
  return Engine({.threads = 1})
      .Load("tests/runtime/serving/models/" + name + ".pbtxt")
      .value();
}

Service Serve(const std::string& name, const ServiceOptions& options) {
  Service service(options);
  EXPECT_EQ(service.Publish(Load(name)), absl::OkStatus());
  return service;
}

int64_t Runs(const Service& service) {
  int64_t runs = 0;
  for (int64_t count : service.metrics().requests_per_run.counts) runs += count;
  return runs;
}

Request Doubling(const Shape& shape, absl::Span<const float> x) {
  return {.inputs = {{"x", Make(shape, x)}}};
}

Request Countdown(int64_t n) {
  return {.inputs = {{"n", Tensor::Vector<int64_t>({n})}}};
}

TEST(ServiceTest, AnswersWithNamedOutputsAndTheVersion) {
  const Service service;
  ASSERT_OK(service.Publish(Load("double"), 7));
  ASSERT_OK_AND_ASSIGN(const Response response,
                       service.Run(Doubling({1, 2}, {1, 2})));
  EXPECT_EQ(response.version, 7);
  ASSERT_EQ(response.outputs.size(), 1);
  EXPECT_EQ(response.outputs[0].name, "y");
  EXPECT_TRUE(Near(response.outputs[0].tensor, Make<float>({1, 2}, {2, 4})));
}

TEST(ServiceTest, IsUnavailableUntilAModelIsPublished) {
  EXPECT_TRUE(absl::IsUnavailable(Service().Run({}).status()));
}

TEST(ServiceTest, RefusesAnotherVersionThanTheOneServed) {
  Request request = Doubling({1, 1}, {1});
  request.version = 2;
  EXPECT_TRUE(absl::IsNotFound(Serve("double", {}).Run(request).status()));
}

TEST(ServiceTest, WarmingUpLeavesAModelsStateAlone) {
  const Service service = Serve("latch", {.workers = 1});
  Answer first = Send(service, {}), second = Send(service, {});
  EXPECT_TRUE(Near(FirstOutput(first), Tensor::Scalar(false)));
  EXPECT_TRUE(Near(FirstOutput(second), Tensor::Scalar(true)));
}

TEST(ServiceTest, AcceptedRequestsFinishOnTheOldVersion) {
  const Service service = Serve("double", {.workers = 1});
  Blocker blocker(service);
  Answer before = Send(service, Doubling({1, 1}, {1}));
  ASSERT_OK(service.Publish(Load("countdown"), 2));
  Answer after = Send(service, Countdown(3));
  blocker.Release();
  EXPECT_EQ(before.get().value().version, 1);
  EXPECT_EQ(after.get().value().version, 2);
}

TEST(ServiceTest, FullQueueRefusesAtOnce) {
  const Service service = Serve("double", {.workers = 1, .max_queue = 2});
  Blocker blocker(service);
  Answer first = Send(service, Doubling({1, 1}, {1}));
  Answer second = Send(service, Doubling({1, 1}, {2}));
  Answer third = Send(service, Doubling({1, 1}, {3}));
  EXPECT_EQ(CodeOf(third), absl::StatusCode::kResourceExhausted);
  EXPECT_EQ(service.metrics().queued, 2);
  blocker.Release();
  EXPECT_TRUE(first.get().ok());
  EXPECT_TRUE(second.get().ok());
  const Metrics metrics = service.metrics();
  EXPECT_EQ(metrics.rejected, 1);
  EXPECT_EQ(metrics.succeeded, 2);
  EXPECT_EQ(metrics.failed, 1);
}

TEST(ServiceTest, WaitingRequestsGiveUpWithoutAWorkerAndAreNotRun) {
  const Service service = Serve("countdown", {.workers = 1});
  Blocker blocker(service);
  Cancellation cancellation;
  Request cancelled = Countdown(1), expiring = Countdown(1);
  cancelled.cancellation = &cancellation;
  expiring.deadline = absl::Now() + absl::Milliseconds(1);
  Answer first = Send(service, cancelled), second = Send(service, expiring);
  cancellation.Cancel();
  EXPECT_EQ(CodeOf(first), absl::StatusCode::kCancelled);
  EXPECT_EQ(CodeOf(second), absl::StatusCode::kDeadlineExceeded);
  blocker.Release();
  EXPECT_EQ(Runs(service), 1);
  EXPECT_EQ(service.metrics().cancelled, 1);
  EXPECT_EQ(service.metrics().expired, 1);
}

TEST(ServiceTest, DeadlineStopsAnEndlessRun) {
  Request request = Countdown(-1);
  request.deadline = absl::Now() + absl::Milliseconds(20);
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(Serve("countdown", {}).Run(request).status()));
}

TEST(ServiceTest, DestructionWaitsForAcceptedRequests) {
  int answered = 0;
  {
    const Service service = Serve("countdown", {.workers = 1});
    for (int i = 0; i < 20; ++i) {
      service.RunAsync(Countdown(1000), [&](const absl::StatusOr<Response>& r) {
        answered += r.ok();
      });
    }
  }
  EXPECT_EQ(answered, 20);
}

TEST(ServiceTest, CallbackMayDropTheLastHandle) {
  auto service = std::make_shared<Service>(Serve("double", {.workers = 1}));
  Blocker blocker(*service);
  service->RunAsync(Doubling({1, 1}, {1}),
                    [service](const absl::StatusOr<Response>&) {});
  Answer later = Send(*service, Doubling({1, 1}, {2}));
  service.reset();
  blocker.Release();
  EXPECT_TRUE(Near(FirstOutput(later), Make<float>({1, 1}, {4})));
}

// Any wait for company would outlast the tests' time limit.
const ServiceOptions kPatient = {
    .workers = 1, .max_batch_size = 4, .max_batch_delay = absl::Hours(1)};

TEST(BatchingTest, LoneRequestDoesNotWait) {
  EXPECT_TRUE(Serve("double", kPatient).Run(Doubling({1, 1}, {1})).ok());
}

TEST(BatchingTest, BadRequestFailsAlone) {
  const Service service = Serve("weights", kPatient);
  Blocker blocker(service);
  std::vector<Answer> answers;
  for (const int id : {0, 1, 1 << 30, 3}) {
    answers.push_back(
        Send(service, {.inputs = {{"ids", Tensor::Vector<int>({id})}}}));
  }
  blocker.Release();
  EXPECT_TRUE(FailsWith(answers[2].get(), "picked"));
  for (const int i : {0, 1, 3}) {
    EXPECT_TRUE(Near(FirstOutput(answers[i]), Tensor::Vector<float>({1})));
  }
}

TEST(ServiceTest, RequestsThatBreakADeclaredShapeRunAlone) {
  const Service service({.workers = 1, .max_batch_size = 8});
  ASSERT_OK(service.Publish(
      Engine().Load("tests/runtime/serving/models/column").value()));
  Blocker blocker(service);
  Answer first = Send(service, Doubling({1}, {1}));
  Answer second = Send(service, Doubling({1}, {10}));
  blocker.Release();
  EXPECT_TRUE(Near(FirstOutput(first), Make<float>({2}, {2, 3})));
  EXPECT_TRUE(Near(FirstOutput(second), Make<float>({2}, {20, 30})));
}

TEST(ServiceTest, TheChildOfAForkAnswersItsOwnRequestsOnly) {
  if (!kChildMayStartThreads) GTEST_SKIP();
  std::optional service = Serve("double", {.workers = 1, .max_batch_size = 8});
  Blocker blocker(*service);
  Answer parents = Send(*service, Doubling({1, 1}, {1}));
  EXPECT_TRUE(HoldsInAChild([&] {
    Answer own = Send(*service, Doubling({1, 1}, {2}));
    const bool right = Near(FirstOutput(own), Make<float>({1, 1}, {4}));
    service.reset();
    return right && parents.wait_for(std::chrono::seconds(0)) ==
                        std::future_status::timeout;
  }));
  blocker.Release();
  EXPECT_TRUE(Near(FirstOutput(parents), Make<float>({1, 1}, {2})));
}

}  // namespace
}  // namespace sluice
