#include <memory>
#include <ostream>
#include <thread>
#include <utility>

#include "graph/base/status.h"
#include "runtime/cli/commands.h"
#include "runtime/cli/stop_signals.h"
#include "runtime/cli/text.h"
#include "runtime/server/backend.h"
#include "runtime/server/grpc/grpc_server.h"
#include "runtime/server/http/http_server.h"

namespace sluice::cli {
namespace {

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

server::BackendOptions BackendOptionsOf(const Flags& flags) {
  return {
      .request_timeout = absl::Milliseconds(flags.request_timeout_ms),
      .max_request_bytes = flags.max_request_bytes,
      .memory = server::MemoryLimit(flags.max_memory),
      .stream_memory = flags.stream_memory,
      .streams = {flags.max_streams,
                  absl::Milliseconds(flags.stream_timeout_ms), flags.states}};
}

void LogWhatIsAmiss(const Flags& flags, server::Backend& backend,
                    std::ostream& log) {
  const Repository& repository = backend.repository();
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
  for (const auto& [name, options] : flags.states) {
    const absl::StatusOr<ModelVersion> served = backend.Served({name});
    const absl::Status paired =
        served.ok() ? backend.streams().PairsOf(name, served->model).status()
                    : served.status();
    if (!paired.ok()) {
      log << Printable(absl::StrCat("--state: ", paired.message())) + "\n";
    }
  }
}

}  // namespace

absl::Status ServeCommand(const Flags& flags, std::ostream& log) {
  // Leaves time to cancel what the drain did not finish.
  StopSignals signals(server::kDrainTime + absl::Seconds(4));
  const Engine engine = server::NewBudgetedEngine({.threads = flags.threads});
  server::BackendOptions options = BackendOptionsOf(flags);
  ASSIGN_OR_RETURN(
      Repository repository,
      Repository::Open(engine, flags.model, RepositoryOptionsOf(flags, log)));
  server::Backend backend(engine, std::move(repository), std::move(options));
  LogWhatIsAmiss(flags, backend, log);

  // Only now, since a proxy takes an open port for a replica that can answer.
  ASSIGN_OR_RETURN(const std::unique_ptr<server::HttpServer> http,
                   server::HttpServer::Listen(flags.host, flags.port, backend));
  std::unique_ptr<server::GrpcServer> grpc;
  if (flags.grpc_port) {
    ASSIGN_OR_RETURN(grpc, server::GrpcServer::Listen(
                               flags.host, *flags.grpc_port, backend));
    log << "gRPC on " + grpc->address() + "\n";
  }
  log << "listening on http://" + http->address() + "\n" << std::flush;

  std::thread http_thread([&] { http->Serve(); });
  signals.Await();
  http->Stop();
  if (grpc != nullptr) grpc->Drain();
  http_thread.join();
  server::Caller::AwaitAll();
  return absl::OkStatus();
}

}  // namespace sluice::cli
