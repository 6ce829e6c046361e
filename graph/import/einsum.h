#ifndef GRAPH_IMPORT_EINSUM_H_
#define GRAPH_IMPORT_EINSUM_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/builder.h"

namespace sluice {

// Adds the nodes that compute an equation such as "...ij,...jk->...ik", with
// NumPy's meaning. Only operands with an ellipsis need a known rank.
absl::StatusOr<Output> LowerEinsum(Builder& builder, absl::string_view equation,
                                   absl::Span<const Output> operands);

}  // namespace sluice

#endif  // GRAPH_IMPORT_EINSUM_H_
