// Which versions of ONNX's ops the lowerings are known to follow.

#ifndef GRAPH_IMPORT_ONNX_OPSETS_H_
#define GRAPH_IMPORT_ONNX_OPSETS_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace sluice::onnx {

// The newest version that any op of the domain was checked for. A later opset
// may have changed what any op means, and so is refused.
int64_t NewestOpset(absl::string_view domain);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPSETS_H_
