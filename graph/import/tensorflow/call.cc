#include "graph/import/tensorflow/call.h"

#include <utility>

#include "graph/import/tensorflow/translator.h"

namespace sluice::tensorflow {

Outputs Prerequisites(NodeContext& n) {
  Outputs after = n.controls();
  if (n.translator().program().has_raw_control_flow()) {
    after.insert(after.end(), n.inputs().begin(), n.inputs().end());
  }
  return n.translator().WithoutFree(std::move(after));
}

absl::Status LowerCall(NodeContext& n, const Callee& function) {
  const Outputs after = Prerequisites(n);
  ASSIGN_OR_RETURN(Translation call,
                   n.translator().Call(function, n.inputs(), after));
  if (call.results.empty()) {
    call.effects.insert(call.effects.end(), after.begin(), after.end());
    n.SetCompletion(std::move(call.effects));
  }
  return n.Yield(std::move(call.results));
}

}  // namespace sluice::tensorflow
