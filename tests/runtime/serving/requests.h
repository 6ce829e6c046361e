#ifndef TESTS_RUNTIME_SERVING_REQUESTS_H_
#define TESTS_RUNTIME_SERVING_REQUESTS_H_

#include <future>
#include <memory>
#include <utility>

#include "sluice/serving.h"
#include "tests/support/tensors.h"

namespace sluice {

using Answer = std::future<absl::StatusOr<Response>>;

inline Answer Send(const Service& service, Request request) {
  auto promise = std::make_shared<std::promise<absl::StatusOr<Response>>>();
  Answer answer = promise->get_future();
  service.RunAsync(std::move(request), [promise](absl::StatusOr<Response> r) {
    promise->set_value(std::move(r));
  });
  return answer;
}

inline absl::StatusOr<Tensor> FirstOutput(Answer& answer) {
  ASSIGN_OR_RETURN(const Response response, answer.get());
  return response.outputs[0].tensor;
}

inline absl::StatusCode CodeOf(Answer& answer) {
  return answer.get().status().code();
}

// Keeps one worker inside a callback, so that later requests queue up. Its
// request lacks inputs, and makes one failed run.
class Blocker {
 public:
  explicit Blocker(const Service& service) {
    auto entered = std::make_shared<std::promise<void>>();
    std::future<void> inside = entered->get_future();
    service.RunAsync({}, [entered, released = release_.get_future().share()](
                             const absl::StatusOr<Response>&) {
      entered->set_value();
      released.wait();
    });
    inside.wait();
  }

  void Release() { release_.set_value(); }

 private:
  std::promise<void> release_;
};

}  // namespace sluice

#endif  // TESTS_RUNTIME_SERVING_REQUESTS_H_
