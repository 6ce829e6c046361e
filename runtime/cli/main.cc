// The `sluice` program. Exit status: 0 for success, 1 for a bad model, a bad
// input or a failed run, 2 for bad usage.

#include <CLI/CLI.hpp>
#include <iostream>
#include <limits>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "runtime/cli/commands.h"

namespace sluice::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

CLI::Validator AtLeast(int least, int most = std::numeric_limits<int>::max()) {
  return CLI::Range(least, most).description("");
}

// A flag that may be repeated and takes one word each time, so that MODEL may
// follow it.
CLI::Option* AddList(CLI::App& verb, const char* name, const char* form,
                     std::vector<std::string>& values, const char* help) {
  return verb.add_option(name, values, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

void AddSize(CLI::App& verb, const char* name, size_t& bytes,
             const char* help) {
  verb.add_option(name, bytes, help)
      ->type_name("SIZE")
      ->transform(CLI::AsSizeValue(false).description(""));
}

void AddMemoryLimit(CLI::App& verb, Flags& flags) {
  AddSize(verb, "--memory-limit", flags.memory_limit,
          "Limits a run's intermediate tensors, as in 64MB");
}

void AddLoadFlags(CLI::App& verb, Flags& flags) {
  AddList(verb, "--tag", "TAG", flags.tags, "Selects a SavedModel's graph");
  verb.add_option("--threads", flags.threads,
                  "Threads for a run, the caller included (default: all)")
      ->check(AtLeast(0, 4096));
  verb.add_flag("--no-optimize", flags.no_optimize, "Rewrites nothing");
}

CLI::App& AddModelVerb(CLI::App& app, const char* name, const char* help,
                       Flags& flags) {
  CLI::App& verb = *app.add_subcommand(name, help);
  verb.add_option("MODEL", flags.model,
                  "A .pb or .pbtxt GraphDef, a SavedModel folder or an .onnx "
                  "file")
      ->required();
  verb.add_option("--signature", flags.signature, "A SavedModel's signature");
  AddList(verb, "--input", "NAME=FILE.npy", flags.inputs, "Feeds a tensor")
      ->check([](const std::string& word) -> std::string {
        const size_t equals = word.find('=');
        return equals == 0 || equals >= word.size() - 1
                   ? "expected NAME=FILE.npy, got '" + word + "'"
                   : "";
      });
  AddList(verb, "--output", "NAME[=FILE.npy]", flags.outputs,
          "Fetches a tensor (default: the model's outputs)");
  AddLoadFlags(verb, flags);
  return verb;
}

void AddRunFlags(CLI::App& verb, Flags& flags) {
  verb.add_option("--timeout-ms", flags.timeout_ms, "A deadline for each run")
      ->check(AtLeast(1));
  AddMemoryLimit(verb, flags);
  verb.add_option("--repeat", flags.repeat, "Runs this many times")
      ->check(AtLeast(1));
  verb.add_option("--trace", flags.trace,
                  "Writes a Chrome/Perfetto trace of the last run")
      ->type_name("FILE");
}

// The sizes in "NAME=2x3", of which "NAME=" has none.
std::optional<std::vector<int64_t>> ParseSizes(const std::string& word) {
  const size_t equals = word.rfind('=');
  if (equals == 0 || equals == word.npos) return std::nullopt;
  const std::string text = word.substr(equals + 1);
  std::vector<int64_t> sizes;
  if (text.empty()) return sizes;
  for (const absl::string_view part : absl::StrSplit(text, 'x')) {
    uint32_t size = 0;
    if (!absl::SimpleAtoi(part, &size)) return std::nullopt;
    sizes.push_back(size);
  }
  return sizes;
}

void AddShapeFlags(CLI::App& verb, Flags& flags) {
  verb.add_option("--dim", "Sizes a named dimension of the made-up inputs")
      ->type_name("NAME=SIZE")
      ->take_all()
      ->each([&flags](const std::string& word) {
        const auto sizes = ParseSizes(word);
        if (!sizes || sizes->size() != 1) {
          throw CLI::ValidationError("expected NAME=SIZE, got '" + word + "'");
        }
        flags.dims[word.substr(0, word.rfind('='))] = sizes->front();
      });
  verb.add_option("--shape", "Makes up an input of this shape")
      ->type_name("INPUT=2x3")
      ->take_all()
      ->each([&flags](const std::string& word) {
        const auto sizes = ParseSizes(word);
        if (!sizes) {
          throw CLI::ValidationError("expected INPUT=2x3, got '" + word + "'");
        }
        flags.shapes[word.substr(0, word.rfind('='))] = *sizes;
      });
}

void AddStateFlag(CLI::App& verb, Flags& flags) {
  verb.add_option("--state",
                  "In a model's streams, the output that becomes an input")
      ->type_name("NAME:INPUT=OUTPUT")
      ->take_all()
      ->each([&flags](const std::string& word) {
        // A tensor's name may have a colon too.
        const size_t colon = word.find(':');
        const size_t equals = word.find('=', colon);
        if (equals == word.npos) {
          throw CLI::ValidationError("expected NAME:INPUT=OUTPUT, got '" +
                                     word + "'");
        }
        flags.states[word.substr(0, colon)]
            .state[word.substr(colon + 1, equals - colon - 1)] =
            word.substr(equals + 1);
      });
}

CLI::App& AddServeVerb(CLI::App& app, Flags& flags) {
  CLI::App& verb =
      *app.add_subcommand("serve", "Serves models over HTTP and gRPC");
  const auto add_number = [&](const char* name, int& value,
                              const CLI::Validator& range, const char* help) {
    verb.add_option(name, value, help)->check(range)->capture_default_str();
  };
  verb.add_option("MODEL_REPOSITORY", flags.model,
                  "A folder that holds NAME/VERSION/")
      ->required();
  verb.add_option("--host", flags.host, "The address to listen on")
      ->capture_default_str();
  add_number("--port", flags.port, AtLeast(0, 65535), "0 picks a free one");
  verb.add_option("--grpc-port", flags.grpc_port,
                  "Also serves gRPC, on this port")
      ->check(AtLeast(0, 65535));
  add_number("--poll-ms", flags.poll_ms, AtLeast(0),
             "How often to look for new versions; 0 for never");
  add_number("--timeout-ms", flags.request_timeout_ms, AtLeast(1),
             "A deadline for each request, waiting included");
  add_number("--workers", flags.workers, AtLeast(0, 4096),
             "Runs at once for each model; 0 for as many as threads");
  add_number("--max-queue", flags.max_queue, AtLeast(1),
             "Requests that may wait for each model");
  verb.add_option("--batch",
                  "Bounds the requests of a model that run in lockstep")
      ->type_name("NAME=COUNT")
      ->take_all()
      ->each([&flags](const std::string& word) {
        const size_t equals = word.rfind('=');
        int& rows = flags.batch[word.substr(0, equals)];
        if (equals == word.npos ||
            !absl::SimpleAtoi(word.substr(equals + 1), &rows) || rows < 1) {
          throw CLI::ValidationError("expected NAME=COUNT, got '" + word + "'");
        }
      });
  add_number("--batch-delay-us", flags.batch_delay_us, AtLeast(0),
             "How long requests in lockstep wait for a newcomer");
  AddSize(verb, "--max-request-size", flags.max_request_bytes,
          "Limits a request's body (default: 64MB)");
  AddSize(verb, "--max-memory", flags.max_memory,
          "Limits all runs, bodies and streams together (default: three "
          "quarters of what is free)");
  AddStateFlag(verb, flags);
  add_number("--max-streams", flags.max_streams, AtLeast(0),
             "Streams that may be open");
  add_number("--stream-timeout-ms", flags.stream_timeout_ms, AtLeast(1),
             "How long an idle stream is kept");
  AddSize(verb, "--stream-memory", flags.stream_memory,
          "Limits the state of all streams (default: half of --max-memory)");
  AddMemoryLimit(verb, flags);
  AddLoadFlags(verb, flags);
  return verb;
}

int Main(int argc, char** argv) {
  CLI::App app("Runs TensorFlow and ONNX models on CPUs.", "sluice");
  app.set_version_flag("--version", "sluice " SLUICE_VERSION);
  app.require_subcommand(1);
  Flags flags;

  CLI::App& run = AddModelVerb(app, "run", "Runs a model", flags);
  AddRunFlags(run, flags);

  CLI::App& bench = AddModelVerb(app, "bench", "Times a model", flags);
  AddRunFlags(bench, flags);
  AddShapeFlags(bench, flags);
  bench.add_option("--seconds", flags.seconds, "How long to measure")
      ->check(CLI::Range(0.0, 1e6).description(""))
      ->capture_default_str();
  bench.add_option("--callers", flags.callers, "Threads that call at once")
      ->check(AtLeast(1, 4096));
  bench.add_flag("--profile", flags.profile, "Adds the time per op");
  bench.add_flag("--json", flags.json, "Prints one JSON object");

  CLI::App& inspect = AddModelVerb(
      app, "inspect", "Shows what compiling makes of a model", flags);
  AddShapeFlags(inspect, flags);
  inspect.add_flag("--listing", flags.listing, "Prints the plan itself")
      ->excludes(
          inspect.add_flag("--json", flags.json, "Prints one JSON object"));
  inspect.add_option("--dot", flags.dot, "Draws the graph for Graphviz")
      ->type_name("FILE");
  inspect
      .add_option("--memory-map", flags.memory_map, "Draws the arena over time")
      ->type_name("FILE.svg");

  CLI::App& serve = AddServeVerb(app, flags);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }

  absl::Status status;
  try {
    if (run) status = RunCommand(flags, std::cout);
    if (bench) status = BenchCommand(flags, std::cout);
    if (inspect) status = InspectCommand(flags, std::cout);
    if (serve) status = ServeCommand(flags, std::cerr);
  } catch (const std::bad_alloc&) {
    status = absl::ResourceExhaustedError("out of memory");
  }
  if (!std::cout.flush()) {
    status.Update(absl::DataLossError("cannot write to standard output"));
  }
  if (status.ok()) return 0;
  std::cerr << "error: " << status.message() << "\n";
  return kFailure;
}

}  // namespace
}  // namespace sluice::cli

int main(int argc, char** argv) { return sluice::cli::Main(argc, argv); }
