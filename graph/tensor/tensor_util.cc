#include "graph/tensor/tensor_util.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/hash/hash.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/tensor/dtype_dispatch.h"

namespace sluice {
namespace {

constexpr TypeList<bool> kBoolType;

// The product of the dimensions that are not zero, or -1.
int64_t Extent(absl::Span<const int64_t> dims) {
  int64_t extent = 1;
  for (const int64_t dim : dims) {
    if (dim < 0 ||
        __builtin_mul_overflow(extent, std::max<int64_t>(dim, 1), &extent) ||
        extent > kMaxTensorBytes) {
      return -1;
    }
  }
  return extent;
}

template <typename T>
bool EqualElements(const Tensor& a, const Tensor& b) {
  return std::equal(a.data<T>(), a.data<T>() + a.size(), b.data<T>());
}

}  // namespace

int64_t NumElements(absl::Span<const int64_t> dims) {
  const int64_t extent = Extent(dims);
  return extent > 0 && std::ranges::count(dims, 0) > 0 ? 0 : extent;
}

std::string ShapeString(absl::Span<const int64_t> dims) {
  std::string text = "[";
  for (const int64_t dim : dims) {
    if (text.size() > 1) text += ',';
    text += dim < 0 ? "?" : absl::StrCat(dim);
  }
  return text + ']';
}

absl::StatusOr<size_t> CheckedBytes(DType dtype,
                                    absl::Span<const int64_t> dims) {
  if (DTypeSize(dtype) == 0) return Invalid("a tensor needs a dtype");
  if (dims.size() > kMaxRank) {
    return Invalid("rank ", dims.size(), " is beyond the limit of ", kMaxRank);
  }
  if (std::ranges::any_of(dims, [](int64_t dim) { return dim < 0; })) {
    return Invalid("shape ", ShapeString(dims), " has a negative dimension");
  }
  const int64_t size = NumElements(dims);
  if (size < 0 || size * DTypeSize(dtype) > kMaxTensorBytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        NameOf(dtype), ShapeString(dims), " is beyond the limit of ",
        kMaxTensorBytes, " bytes for a tensor"));
  }
  return size * DTypeSize(dtype);
}

void CopyElements(DType dtype, const void* from, void* to, int64_t count) {
  if (count <= 0) return;
  if (dtype == DType::kString) {
    std::copy_n(static_cast<const std::string*>(from), count,
                static_cast<std::string*>(to));
  } else if (dtype == DType::kObject) {
    std::copy_n(static_cast<const ObjectPtr*>(from), count,
                static_cast<ObjectPtr*>(to));
  } else {
    std::memmove(to, from, count * DTypeSize(dtype));
  }
}

int64_t IntAt(const Tensor& tensor, int64_t index) {
  int64_t value = 0;
  Dispatch(kIntegerTypes + kBoolType, tensor.dtype(), [&]<typename T>() {
    value = static_cast<int64_t>(tensor.data<T>()[index]);
  });
  return value;
}

double DoubleAt(const Tensor& tensor, int64_t index) {
  double value = 0;
  Dispatch(kHalfTypes, tensor.dtype(), [&]<typename T>() {
    value = static_cast<float>(tensor.data<T>()[index]);
  });
  Dispatch(kRealTypes + kBoolType, tensor.dtype(), [&]<typename T>() {
    value = static_cast<double>(tensor.data<T>()[index]);
  });
  return value;
}

absl::StatusOr<Shape> IntsOf(const Tensor& tensor) {
  if (!IsInteger(tensor.dtype())) {
    return Invalid("expected integers, got ", tensor.TypeString());
  }
  Shape values(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) values[i] = IntAt(tensor, i);
  return values;
}

Tensor ScalarOf(DType dtype, double value) {
  if (dtype == DType::kFloat16) {
    return Tensor::Scalar(Float16(static_cast<float>(value)));
  }
  if (dtype == DType::kBFloat16) {
    return Tensor::Scalar(BFloat16(static_cast<float>(value)));
  }
  if (dtype == DType::kComplex64) {
    const float parts[] = {static_cast<float>(value), 0};
    return Tensor::View(dtype, parts, {}).Clone();
  }
  if (dtype == DType::kComplex128) {
    const double parts[] = {value, 0};
    return Tensor::View(dtype, parts, {}).Clone();
  }
  Tensor scalar;
  Dispatch(kFloatTypes + kBoolType, dtype, [&]<typename T>() {
    scalar = Tensor::Scalar(static_cast<T>(value));
  });
  Dispatch(kIntegerTypes, dtype, [&]<typename T>() {
    using Limits = std::numeric_limits<T>;
    const bool too_large = value >= static_cast<double>(Limits::max());
    const double in_range =
        std::isnan(value) ? 0 : std::max<double>(value, Limits::min());
    scalar =
        Tensor::Scalar<T>(too_large ? Limits::max() : static_cast<T>(in_range));
  });
  return scalar;
}

bool Identical(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.size() <= 0 || a.data() == b.data()) return true;
  if (a.dtype() == DType::kString) return EqualElements<std::string>(a, b);
  if (a.dtype() == DType::kObject) return EqualElements<ObjectPtr>(a, b);
  return std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

size_t HashOfElements(const Tensor& tensor) {
  constexpr size_t kHashedBytes = 256;
  if (tensor.dtype() == DType::kString) {
    return absl::HashOf(tensor.values<std::string>().subspan(0, 4));
  }
  if (tensor.dtype() == DType::kObject) {
    return absl::HashOf(tensor.values<ObjectPtr>());
  }
  return absl::HashOf(
      tensor.dtype(), tensor.shape(),
      absl::string_view(tensor.data<char>(),
                        std::min(tensor.bytes(), kHashedBytes)));
}

}  // namespace sluice
