#include "runtime/serving/dispatcher.h"

#include <algorithm>
#include <chrono>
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
  job->done = std::move(done);
  queue_.push_back(*std::move(job));
  WakeWatcher();
  work_arrived_.notify_one();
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

// Takes nothing if the oldest job should wait for company.
std::vector<Job> Dispatcher::TakeBatch(absl::Time now) {
  const Job& oldest = queue_.front();
  std::vector<Queue::iterator> members = {queue_.begin()};
  int64_t room = oldest.rows == 0 ? 0 : options_.max_batch_size - oldest.rows;
  for (auto job = ++queue_.begin(); job != queue_.end() && room > 0; ++job) {
    if (job->rows <= room && oldest.Joins(*job)) {
      members.push_back(job);
      room -= job->rows;
    }
  }
  const absl::Time latest_start = oldest.arrival + options_.max_batch_delay;
  const auto can_wait = [&](Queue::iterator job) {
    return job->request.deadline > latest_start;
  };
  std::vector<Job> batch;
  if (room > 0 && running_ > 0 && !stopping_ && now < latest_start &&
      std::ranges::all_of(members, can_wait)) {
    return batch;
  }
  for (const Queue::iterator job : members) {
    recorder_.Dequeued(now - job->arrival);
    batch.push_back(std::move(*job));
    queue_.erase(job);
  }
  return batch;
}

void Dispatcher::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    work_arrived_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) break;
    const absl::Time now = WallTime();
    std::vector<Job> batch = TakeBatch(now);
    if (batch.empty()) {
      const absl::Duration left =
          queue_.front().arrival + options_.max_batch_delay - now;
      work_arrived_.wait_for(
          lock, absl::ToChronoNanoseconds(std::min(left, absl::Hours(1))));
      continue;
    }
    if (!queue_.empty()) work_arrived_.notify_one();
    ++running_;
    lock.unlock();
    RunAndAnswer(absl::MakeSpan(batch));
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
    for (SharedRun* run : shared_runs_) {
      if (std::ranges::any_of(run->parts, &Cancellation::cancelled)) {
        run->any.Cancel();
      }
    }
    std::vector<std::pair<Job, absl::Status>> unwanted;
    const absl::Time now = WallTime();
    for (auto job = queue_.begin(); job != queue_.end();) {
      if (absl::Status why = job->StillWanted(now); why.ok()) {
        ++job;
      } else {
        unwanted.emplace_back(std::move(*job), std::move(why));
        job = queue_.erase(job);
      }
    }
    watching_ = !queue_.empty() || running_ > 0;
    lock.unlock();
    for (auto& [job, why] : unwanted) Answer(std::move(job), std::move(why));
    lock.lock();
  }
}

// A batch that fails is halved until the job at fault runs alone.
void Dispatcher::RunAndAnswer(absl::Span<Job> jobs) {
  jobs = AnswerUnwanted(jobs);
  while (!jobs.empty()) {
    absl::StatusOr<std::vector<Response>> responses = RunOnce(jobs);
    if (responses.ok()) {
      for (size_t i = 0; i < jobs.size(); ++i) {
        Answer(std::move(jobs[i]), std::move((*responses)[i]));
      }
      return;
    }
    if (jobs.size() == 1) {
      return Answer(std::move(jobs[0]), std::move(responses).status());
    }

    // If some gave up, that explains the failure, and the rest stay together.
    const size_t before = jobs.size();
    jobs = AnswerUnwanted(jobs);
    if (jobs.size() == before) {
      RunAndAnswer(jobs.first(before / 2));
      jobs = AnswerUnwanted(jobs.subspan(before / 2));
    }
  }
}

// The run stops as soon as any of the jobs gives up, because that one may be
// the reason why it takes so long.
absl::StatusOr<std::vector<Response>> Dispatcher::RunOnce(
    absl::Span<const Job> jobs) {
  recorder_.Ran(jobs.size());
  RunOptions options{.memory_limit = options_.memory_limit};
  SharedRun run;
  for (const Job& job : jobs) {
    options.deadline = std::min(options.deadline, job.request.deadline);
    if (job.request.cancellation != nullptr) {
      options.cancellation = job.request.cancellation;
      run.parts.push_back(job.request.cancellation);
    }
  }
  if (run.parts.size() < 2) return RunTogether(jobs, options);

  options.cancellation = &run.any;
  std::unique_lock lock(mutex_);
  shared_runs_.push_back(&run);
  lock.unlock();
  absl::StatusOr<std::vector<Response>> responses = RunTogether(jobs, options);
  lock.lock();
  std::erase(shared_runs_, &run);
  return responses;
}

// Returns the others, which it moves to the front.
absl::Span<Job> Dispatcher::AnswerUnwanted(absl::Span<Job> jobs) {
  const absl::Time now = WallTime();
  size_t wanted = 0;
  for (Job& job : jobs) {
    if (absl::Status why = job.StillWanted(now); !why.ok()) {
      Answer(std::move(job), std::move(why));
    } else if (Job& place = jobs[wanted++]; &place != &job) {
      place = std::move(job);
    }
  }
  return jobs.first(wanted);
}

// Takes the job, so that its version and its callback die outside the lock.
// Callers keep no copy of an error: the system's Abseil counts references where
// ThreadSanitizer cannot see it, so a shared Status looks like a race.
void Dispatcher::Answer(Job job, absl::StatusOr<Response> response) {
  recorder_.Answered(response.status(), WallTime() - job.arrival);
  job.done(std::move(response));
}

}  // namespace sluice::serving
