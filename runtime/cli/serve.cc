#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <functional>
#include <ostream>

#include "absl/cleanup/cleanup.h"
#include "graph/base/status.h"
#include "runtime/cli/commands.h"
#include "runtime/cli/text.h"
#include "runtime/server/listener.h"
#include "runtime/server/router.h"

namespace sluice::cli {
namespace {

// A descriptor that SIGTERM and SIGINT make readable. Threads inherit the mask,
// so this must come before the first of them.
absl::StatusOr<int> StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const int descriptor = signalfd(-1, &signals, SFD_CLOEXEC);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "signalfd");
  return descriptor;
}

RepositoryOptions RepositoryOptionsOf(const Flags& flags, std::ostream& log) {
  RepositoryOptions options{
      .poll_interval = flags.poll_ms == 0 ? absl::InfiniteDuration()
                                          : absl::Milliseconds(flags.poll_ms),
      .load = {.optimize = !flags.no_optimize, .tags = flags.tags},
      .service = {.workers = flags.workers,
                  .max_queue = flags.max_queue,
                  .memory_limit = flags.memory_limit,
                  .max_batch_delay = absl::Microseconds(flags.batch_delay_us)}};
  for (const auto& [name, rows] : flags.batch) {
    options.services[name] = options.service;
    options.services[name].max_batch_size = rows;
  }
  options.on_load = [&log](const std::string& name, int64_t version,
                           const absl::Status& result) {
    log << Printable(absl::StrCat(
               "model ", name, ", version ", version, ": ",
               result.ok() ? "serving" : "not loaded: ", result.message())) +
               "\n"
        << std::flush;
  };
  return options;
}

}  // namespace

absl::Status ServeCommand(const Flags& flags, std::ostream& log) {
  ASSIGN_OR_RETURN(const int stop, StopSignals());
  const absl::Cleanup close_stop = [stop] { close(stop); };

  ASSIGN_OR_RETURN(
      const Repository repository,
      Repository::Open(Engine({.threads = flags.threads}), flags.model,
                       RepositoryOptionsOf(flags, log)));
  if (repository.entries().empty()) {
    log << "no models yet; they belong in " + flags.model + "/NAME/VERSION/\n";
  }
  for (const RepositoryEntry& entry : repository.entries()) {
    if (!entry.service.current() && entry.failures.empty()) {
      log << Printable("model " + entry.name) +
                 " has no version yet, which is a folder named by a number\n";
    }
  }
  for (const auto& [name, rows] : flags.batch) {
    if (!repository.Find(name).ok()) {
      log << Printable("--batch: there is no model " + name) + " yet\n";
    }
  }

  // Only now, since a proxy takes an open port for a replica that can answer.
  ASSIGN_OR_RETURN(server::Listener listener,
                   server::Listener::Bind(flags.host, flags.port));
  log << "listening on " + listener.url() + "\n" << std::flush;
  server::Router router(repository,
                        absl::Milliseconds(flags.request_timeout_ms));
  std::move(listener).Serve(std::bind_front(&server::Router::Handle, &router),
                            flags.max_request_bytes, stop);
  return absl::OkStatus();
}

}  // namespace sluice::cli
