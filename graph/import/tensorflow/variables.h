// TensorFlow has two kinds of variable. A resource variable is a handle that
// special ops read and write. A reference variable looks like a tensor to all
// ops but the few that take the reference; here it is a handle too, which the
// translator reads on behalf of the others.

#ifndef GRAPH_IMPORT_TENSORFLOW_VARIABLES_H_
#define GRAPH_IMPORT_TENSORFLOW_VARIABLES_H_

#include "absl/strings/string_view.h"
#include "graph/builder.h"
#include "graph/ops/state/variable.h"

namespace sluice::tensorflow {

bool IsReferenceVariable(absl::string_view op);
// Whether the op takes a reference as input 0.
bool TakesReference(absl::string_view op);

// Null unless the handle is a constant whose variable is frozen.
const Variable* FrozenVariable(const Builder& builder, Output handle);

// The variable's value: a Literal if it is frozen. `dtype` matters only if the
// handle is not a constant.
Output ReadVariable(Builder& builder, Output handle,
                    DType dtype = DType::kUnknown);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_VARIABLES_H_
