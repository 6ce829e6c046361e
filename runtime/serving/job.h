#ifndef RUNTIME_SERVING_JOB_H_
#define RUNTIME_SERVING_JOB_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "sluice/serving.h"

namespace sluice::serving {

// An accepted request, bound to the version that was current at that moment.
struct Job {
  // Fills in the default outputs and sorts the inputs by name.
  static absl::StatusOr<Job> Bind(Request request,
                                  std::shared_ptr<const ModelVersion> version);

  // Cancelled or DeadlineExceeded if nobody waits for the answer any more.
  absl::Status StillWanted(absl::Time now) const;

  // Whether the two can share a run: they differ in their first axis at most.
  bool Joins(const Job& other) const;

  Request request;
  std::shared_ptr<const ModelVersion> version;
  // The length of every input's first axis; 0 if the job must run alone.
  int64_t rows = 0;
  absl::Time arrival;
  Service::Callback done;
};

// Runs jobs that join one another as one, and gives each its own outputs. With
// several jobs, an error may be the fault of any.
absl::StatusOr<std::vector<Response>> RunTogether(absl::Span<const Job> jobs,
                                                  const RunOptions& options);

}  // namespace sluice::serving

#endif  // RUNTIME_SERVING_JOB_H_
