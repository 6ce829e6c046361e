#ifndef RUNTIME_SERVING_JOB_H_
#define RUNTIME_SERVING_JOB_H_

#include <memory>
#include <optional>
#include <utility>

#include "runtime/callable.h"
#include "sluice/serving.h"

namespace sluice::serving {

// A callback that is called exactly once. Only a want of memory drops one
// unused, so that is then what it says.
class Reply {
 public:
  Reply() = default;
  explicit Reply(Service::Callback callback) : callback_(std::move(callback)) {}
  Reply(Reply&& other) noexcept
      : callback_(std::exchange(other.callback_, {})) {}
  Reply& operator=(Reply other) noexcept {
    callback_.swap(other.callback_);
    return *this;
  }
  ~Reply();

  void operator()(absl::StatusOr<Response> response) {
    std::exchange(callback_, {})(std::move(response));
  }

 private:
  Service::Callback callback_;
};

// An accepted request, bound to the version that was current at that moment.
struct Job {
  // Fills in the default outputs and sorts the inputs by name.
  static absl::StatusOr<Job> Bind(Request request,
                                  std::shared_ptr<const ModelVersion> version);

  // Whether anybody still waits for the answer,
  bool IsWanted(absl::Time now) const;
  // and if not, Cancelled or DeadlineExceeded.
  absl::Status WhyUnwanted() const;

  // Whether the two would run one Callable.
  bool IsLike(const Job& other) const;

  // Gives it its `call`, compiling if need be.
  absl::Status Resolve();
  RunOptions options() const;
  // Once the call has run.
  Response TakeResponse();

  Request request;
  std::shared_ptr<const ModelVersion> version;
  absl::Time arrival;
  size_t memory_limit = 0;
  // A stream's step comes with one, and its request has no inputs or outputs.
  std::shared_ptr<Call> call;
  Reply done;
};

}  // namespace sluice::serving

#endif  // RUNTIME_SERVING_JOB_H_
