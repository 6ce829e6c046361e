#ifndef RUNTIME_SERVER_BACKEND_H_
#define RUNTIME_SERVER_BACKEND_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "runtime/server/inference.h"
#include "runtime/server/memory_limit.h"
#include "runtime/server/streams.h"
#include "runtime/server/workers.h"
#include "scheduler/run/memory_budget.h"
#include "sluice/serving.h"

namespace sluice::server {

// Once told to stop, a server gives its requests this long before it cancels
// them. Kubernetes kills a container after 30 seconds.
inline constexpr absl::Duration kDrainTime = absl::Seconds(20);

struct BackendOptions {
  absl::Duration request_timeout;
  size_t max_request_bytes = 0;
  MemoryLimit memory;
  size_t stream_memory = 0;  // 0 for half of the memory limit
  StreamLimits streams;
};

// An engine whose runs count against a budget.
Engine NewBudgetedEngine(const EngineOptions& options);

// What HTTP and gRPC both serve. Thread-safe.
class Backend {
 public:
  // `repository` runs on `engine`, which is from NewBudgetedEngine.
  Backend(const Engine& engine, Repository repository, BackendOptions options);
  // No Caller may be left.
  ~Backend();

  // The version that is served, if it is the one asked for.
  absl::StatusOr<ModelVersion> Served(const ModelAddress& address) const;

  // Whether this replica should get traffic.
  absl::Status Readiness();

  // Returns at once, and finishes `caller` on any thread.
  void Infer(Inference inference,
             const std::shared_ptr<Caller>& caller) noexcept;

  const Repository& repository() const { return repository_; }
  absl::Duration request_timeout() const { return options_.request_timeout; }
  size_t max_request_bytes() const { return options_.max_request_bytes; }
  MemoryBudget& budget() { return *budget_; }
  Streams& streams() { return streams_; }
  Workers& workers() { return workers_; }

 private:
  absl::Status Submit(Inference inference,
                      const std::shared_ptr<Caller>& caller);
  void UpdateLimits();
  void KeepHouse();

  BackendOptions options_;
  const std::shared_ptr<MemoryBudget> budget_;
  const Repository repository_;
  Streams streams_;
  Workers workers_;  // joined before the streams go
  std::atomic<bool> was_ready_ = false;
  absl::Notification stop_;
  std::thread housekeeper_;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_BACKEND_H_
