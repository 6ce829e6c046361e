#include "runtime/server/json.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "graph/base/status.h"
#include "graph/tensor/dtype_dispatch.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/server/json_text.h"

namespace sluice {

std::string JsonString(absl::string_view text) {
  return nlohmann::json(std::string{text})
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::optional<std::string> ExactJsonString(absl::string_view text) {
  try {
    return nlohmann::json(std::string{text}).dump();
  } catch (const nlohmann::json::type_error&) {
    return std::nullopt;
  }
}

namespace server {
namespace {

constexpr auto kJsonTypes =
    kRealTypes + kHalfTypes + TypeList<bool, std::string>();

// An empty tensor may have any number of empty rows, at no cost to who sent it.
constexpr int64_t kMaxEmptyArrays = 1 << 20;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A word comes before any that it begins with.
constexpr struct {
  absl::string_view word;
  double value;
} kNonFinite[] = {{"NaN", kNan},           {"-NaN", kNan},
                  {"Infinity", kInfinity}, {"-Infinity", -kInfinity},
                  {"Inf", kInfinity},      {"-Inf", -kInfinity}};

// Puts the non-finite numbers in quotes, and checks the depth on the way.
absl::StatusOr<std::string> ToStrictJson(absl::string_view text) {
  std::string strict;
  size_t copied = 0;
  int64_t depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      while (++i < text.size() && text[i] != '"') i += text[i] == '\\';
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxJsonDepth) {
        return Invalid("the JSON is nested deeper than ", kMaxJsonDepth);
      }
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (c == 'N' || c == 'I' || c == '-') {
      for (const auto& [word, value] : kNonFinite) {
        if (!absl::StartsWith(text.substr(i), word)) continue;
        absl::StrAppend(&strict, text.substr(copied, i - copied), "\"", word,
                        "\"");
        copied = i + word.size();
        i = copied - 1;
        break;
      }
    }
  }
  absl::StrAppend(&strict, text.substr(copied));
  return strict;
}

// Recurses no deeper than kMaxJsonDepth.
bool HasShape(const Json& value, absl::Span<const int64_t> dims) {
  if (dims.empty()) return !value.is_array();
  return value.is_array() && value.size() == dims[0] &&
         std::all_of(value.begin(), value.end(), [&](const Json& item) {
           return HasShape(item, dims.subspan(1));
         });
}

template <typename T>
bool ReadElement(const Json& value, T& element) {
  if constexpr (std::is_same_v<T, std::string>) {
    if (value.is_string()) element = value.get_ref<const std::string&>();
    return value.is_string() ||
           (IsBase64(value) &&
            absl::Base64Unescape(value.front().get_ref<const std::string&>(),
                                 &element));
  } else if constexpr (std::is_same_v<T, bool>) {
    element = value.is_boolean() && value.get<bool>();
    return value.is_boolean();
  } else if constexpr (std::is_integral_v<T>) {
    const auto assign = [&](auto number) {
      element = static_cast<T>(number);
      return std::in_range<T>(number);
    };
    if (value.is_number_unsigned()) return assign(value.get<uint64_t>());
    if (value.is_number_integer()) return assign(value.get<int64_t>());
    // Beyond 2^53, the text may have named another integer than the double.
    const double real = value.is_number() ? value.get<double>() : 0.5;
    return std::trunc(real) == real && std::abs(real) < 0x1p53 &&
           assign(static_cast<int64_t>(real));
  } else {
    if (value.is_number()) {
      element = static_cast<T>(value.get<double>());
      return true;
    }
    for (const auto& [word, number] : kNonFinite) {
      if (value.is_string() && value.get_ref<const std::string&>() == word) {
        element = static_cast<T>(number);
        return true;
      }
    }
    return false;
  }
}

// Returns the first value that is no T, or null.
template <typename T>
const Json* ReadElements(const Json& value, T*& next) {
  if (!value.is_array()) return ReadElement(value, *next++) ? nullptr : &value;
  for (const Json& item : value) {
    if (const Json* wrong = ReadElements(item, next)) return wrong;
  }
  return nullptr;
}

template <typename T>
absl::Status AppendElement(const T& element, StringForm strings,
                           std::string& json) {
  if constexpr (std::is_same_v<T, std::string>) {
    std::optional<std::string> text;
    if (strings != StringForm::kBase64) text = ExactJsonString(element);
    if (!text && strings == StringForm::kText) {
      return Invalid("a string is not UTF-8; ask for binary data");
    }
    json += text ? *text : R"({"b64":")" + absl::Base64Escape(element) + "\"}";
  } else if constexpr (std::is_same_v<T, bool>) {
    json += JsonBool(element);
  } else if constexpr (std::is_integral_v<T>) {
    json += ShortestText(element);
  } else if constexpr (IsHalf(kDTypeOf<T>)) {
    return AppendElement(static_cast<float>(element), strings, json);
  } else if (std::isfinite(element)) {
    // With a point, so that a client's parser makes it a float.
    const std::string text = ShortestText(element);
    absl::StrAppend(&json, text,
                    text.find_first_of(".e") == text.npos ? ".0" : "");
  } else {
    json += std::isnan(element) ? "NaN"
            : element > 0       ? "Infinity"
                                : "-Infinity";
  }
  return absl::OkStatus();
}

absl::Status NoJsonForm(DType dtype) {
  return Unsupported(NameOf(dtype), " cannot be written in JSON");
}

absl::Status AppendSlice(const Tensor& tensor, int axis, int64_t slice,
                         StringForm strings, std::string& json) {
  if (axis == tensor.rank()) {
    absl::Status status;
    const bool known = Dispatch(kJsonTypes, tensor.dtype(), [&]<typename T>() {
      status = AppendElement(tensor.data<T>()[slice], strings, json);
    });
    return known ? status : NoJsonForm(tensor.dtype());
  }
  json += '[';
  for (int64_t i = 0; i < tensor.dim(axis); ++i) {
    if (i > 0) json += ',';
    RETURN_IF_ERROR(AppendSlice(tensor, axis + 1, slice * tensor.dim(axis) + i,
                                strings, json));
  }
  json += ']';
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Json> ParseJsonObject(absl::string_view text) {
  ASSIGN_OR_RETURN(const std::string strict, ToStrictJson(text));
  try {
    Json document = Json::parse(strict);
    if (document.is_object()) return absl::StatusOr<Json>(std::move(document));
    return Invalid("the body must be a JSON object");
  } catch (const Json::exception& error) {
    const absl::string_view what = error.what();  // "[json.exception...] ..."
    return Invalid("the body is not JSON:", what.substr(what.find(']') + 1));
  }
}

absl::StatusOr<const Json*> OptionalMember(const Json& object, const char* key,
                                           Json::value_t type) {
  const auto member = object.find(key);
  if (member == object.end() || member->is_null()) return nullptr;
  if (member->type() == type) return &*member;
  return Invalid("'", key, "' must be of type ",
                 type == Json::value_t::number_unsigned
                     ? "unsigned integer"
                     : Json(type).type_name());
}

absl::StatusOr<const Json*> Member(const Json& object, const char* key,
                                   Json::value_t type) {
  ASSIGN_OR_RETURN(const Json* member, OptionalMember(object, key, type));
  if (member == nullptr) return Invalid("'", key, "' is missing");
  return member;
}

bool IsBase64(const Json& value) {
  return value.is_object() && value.size() == 1 && value.contains("b64") &&
         value.front().is_string();
}

absl::StatusOr<Tensor> TensorFromJson(DType dtype, const Json& value) {
  Shape shape;
  for (const Json* first = &value; first->is_array(); first = &first->front()) {
    shape.push_back(first->size());
    if (first->empty()) break;
  }
  if (!HasShape(value, shape)) return Invalid("the arrays differ in length");

  ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(dtype, shape));
  const Json* wrong = nullptr;
  const bool known = Dispatch(kJsonTypes, dtype, [&]<typename T>() {
    T* next = tensor.mutable_data<T>();
    wrong = ReadElements(value, next);
  });
  if (!known) return NoJsonForm(dtype);
  if (wrong != nullptr) {
    return Invalid(wrong->dump().substr(0, 40), " is not a valid ",
                   NameOf(dtype));
  }
  return tensor;
}

absl::Status AppendTensorJson(const Tensor& tensor, int axis, int64_t slice,
                              StringForm strings, std::string& json) {
  const auto dims = absl::MakeSpan(tensor.shape());
  const size_t filled_axes = std::ranges::find(dims, 0) - dims.begin();
  if (tensor.size() == 0 &&
      NumElements(dims.first(filled_axes)) > kMaxEmptyArrays) {
    return Invalid(tensor.TypeString(), " is too many empty arrays for JSON");
  }
  return AppendSlice(tensor, axis, slice, strings, json);
}

}  // namespace server
}  // namespace sluice
