// A GraphDef does not say what its inputs and outputs are, or which dtype a
// tensor has.

#ifndef GRAPH_IMPORT_TENSORFLOW_OWN_SIGNATURE_H_
#define GRAPH_IMPORT_TENSORFLOW_OWN_SIGNATURE_H_

#include <vector>

#include "absl/types/span.h"
#include "graph/import/model_source.h"
#include "graph/import/tensorflow/program.h"

namespace sluice::tensorflow {

// The tensors that nothing reads, bookkeeping apart, and the placeholders that
// they need. Each is named after its node.
SourceSignature OwnSignature(const Program& program);

// What a caller may feed for each of these tensors: what a placeholder asks
// for, and otherwise any shape in the tensor's dtype.
std::vector<TensorInfo> FeedTypes(const Program& program,
                                  absl::Span<const Edge> tensors);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_OWN_SIGNATURE_H_
