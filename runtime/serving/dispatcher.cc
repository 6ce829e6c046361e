#include "runtime/serving/dispatcher.h"

#include <algorithm>
#include <chrono>
#include <new>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "scheduler/run/clock.h"

namespace sluice::serving {
namespace {

// A Cancellation is only a flag, so it has to be polled.
constexpr std::chrono::milliseconds kWatchInterval(5);

}  // namespace

void Dispatcher::Submit(absl::StatusOr<Job> job, Service::Callback done) {
  if (!job.ok()) {
    recorder_.Answered(job.status(), absl::ZeroDuration());
    return done(std::move(job).status());
  }
  if (options_.memory_limit > 0 &&
      (job->memory_limit == 0 || job->memory_limit > options_.memory_limit)) {
    job->memory_limit = options_.memory_limit;
  }
  // Made here, so that nothing can fail once the job has its callback.
  std::list<Job> arrival;
  arrival.push_back(*std::move(job));
  std::unique_lock lock(mutex_);
  absl::Status admission =
      std::ssize(queue_) < options_.max_queue
          ? StartThreads()
          : absl::ResourceExhaustedError(absl::StrCat(
                "overloaded: ", queue_.size(), " requests are waiting"));
  if (!admission.ok()) {
    lock.unlock();
    recorder_.Rejected();
    return done(std::move(admission));
  }
  arrival.front().done = Reply(std::move(done));
  // Whoever takes a job wakes a worker for the next, so one call serves a whole
  // burst. Waking costs the submitter a quarter of a small request.
  const bool is_first = queue_.empty();
  queue_.splice(queue_.end(), arrival);
  WakeWatcher();
  lock.unlock();
  if (is_first) work_arrived_.notify_one();
}

// Threads start on demand, since a repository may hold many quiet models.
absl::Status Dispatcher::StartThreads() {
  try {
    if (threads_.empty()) {
      threads_.emplace_back(&Dispatcher::Watch, shared_from_this());
    }
    const int64_t workers = std::ssize(threads_) - 1;
    if (workers < options_.workers &&
        workers <= running_ + std::ssize(queue_)) {
      threads_.emplace_back(&Dispatcher::Work, shared_from_this());
    }
  } catch (const std::system_error& error) {
    if (threads_.size() < 2) {
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot start a thread: ", error.what()));
    }
  }
  return absl::OkStatus();
}

void Dispatcher::WakeWatcher() {
  if (!std::exchange(watching_, true)) watch_needed_.notify_one();
}

void Dispatcher::Shutdown() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  std::vector<std::thread> threads = std::move(threads_);
  lock.unlock();
  work_arrived_.notify_all();
  watch_needed_.notify_one();
  const bool from_callback = std::ranges::count(
      threads, std::this_thread::get_id(), &std::thread::get_id);
  for (std::thread& thread : threads) {
    from_callback ? thread.detach() : thread.join();
  }
}

Metrics Dispatcher::metrics() const {
  Metrics metrics = recorder_.Read();
  const std::lock_guard lock(mutex_);
  metrics.queued = std::ssize(queue_);
  return metrics;
}

Job Dispatcher::TakeOldest() {
  Job job = std::move(queue_.front());
  queue_.pop_front();
  recorder_.Dequeued(WallTime() - job.arrival);
  return job;
}

std::optional<Job> Dispatcher::TakeLike(const Job& job) {
  const std::lock_guard lock(mutex_);
  if (queue_.empty() || !queue_.front().IsLike(job)) return std::nullopt;
  return TakeOldest();
}

void Dispatcher::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    work_arrived_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) break;
    Job job = TakeOldest();
    if (!queue_.empty()) work_arrived_.notify_one();
    ++running_;
    lock.unlock();
    try {
      Shift(*this, {options_.max_batch_size, options_.max_batch_delay})
          .Work(std::move(job));
    } catch (const std::bad_alloc&) {
      // Each job that it had taken has been answered by its Reply.
    }
    lock.lock();
    --running_;
  }
  watch_needed_.notify_one();
}

// Answers for the jobs that expire or are cancelled while all workers are busy.
void Dispatcher::Watch() {
  std::unique_lock lock(mutex_);
  while (true) {
    watch_needed_.wait(lock, [&] { return watching_ || drained(); });
    if (watch_needed_.wait_for(lock, kWatchInterval,
                               [&] { return drained(); })) {
      return;
    }
    std::list<Job> unwanted;
    const absl::Time now = WallTime();
    for (auto next = queue_.begin(); next != queue_.end();) {
      const auto job = next++;
      if (!job->IsWanted(now)) unwanted.splice(unwanted.end(), queue_, job);
    }
    watching_ = !queue_.empty() || running_ > 0;
    lock.unlock();
    for (; !unwanted.empty(); unwanted.pop_front()) {
      Job& job = unwanted.front();
      absl::Status why = job.WhyUnwanted();
      Answer(std::move(job), std::move(why));
    }
    lock.lock();
  }
}

// Takes the job, so that its version and its callback die outside the lock.
// Callers keep no copy of an error: the system's Abseil counts references where
// ThreadSanitizer cannot see it, so a shared Status looks like a race.
void Dispatcher::Answer(Job job, absl::StatusOr<Response> response) {
  recorder_.Answered(response.status(), WallTime() - job.arrival);
  job.done(std::move(response));
}

}  // namespace sluice::serving
