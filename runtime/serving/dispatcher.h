// A service's queue and the threads that empty it.
//
// A worker takes the oldest job at once, and later ones join its gang while no
// other kind is ahead of them. So gangs grow with the load, and a lone request
// never waits.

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
#include "runtime/serving/shift.h"
#include "sluice/serving.h"

namespace sluice::serving {

// Its threads share its ownership, since a callback may drop the last Service.
class Dispatcher final : public std::enable_shared_from_this<Dispatcher>,
                         private Shift::Desk {
 public:
  explicit Dispatcher(const ServiceOptions& options) : options_(options) {}

  // Sees to it that `done` is called, with the error if there is no job.
  void Submit(absl::StatusOr<Job> job, Service::Callback done);

  // Lets the threads end once every job is answered, and waits for that unless
  // one of them is the caller.
  void Shutdown();

  Metrics metrics() const;

 private:
  // These four need the lock.
  absl::Status StartThreads();
  void WakeWatcher();
  Job TakeOldest();
  bool drained() const { return stopping_ && queue_.empty() && running_ == 0; }

  void Work();
  void Watch();
  std::optional<Job> TakeLike(const Job& job) override;
  void Started(size_t runs) override { recorder_.Ran(runs); }
  void Answer(Job job, absl::StatusOr<Response> response) override;

  const ServiceOptions options_;
  Recorder recorder_;

  mutable std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable watch_needed_;
  std::list<Job> queue_;
  std::vector<std::thread> threads_;  // the watcher, then the workers
  int running_ = 0;
  bool watching_ = false;
  bool stopping_ = false;
};

}  // namespace sluice::serving

#endif  // RUNTIME_SERVING_DISPATCHER_H_
