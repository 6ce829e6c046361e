#include "runtime/cli/call.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <utility>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "graph/base/files.h"
#include "graph/base/status.h"
#include "runtime/cli/npy.h"
#include "runtime/signatures.h"

namespace sluice::cli {
namespace {

std::pair<std::string, std::string> NameAndFile(const std::string& word) {
  return absl::StrSplit(word, absl::MaxSplits('=', 1));
}

// In a GraphDef, "x" and "x:0" are one tensor.
bool SameTensor(absl::string_view a, absl::string_view b) {
  return absl::StripSuffix(a, ":0") == absl::StripSuffix(b, ":0");
}

absl::StatusOr<Tensor> ReadNpy(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string contents, ReadFile(path));
  absl::StatusOr<Tensor> tensor = ParseNpy(contents);
  RETURN_IF_ERROR(WithContext(tensor.status(), path));
  return tensor;
}

}  // namespace

absl::StatusOr<Call> Call::Load(const Flags& flags) {
  const Engine engine({.threads = flags.threads});
  const absl::Time start = absl::Now();
  ASSIGN_OR_RETURN(const Model model,
                   engine.Load(flags.model, {.optimize = !flags.no_optimize,
                                             .tags = flags.tags}));
  Call call{engine, model, absl::Now() - start};
  ASSIGN_OR_RETURN(const Signature* signature,
                   SignatureNamed(model, flags.signature));
  call.signature = *signature;

  for (const std::string& word : flags.inputs) {
    const auto [name, file] = NameAndFile(word);
    absl::StatusOr<Tensor> tensor = ReadNpy(file);
    RETURN_IF_ERROR(WithContext(tensor.status(), "input '" + name + "'"));
    call.input_names.push_back(name);
    call.inputs.push_back(*std::move(tensor));
  }
  for (const std::string& word : flags.outputs) {
    const auto [name, file] = NameAndFile(word);
    call.output_names.push_back(name);
    call.output_files.push_back(file);
  }
  if (flags.outputs.empty()) {
    call.output_names = NamesOf(signature->outputs);
    call.output_files.resize(call.output_names.size());
  }
  return call;
}

const TensorSpec* Call::FindInput(const std::string& name) const {
  for (const TensorSpec& spec : signature.inputs) {
    if (SameTensor(name, spec.name)) return &spec;
  }
  return nullptr;
}

bool Call::Feeds(const TensorSpec& input) const {
  return std::ranges::any_of(input_names, [&](const std::string& name) {
    return SameTensor(name, input.name);
  });
}

RunOptions RunOptionsOf(const Flags& flags) {
  RunOptions options{.memory_limit = flags.memory_limit};
  if (flags.timeout_ms > 0) {
    options.deadline = absl::Now() + absl::Milliseconds(flags.timeout_ms);
  }
  return options;
}

absl::Status WriteFile(const std::string& path, absl::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents << std::flush;
  return file ? absl::OkStatus()
              : absl::ErrnoToStatus(errno, "cannot write " + path);
}

}  // namespace sluice::cli
