#ifndef RUNTIME_SERVER_JSON_WRITE_TENSOR_H_
#define RUNTIME_SERVER_JSON_WRITE_TENSOR_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "graph/tensor/dtype_dispatch.h"
#include "runtime/server/buffer.h"
#include "sluice/tensor.h"

namespace sluice::server {

inline constexpr auto kJsonTypes =
    kRealTypes + kHalfTypes + TypeList<bool, std::string>();

// The error for any other dtype.
absl::Status NoJsonForm(DType dtype);

enum class StringForm {
  kText,          // an error if it is not UTF-8
  kTextOrBase64,  // {"b64": ...} if it is not UTF-8
  kBase64,
};

// Appends, as nested arrays, slice number `slice` of those that span the axes
// from `axis` on. So 0 and 0 give the whole tensor.
absl::Status AppendTensorJson(const Tensor& tensor, int axis, int64_t slice,
                              StringForm strings, Buffer& json);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_JSON_WRITE_TENSOR_H_
