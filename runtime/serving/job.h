#ifndef RUNTIME_SERVING_JOB_H_
#define RUNTIME_SERVING_JOB_H_

#include <memory>
#include <optional>

#include "runtime/callable.h"
#include "sluice/serving.h"

namespace sluice::serving {

// An accepted request, bound to the version that was current at that moment.
struct Job {
  // Fills in the default outputs and sorts the inputs by name.
  static absl::StatusOr<Job> Bind(Request request,
                                  std::shared_ptr<const ModelVersion> version);

  // Cancelled or DeadlineExceeded if nobody waits for the answer any more.
  absl::Status StillWanted(absl::Time now) const;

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
  Service::Callback done;
};

}  // namespace sluice::serving

#endif  // RUNTIME_SERVING_JOB_H_
