#include "runtime/server/json/write_tensor.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <type_traits>

#include "absl/strings/escaping.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/server/json_text.h"

namespace sluice::server {
namespace {

// An empty tensor may have any number of empty rows, at no cost to who sent it.
constexpr int64_t kMaxEmptyArrays = 1 << 20;

template <typename T>
absl::Status AppendElement(const T& element, StringForm strings, Buffer& json) {
  if constexpr (std::is_same_v<T, std::string>) {
    std::optional<std::string> text;
    if (strings != StringForm::kBase64) text = ExactJsonString(element);
    if (text) {
      json.Append(*text);
    } else if (strings == StringForm::kText) {
      return Invalid("a string is not UTF-8; ask for binary data");
    } else {
      json.Append(R"({"b64":")", absl::Base64Escape(element), "\"}");
    }
  } else if constexpr (std::is_same_v<T, bool>) {
    json.Append(JsonBool(element));
  } else if constexpr (std::is_integral_v<T>) {
    json.Append(ShortestText(element));
  } else if constexpr (IsHalf(kDTypeOf<T>)) {
    return AppendElement(static_cast<float>(element), strings, json);
  } else if (std::isfinite(element)) {
    // With a point, so that a client's parser makes it a float.
    const std::string text = ShortestText(element);
    json.Append(text, text.find_first_of(".e") == text.npos ? ".0" : "");
  } else if (std::isnan(element)) {
    json.Append("NaN");
  } else {
    json.Append(element > 0 ? "Infinity" : "-Infinity");
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status AppendSlice(const Tensor& tensor, int axis, int64_t slice,
                         StringForm strings, Buffer& json) {
  if (axis == tensor.rank()) {
    return AppendElement(tensor.data<T>()[slice], strings, json);
  }
  json.Push('[');
  for (int64_t i = 0; i < tensor.dim(axis) && json.status().ok(); ++i) {
    if (i > 0) json.Push(',');
    RETURN_IF_ERROR(AppendSlice<T>(
        tensor, axis + 1, slice * tensor.dim(axis) + i, strings, json));
  }
  json.Push(']');
  return json.status();
}

}  // namespace

absl::Status NoJsonForm(DType dtype) {
  return Unsupported(NameOf(dtype), " cannot be written in JSON");
}

absl::Status AppendTensorJson(const Tensor& tensor, int axis, int64_t slice,
                              StringForm strings, Buffer& json) {
  const auto dims = absl::MakeSpan(tensor.shape());
  const size_t filled_axes = std::ranges::find(dims, 0) - dims.begin();
  if (tensor.size() == 0 &&
      NumElements(dims.first(filled_axes)) > kMaxEmptyArrays) {
    return Invalid(tensor.TypeString(), " is too many empty arrays for JSON");
  }
  absl::Status status;
  const bool is_known = Dispatch(kJsonTypes, tensor.dtype(), [&]<typename T>() {
    status = AppendSlice<T>(tensor, axis, slice, strings, json);
  });
  return is_known ? status : NoJsonForm(tensor.dtype());
}

}  // namespace sluice::server
