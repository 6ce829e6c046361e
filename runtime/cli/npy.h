// NumPy's .npy format, versions 1 to 3.

#ifndef RUNTIME_CLI_NPY_H_
#define RUNTIME_CLI_NPY_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sluice/tensor.h"

namespace sluice {

// Takes either byte order and either memory order. Strings of dtype S lose
// their trailing zero bytes, as in NumPy; those of dtype U become UTF-8.
absl::StatusOr<Tensor> ParseNpy(absl::string_view file);

// Row-major and little-endian; strings have dtype S.
absl::StatusOr<std::string> SerializeNpy(const Tensor& tensor);

}  // namespace sluice

#endif  // RUNTIME_CLI_NPY_H_
