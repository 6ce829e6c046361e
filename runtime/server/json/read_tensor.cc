#include "runtime/server/json/read_tensor.h"

#include <sys/mman.h>

#include <cmath>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "graph/base/status.h"
#include "graph/tensor/dtype_dispatch.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/server/json/write_tensor.h"
#include "runtime/server/raw_tensors.h"

namespace sluice::server {
namespace {

// Gives the pages of text back to the system once they have been read. "0," is
// half the size of a float, so text and tensor would take three times the body.
class SpentText {
 public:
  explicit SpentText(const char* begin)
      : next_(begin + -reinterpret_cast<uintptr_t>(begin) % kStep) {}

  void ExtendTo(const char* end) {
    for (; end - next_ >= ptrdiff_t{kStep}; next_ += kStep) {
      madvise(const_cast<char*>(next_), kStep, MADV_DONTNEED);
    }
  }

 private:
  static constexpr size_t kStep = 256 << 10;  // whole pages anywhere

  const char* next_;
};

template <typename T>
bool ReadInteger(absl::string_view text, T& element) {
  const auto assign = [&](auto number) {
    element = static_cast<T>(number);
    return std::in_range<T>(number);
  };
  if (int64_t number; absl::SimpleAtoi(text, &number)) return assign(number);
  if (uint64_t number; absl::SimpleAtoi(text, &number)) return assign(number);
  // Beyond 2^53, the text may have named another integer than the double.
  double real;
  return absl::SimpleAtod(text, &real) && std::trunc(real) == real &&
         std::abs(real) < 0x1p53 && assign(static_cast<int64_t>(real));
}

template <typename T>
bool ReadNumber(const JsonToken& token, T& element) {
  const bool is_number = token.kind == JsonKind::kNumber;
  if constexpr (std::is_same_v<T, bool>) {
    element = token.source == "true";
    return token.kind == JsonKind::kBoolean;
  } else if constexpr (std::is_integral_v<T>) {
    return is_number && ReadInteger(token.source, element);
  } else {
    if (double real; is_number && absl::SimpleAtod(token.source, &real) &&
                     std::isfinite(real)) {
      element = static_cast<T>(real);
      return true;
    }
    const std::optional<double> named =
        NonFiniteNamed(is_number ? token.source : token.decoded);
    element = static_cast<T>(named.value_or(0));
    return named.has_value();
  }
}

// Takes tokens into consecutive elements. The shape has been checked.
class ElementReader {
 public:
  ElementReader(const Json& value, DType dtype, MemoryLease& lease)
      : value_(value),
        dtype_(dtype),
        lease_(lease),
        spent_(value.text.data()) {}

  template <typename T>
  absl::Status ReadInto(T* next) {
    return ScanJson(value_.text, value_.budget,
                    [&](const JsonToken& token) { return Take(token, next); })
        .status();
  }

 private:
  // What must come next in {"b64": ...}.
  enum class Awaited { kElement, kKey, kBase64, kEnd };

  template <typename T>
  absl::Status Take(const JsonToken& token, T*& next) {
    if (awaited_ == Awaited::kElement) {
      if (token.kind == JsonKind::kArray || token.kind == JsonKind::kArrayEnd) {
        return absl::OkStatus();
      }
      element_ = token.source.data();
      spent_.ExtendTo(element_);
    }
    if constexpr (std::is_same_v<T, std::string>) {
      return TakeString(token, next);
    } else {
      return ReadNumber(token, *next++) ? absl::OkStatus() : WrongElement();
    }
  }

  absl::Status TakeString(const JsonToken& token, std::string*& next) {
    const auto is = [&](Awaited awaited, JsonKind kind) {
      return awaited_ == awaited && token.kind == kind;
    };
    if (is(Awaited::kElement, JsonKind::kString)) {
      RETURN_IF_ERROR(lease_.Add(token.decoded.size()));
      *next++ = std::string{token.decoded};
    } else if (is(Awaited::kElement, JsonKind::kObject)) {
      awaited_ = Awaited::kKey;
    } else if (is(Awaited::kKey, JsonKind::kKey) && token.decoded == "b64") {
      awaited_ = Awaited::kBase64;
    } else if (is(Awaited::kBase64, JsonKind::kString)) {
      RETURN_IF_ERROR(lease_.Add(token.decoded.size()));
      if (!absl::Base64Unescape(token.decoded, next++)) return WrongElement();
      awaited_ = Awaited::kEnd;
    } else if (is(Awaited::kEnd, JsonKind::kObjectEnd)) {
      awaited_ = Awaited::kElement;
    } else {
      return WrongElement();
    }
    return absl::OkStatus();
  }

  absl::Status WrongElement() const {
    absl::string_view text(element_, value_.text.end() - element_);
    ASSIGN_OR_RETURN(const absl::string_view rest,
                     ScanJson(text, value_.budget, [](const JsonToken&) {
                       return absl::OkStatus();
                     }));
    text.remove_suffix(rest.size());
    return Invalid(text.substr(0, 40), " is not a valid ", NameOf(dtype_));
  }

  const Json& value_;
  const DType dtype_;
  MemoryLease& lease_;
  SpentText spent_;
  const char* element_ = nullptr;  // where the current one's text begins
  Awaited awaited_ = Awaited::kElement;
};

absl::Status ReadElements(const Json& value, int64_t first, Tensor& tensor,
                          MemoryLease& lease) {
  absl::Status status;
  const bool is_known = Dispatch(kJsonTypes, tensor.dtype(), [&]<typename T>() {
    status = ElementReader(value, tensor.dtype(), lease)
                 .ReadInto(tensor.mutable_data<T>() + first);
  });
  return is_known ? status : NoJsonForm(tensor.dtype());
}

absl::Status ArraysDiffer() { return Invalid("the arrays differ in length"); }

}  // namespace

absl::StatusOr<Shape> ShapeOf(const Json& value) {
  if (!value.shape) return ArraysDiffer();
  return *value.shape;
}

absl::StatusOr<Tensor> TakeTensor(DType dtype, const Json& value,
                                  MemoryLease& lease) {
  ASSIGN_OR_RETURN(const Shape shape, ShapeOf(value));
  ASSIGN_OR_RETURN(Tensor tensor, AllocateLeased(dtype, shape, lease));
  RETURN_IF_ERROR(ReadElements(value, 0, tensor, lease));
  return tensor;
}

absl::Status TakeRow(const Json& value, int64_t row, Tensor& tensor,
                     MemoryLease& lease) {
  const Shape shape(tensor.shape().begin() + 1, tensor.shape().end());
  if (value.shape != shape) return ArraysDiffer();
  return ReadElements(value, row * NumElements(shape), tensor, lease);
}

}  // namespace sluice::server
