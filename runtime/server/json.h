// JSON documents, and tensors in them.

#ifndef RUNTIME_SERVER_JSON_H_
#define RUNTIME_SERVER_JSON_H_

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sluice/tensor.h"

namespace sluice::server {

using Json = nlohmann::json;

// Enough for a tensor of the highest rank inside any request.
inline constexpr int kMaxJsonDepth = 32;

// Also takes NaN, Inf, Infinity and their negatives, as TensorFlow Serving
// does; they become strings.
absl::StatusOr<Json> ParseJsonObject(absl::string_view text);

// The member `key`; null if it is absent or JSON's null.
absl::StatusOr<const Json*> OptionalMember(const Json& object, const char* key,
                                           Json::value_t type);
absl::StatusOr<const Json*> Member(const Json& object, const char* key,
                                   Json::value_t type);

// Whether `value` is {"b64": ...}, which stands for a string of bytes.
bool IsBase64(const Json& value);

// Takes the shape from how the arrays are nested.
absl::StatusOr<Tensor> TensorFromJson(DType dtype, const Json& value);

enum class StringForm {
  kText,          // an error if it is not UTF-8
  kTextOrBase64,  // {"b64": ...} if it is not UTF-8
  kBase64,
};

// Appends, as nested arrays, slice number `slice` of those that span the axes
// from `axis` on. So 0 and 0 give the whole tensor.
absl::Status AppendTensorJson(const Tensor& tensor, int axis, int64_t slice,
                              StringForm strings, std::string& json);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_JSON_H_
