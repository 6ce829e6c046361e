// A Concat onto a loop's variable or a model's would copy all that the earlier
// ones have gathered. As an Append it costs only what it adds.

#include <algorithm>

#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/ops/state/variable.h"
#include "graph/passes/rewriter.h"

namespace sluice {

void AppendInPlace(Rewriter& r) {
  for (const NodeId id : r.order()) {
    const Node* concat = r.Match({id, 0}, ops::kConcat);
    if (concat == nullptr || concat->inputs.size() != 2 ||
        concat->outputs[0].is_sized()) {
      continue;
    }
    const Node* source = &r.node(concat->inputs[0].node);
    while (source->op == &ops::kIdentity || source->op == &ops::kSwitch) {
      source = &r.node(source->inputs[0].node);
    }
    const auto is_back_edge = [&](Output x) {
      return r.node(x.node).op == &ops::kNextIteration;
    };
    ops::ConcatAttrs attrs = concat->attrs.As<ops::ConcatAttrs>();
    attrs.outlives_run = source->op == &ops::kReadVariable;
    if (attrs.outlives_run ||
        (source->op == &ops::kMerge &&
         std::ranges::any_of(source->inputs, is_back_edge))) {
      r.Replace({id, 0}, r.Add(ops::kAppend(attrs), concat->inputs, id));
    }
  }
}

}  // namespace sluice
