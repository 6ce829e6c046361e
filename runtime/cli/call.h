// What the verbs share: a model with the inputs and outputs that flags name.

#ifndef RUNTIME_CLI_CALL_H_
#define RUNTIME_CLI_CALL_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/cli/commands.h"
#include "sluice/sluice.h"

namespace sluice::cli {

struct Call {
  // Loads the model and reads the input files.
  static absl::StatusOr<Call> Load(const Flags& flags);

  // The signature's input of that name, or null.
  const TensorSpec* FindInput(const std::string& name) const;
  bool Feeds(const TensorSpec& input) const;

  absl::StatusOr<Callable> Prepare() const {
    return model.Prepare(input_names, output_names, signature.name);
  }

  Engine engine;
  Model model;
  absl::Duration load_time;
  Signature signature;
  std::vector<std::string> input_names;
  std::vector<Tensor> inputs;
  std::vector<std::string> output_names;
  std::vector<std::string> output_files;  // empty for an output to be printed
};

// The options of a run that starts now.
RunOptions RunOptionsOf(const Flags& flags);

absl::Status WriteFile(const std::string& path, absl::string_view contents);

}  // namespace sluice::cli

#endif  // RUNTIME_CLI_CALL_H_
