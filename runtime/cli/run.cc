#include <ostream>
#include <vector>

#include "graph/base/status.h"
#include "runtime/cli/call.h"
#include "runtime/cli/commands.h"
#include "runtime/cli/drawings.h"
#include "runtime/cli/npy.h"
#include "runtime/cli/text.h"

namespace sluice::cli {

absl::Status RunCommand(const Flags& flags, std::ostream& out) {
  ASSIGN_OR_RETURN(const Call call, Call::Load(flags));
  ASSIGN_OR_RETURN(const Callable callable, call.Prepare());

  std::vector<Tensor> outputs(call.output_names.size());
  Trace trace;
  absl::Status status;
  for (int64_t left = flags.repeat; left > 0 && status.ok(); --left) {
    RunOptions options = RunOptionsOf(flags);
    if (left == 1 && !flags.trace.empty()) options.trace = &trace;
    status = callable.Run(call.inputs, absl::MakeSpan(outputs), options);
  }
  // The trace of a failed run shows how far it came.
  if (!flags.trace.empty()) {
    status.Update(WriteFile(flags.trace, ChromeTrace(trace)));
  }
  RETURN_IF_ERROR(status);

  for (size_t i = 0; i < outputs.size(); ++i) {
    if (call.output_files[i].empty()) {
      out << Printable(call.output_names[i]) << ": " << outputs[i].TypeString()
          << "\n"
          << FormatElements(outputs[i]) << "\n";
    } else {
      ASSIGN_OR_RETURN(const std::string npy, SerializeNpy(outputs[i]));
      RETURN_IF_ERROR(WriteFile(call.output_files[i], npy));
    }
  }
  return absl::OkStatus();
}

}  // namespace sluice::cli
