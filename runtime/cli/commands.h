// The verbs of the `sluice` program. Each prints to `out`.

#ifndef RUNTIME_CLI_COMMANDS_H_
#define RUNTIME_CLI_COMMANDS_H_

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "sluice/sluice.h"

namespace sluice::cli {

// docs/cli.md says what each means.
struct Flags {
  std::string model;
  std::string signature;
  std::vector<std::string> tags;
  std::vector<std::string> inputs;   // NAME=FILE
  std::vector<std::string> outputs;  // NAME or NAME=FILE
  int threads = 0;
  bool no_optimize = false;

  // run and bench
  int64_t timeout_ms = 0;
  size_t memory_limit = 0;
  int64_t repeat = 1;
  std::string trace;

  // bench
  double seconds = 2;
  int callers = 1;
  bool profile = false;

  // bench and inspect
  std::map<std::string, int64_t> dims;
  std::map<std::string, std::vector<int64_t>> shapes;
  bool json = false;

  // inspect
  bool listing = false;
  std::string dot;
  std::string memory_map;

  // serve, for which `model` is the repository
  std::string host = "127.0.0.1";
  int port = 8000;
  std::optional<int> grpc_port;
  int poll_ms = 1000;
  int request_timeout_ms = 30'000;
  size_t max_request_bytes = 64 << 20;
  int workers = 0;
  int max_queue = 256;
  std::map<std::string, int> batch;
  int batch_delay_us = 2000;
  size_t max_memory = 0;
  std::map<std::string, StreamOptions> states;
  int max_streams = 1024;
  int stream_timeout_ms = 60'000;
  size_t stream_memory = 0;
};

absl::Status RunCommand(const Flags& flags, std::ostream& out);
absl::Status BenchCommand(const Flags& flags, std::ostream& out);
absl::Status InspectCommand(const Flags& flags, std::ostream& out);
// Returns after SIGTERM or SIGINT, once the last request is answered.
absl::Status ServeCommand(const Flags& flags, std::ostream& log);

}  // namespace sluice::cli

#endif  // RUNTIME_CLI_COMMANDS_H_
