// sluice-stress: random graphs against the reference interpreter.
//
// Graphs run in child processes, so that a crash, a hang or a sanitizer's
// report is shrunk like any other failure.

#include <getopt.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/stress/shrink.h"
#include "tests/stress/stuck.h"
#include "tests/stress/trial.h"

namespace sluice::stress {
namespace {

constexpr int kSecondsForHang = 120;
constexpr int kSecondsForHangWhileShrinking = 5;
constexpr absl::Duration kTimeToShrink = absl::Seconds(60);
// A race needs several chances to show again.
constexpr int kTriesWhileShrinking = 3;

struct Flags {
  uint64_t seed = 1;
  uint64_t graphs = 1000;
  // Failures to shrink and print; later ones only get their replay command.
  uint64_t shrink = 3;
};

// What a child leaves for its parent.
struct Progress {
  std::atomic<uint64_t> seed;
  char mismatch[1024];
};

Progress& SharedProgress() {
  static auto* const progress = static_cast<Progress*>(
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE,
           MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  return *progress;
}

// Returns the child's status, and sends it SIGALRM once it has spent `seconds`
// on one seed. They are counted one by one, so that a run which is suspended
// and resumed is not taken for one that hangs.
int Supervise(pid_t child, int seconds) {
  sigset_t ended;
  sigemptyset(&ended);
  sigaddset(&ended, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &ended, nullptr);
  constexpr timespec kSecond = {.tv_sec = 1};
  uint64_t seed = SharedProgress().seed;
  int status = 0;
  for (int left = seconds; waitpid(child, &status, WNOHANG) == 0; --left) {
    const uint64_t now = SharedProgress().seed;
    if (std::exchange(seed, now) != now) left = seconds;
    if (left == 0) kill(child, SIGALRM);
    sigtimedwait(&ended, nullptr, &kSecond);
  }
  return status;
}

// Returns the mismatch that `work` returns, or how its process died.
std::string InChild(int seconds, absl::FunctionRef<std::string()> work) {
  Progress& progress = SharedProgress();
  progress.mismatch[0] = '\0';
  std::cout.flush();
  const pid_t child = fork();
  if (child == 0) {
    std::snprintf(progress.mismatch, sizeof progress.mismatch, "%s",
                  work().c_str());
    std::exit(EXIT_SUCCESS);  // LeakSanitizer runs now.
  }
  if (child < 0) return absl::StrCat("no process: ", std::strerror(errno));
  const int status = Supervise(child, seconds);
  if (WIFSIGNALED(status)) {
    return WTERMSIG(status) == SIGALRM
               ? "hang: the run did not end"
               : absl::StrCat("crash: ", strsignal(WTERMSIG(status)));
  }
  return status == 0 ? progress.mismatch : "crash: see the report above";
}

std::string KindOf(const std::string& mismatch) {
  return mismatch.substr(0, mismatch.find(':'));
}

void PrintShrunk(uint64_t seed, std::string mismatch) {
  const auto still_fails = [&](const Case& c) {
    const std::string again = InChild(kSecondsForHangWhileShrinking, [&] {
      close(STDERR_FILENO);
      std::string found;
      for (int i = 0; i < kTriesWhileShrinking && found.empty(); ++i)
        found = Try(c, seed);
      return found;
    });
    if (KindOf(again) != KindOf(mismatch)) return false;
    mismatch = again;
    return true;
  };
  const Case small =
      Shrink(GenerateCase(seed), still_fails, absl::Now() + kTimeToShrink);
  std::cout << Describe(small) << "  gives " << mismatch << '\n';
}

int Run(const char* program, const Flags& flags) {
  Progress& progress = SharedProgress();
  uint64_t failed = 0;
  const auto remains = [&] {
    return progress.seed - flags.seed < flags.graphs;
  };
  for (progress.seed = flags.seed; remains(); ++progress.seed) {
    const std::string mismatch = InChild(kSecondsForHang, [&] {
      ExplainOnAlarm();
      for (;; ++progress.seed) {
        std::string found = Try(GenerateCase(progress.seed), progress.seed);
        if (!found.empty() || progress.seed + 1 - flags.seed == flags.graphs)
          return found;
      }
    });
    if (mismatch.empty()) continue;
    std::cout << "FAILED " << mismatch << "\n  replay: " << program
              << " --seed " << progress.seed << " --graphs 1\n";
    if (++failed <= flags.shrink) PrintShrunk(progress.seed, mismatch);
  }
  std::cout << flags.graphs - failed << " passed, " << failed << " failed\n";
  return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace sluice::stress

int main(int argc, char** argv) {
  sluice::stress::Flags flags;
  uint64_t* const values[] = {&flags.seed, &flags.graphs, &flags.shrink};
  const option options[] = {{"seed", required_argument},
                            {"graphs", required_argument},
                            {"shrink", required_argument},
                            {}};
  bool valid = true;
  for (int index = 0, found = 0; valid && found != -1;) {
    found = getopt_long(argc, argv, "", options, &index);
    valid = found == -1 ? optind == argc
                        : found == 0 && absl::SimpleAtoi(optarg, values[index]);
  }
  if (!valid) {
    std::cerr << "usage: " << argv[0]
              << " [--seed S] [--graphs N] [--shrink FAILURES]\n";
    return 2;
  }
  return sluice::stress::Run(argv[0], flags);
}
