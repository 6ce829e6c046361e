// The `sluice` program. Exit status: 0 for success, 1 for a bad model, a bad
// input or a failed run, 2 for bad usage.

#include <CLI/CLI.hpp>
#include <iostream>
#include <limits>
#include <new>
#include <string>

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

CLI::App& AddModelVerb(CLI::App& app, const char* name, const char* help,
                       Flags& flags) {
  CLI::App& verb = *app.add_subcommand(name, help);
  verb.add_option("MODEL", flags.model,
                  "A .pb or .pbtxt GraphDef, a SavedModel folder or an .onnx "
                  "file")
      ->required();
  verb.add_option("--signature", flags.signature, "A SavedModel's signature");
  AddList(verb, "--tag", "TAG", flags.tags, "Selects a SavedModel's graph");
  AddList(verb, "--input", "NAME=FILE.npy", flags.inputs, "Feeds a tensor")
      ->check([](const std::string& word) -> std::string {
        const size_t equals = word.find('=');
        return equals == 0 || equals >= word.size() - 1
                   ? "expected NAME=FILE.npy, got '" + word + "'"
                   : "";
      });
  AddList(verb, "--output", "NAME[=FILE.npy]", flags.outputs,
          "Fetches a tensor (default: the model's outputs)");
  verb.add_option("--threads", flags.threads,
                  "Threads for a run, the caller included (default: all)")
      ->check(AtLeast(0, 4096));
  verb.add_flag("--no-optimize", flags.no_optimize, "Rewrites nothing");
  return verb;
}

void AddRunFlags(CLI::App& verb, Flags& flags) {
  verb.add_option("--timeout-ms", flags.timeout_ms, "A deadline for each run")
      ->check(AtLeast(1));
  verb.add_option("--memory-limit", flags.memory_limit,
                  "Limits a run's intermediate tensors, as in 64MB")
      ->transform(CLI::AsSizeValue(false).description(""));
  verb.add_option("--repeat", flags.repeat, "Runs this many times")
      ->check(AtLeast(1));
  verb.add_option("--trace", flags.trace,
                  "Writes a Chrome/Perfetto trace of the last run")
      ->type_name("FILE");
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
  bench.add_option("--seconds", flags.seconds, "How long to measure")
      ->check(CLI::Range(0.0, 1e6).description(""))
      ->capture_default_str();
  bench.add_option("--callers", flags.callers, "Threads that call at once")
      ->check(AtLeast(1, 4096));
  bench.add_flag("--profile", flags.profile, "Adds the time per op");
  bench.add_flag("--json", flags.json, "Prints one JSON object");

  CLI::App& inspect = AddModelVerb(
      app, "inspect", "Shows what compiling makes of a model", flags);
  inspect.add_flag("--json", flags.json, "Prints one JSON object");
  inspect.add_option("--dot", flags.dot, "Draws the graph for Graphviz")
      ->type_name("FILE");
  inspect
      .add_option("--memory-map", flags.memory_map, "Draws the arena over time")
      ->type_name("FILE.svg");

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
