#include "runtime/sweeper.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>

#include "absl/cleanup/cleanup.h"
#include "runtime/machine.h"

namespace sluice {
namespace {

// Memory goes back after one whole period without need, so within two.
constexpr std::chrono::milliseconds kPeriod{1500};

}  // namespace

struct Sweeper::Thread {
  explicit Thread(Sweeper& sweeper) {
    // The application's signals are for its own threads.
    sigset_t all;
    sigset_t callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    const absl::Cleanup restore = [&] {
      pthread_sigmask(SIG_SETMASK, &callers, nullptr);
    };
    thread = std::thread([this, &sweeper] {
      while (Sleep() && sweeper.SweepAll()) {
      }
    });
  }

  ~Thread() {
    {
      const std::lock_guard lock(mutex);
      stopping = true;
    }
    woken.notify_one();
    thread.join();
  }

  bool Sleep() {
    std::unique_lock lock(mutex);
    return !woken.wait_for(lock, kPeriod, [&] { return stopping; });
  }

  const int generation = ProcessGeneration();
  std::mutex mutex;
  std::condition_variable woken;
  bool stopping = false;
  std::thread thread;
};

Sweeper::Sweeper() = default;
Sweeper::~Sweeper() { AbandonIfForked(); }

// The child of a fork has no such thread, and must not wait for it.
void Sweeper::AbandonIfForked() {
  if (thread_ == nullptr || thread_->generation == ProcessGeneration()) return;
  std::ignore = thread_.release();
  running_ = false;
}

void Sweeper::Watch(Client& client) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(clients_, &client) == 0) clients_.push_back(&client);
  AbandonIfForked();
  if (running_) return;
  try {
    thread_ = std::make_unique<Thread>(*this);
    running_ = true;
  } catch (const std::system_error&) {
    return;  // The next large run tries again.
  }
}

void Sweeper::Forget(Client& client) {
  const std::lock_guard lock(mutex_);
  std::erase(clients_, &client);
}

bool Sweeper::SweepAll() {
  const std::lock_guard lock(mutex_);
  sweeps_.fetch_add(1, std::memory_order_relaxed);
  if (std::erase_if(clients_, [](Client* one) { return !one->Sweep(); }) > 0) {
    ReturnFreedMemory();
  }
  return running_ = !clients_.empty();
}

}  // namespace sluice
