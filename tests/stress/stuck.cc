#include "tests/stress/stuck.h"

#include <execinfo.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <string>

#include "absl/debugging/symbolize.h"

namespace sluice::stress {
namespace {

// Relaxed, so that they hide no race from ThreadSanitizer.
constinit std::array<std::atomic<const Executor*>, 32> watched = {};

void PrintStack(int) {
  void* frames[64];
  const int depth = backtrace(frames, std::size(frames));
  dprintf(STDERR_FILENO, "thread %d\n", gettid());
  for (int i = 0; i < depth; ++i) {
    char name[256] = "?";
    absl::Symbolize(frames[i], name, sizeof name);
    dprintf(STDERR_FILENO, "  %p %s\n", frames[i], name);
  }
}

// Not safe in a signal handler, so a second alarm ends the process anyway.
void Explain(int) {
  signal(SIGALRM, SIG_DFL);
  alarm(10);
  // Little of it shows a sleep, or a machine that stood still, and not a loop.
  dprintf(STDERR_FILENO, "stuck, with %ld s of processor time so far\n",
          clock() / CLOCKS_PER_SEC);
  for (const auto& task :
       std::filesystem::directory_iterator("/proc/self/task")) {
    tgkill(getpid(), std::stoi(task.path().filename()), SIGUSR1);
    usleep(200'000);
  }
  for (const std::atomic<const Executor*>& slot : watched) {
    if (const Executor* executor = slot.load(std::memory_order_relaxed))
      dprintf(STDERR_FILENO, "executor %s", executor->DescribeState().c_str());
  }
  raise(SIGALRM);
}

}  // namespace

void ExplainOnAlarm() {
  signal(SIGUSR1, PrintStack);
  struct sigaction action = {};
  action.sa_handler = Explain;
  action.sa_flags = SA_NODEFER;
  sigaction(SIGALRM, &action, nullptr);
}

Watched::Watched(const Executor& executor) {
  for (const Executor* none = nullptr;
       !watched.at(slot_).compare_exchange_strong(none, &executor,
                                                  std::memory_order_relaxed);
       none = nullptr) {
    ++slot_;
  }
}

Watched::~Watched() {
  watched[slot_].store(nullptr, std::memory_order_relaxed);
}

}  // namespace sluice::stress
