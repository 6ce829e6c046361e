// A service's queue and the threads that empty it.
//
// A worker takes the oldest job and every later one that joins it. It holds
// such a batch back, for max_batch_delay at most, only while the batch has room
// and another run is in progress. So batches grow with the load, and a lone
// request never waits.

#ifndef RUNTIME_SERVING_DISPATCHER_H_
#define RUNTIME_SERVING_DISPATCHER_H_

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/serving/job.h"
#include "runtime/serving/recorder.h"
#include "sluice/serving.h"

namespace sluice::serving {

// Its threads share its ownership, since a callback may drop the last Service.
class Dispatcher : public std::enable_shared_from_this<Dispatcher> {
 public:
  explicit Dispatcher(const ServiceOptions& options) : options_(options) {}

  // Sees to it that `done` is called, with the error if there is no job.
  void Submit(absl::StatusOr<Job> job, Service::Callback done);

  // Lets the threads end once every job is answered, and waits for that unless
  // one of them is the caller.
  void Shutdown();

  Metrics metrics() const;

 private:
  using Queue = std::list<Job>;

  // A run can watch one Cancellation, and a batch has one for each job.
  struct SharedRun {
    std::vector<const Cancellation*> parts;
    Cancellation any;
  };

  // These four need the lock.
  absl::Status StartThreads();
  void WakeWatcher();
  std::vector<Job> TakeBatch(absl::Time now);
  bool drained() const { return stopping_ && queue_.empty() && running_ == 0; }

  void Work();
  void Watch();
  void RunAndAnswer(absl::Span<Job> jobs);
  absl::StatusOr<std::vector<Response>> RunOnce(absl::Span<const Job> jobs);
  absl::Span<Job> AnswerUnwanted(absl::Span<Job> jobs);
  void Answer(Job job, absl::StatusOr<Response> response);

  const ServiceOptions options_;
  Recorder recorder_;

  mutable std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable watch_needed_;
  Queue queue_;
  std::vector<SharedRun*> shared_runs_;
  std::vector<std::thread> threads_;  // the watcher, then the workers
  int running_ = 0;
  bool watching_ = false;
  bool stopping_ = false;
};

}  // namespace sluice::serving

#endif  // RUNTIME_SERVING_DISPATCHER_H_
