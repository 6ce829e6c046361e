// The inputs that no flag gave, in the sizes that --dim and --shape ask for.

#ifndef RUNTIME_CLI_MADE_UP_H_
#define RUNTIME_CLI_MADE_UP_H_

#include <string>

#include "absl/status/statusor.h"
#include "runtime/cli/call.h"
#include "runtime/cli/commands.h"

namespace sluice::cli {

// Adds them to `call`, and returns lines that describe them:
//
//   made up     pixels: float32[batch=1,3,224,224]
absl::StatusOr<std::string> MakeUpInputs(const Flags& flags, Call& call);

}  // namespace sluice::cli

#endif  // RUNTIME_CLI_MADE_UP_H_
