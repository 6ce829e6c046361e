#include "graph/tensor/tensor_info.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {

TensorInfo TensorInfo::Unranked(DType dtype) { return {.dtype = dtype}; }

TensorInfo TensorInfo::Ranked(DType dtype, int rank) {
  return rank < 0 ? Unranked(dtype) : Of(dtype, Shape(rank, kUnknownDim));
}

TensorInfo TensorInfo::Of(DType dtype, Shape dims) {
  return {.dtype = dtype, .ranked = true, .dims = std::move(dims)};
}

TensorInfo TensorInfo::Constant(const Tensor& value) {
  TensorInfo info = Of(value.dtype(), value.shape());
  info.value = std::make_shared<const Tensor>(value);
  return info;
}

int64_t TensorInfo::dim(int64_t axis) const {
  if (axis < 0) axis += rank();
  return axis >= 0 && axis < rank() ? dims[axis] : kUnknownDim;
}

int64_t TensorInfo::size() const { return ranked ? NumElements(dims) : -1; }

TensorInfo TensorInfo::Type() const {
  TensorInfo info = As(dtype);
  info.element = element;
  return info;
}

TensorInfo TensorInfo::As(DType other) const {
  return {.dtype = other, .ranked = ranked, .dims = dims};
}

std::string TensorInfo::ToString() const {
  return absl::StrCat(NameOf(dtype), ranked ? ShapeString(dims) : "[...]");
}

TensorInfo Join(const TensorInfo& a, const TensorInfo& b) {
  if (a.never) return b;
  if (b.never) return a;
  TensorInfo joined =
      TensorInfo::Ranked(a.dtype == b.dtype ? a.dtype : DType::kUnknown,
                         a.rank() == b.rank() ? a.rank() : -1);
  for (int i = 0; i < joined.rank(); ++i) {
    if (a.dims[i] == b.dims[i]) joined.dims[i] = a.dims[i];
  }
  if (a.element && b.element) {
    joined.element =
        std::make_shared<const TensorInfo>(Join(*a.element, *b.element));
  }
  return joined;
}

bool SameKnowledge(const TensorInfo& a, const TensorInfo& b) {
  const bool same_element = a.element && b.element
                                ? SameKnowledge(*a.element, *b.element)
                                : a.element == b.element;
  return a.never == b.never && a.dtype == b.dtype && a.ranked == b.ranked &&
         a.dims == b.dims && !a.value == !b.value && same_element;
}

bool Admits(const TensorInfo& info, const Tensor& tensor) {
  if (info.dtype != DType::kUnknown && info.dtype != tensor.dtype()) {
    return false;
  }
  const auto fits = [](int64_t want, int64_t got) {
    return want < 0 || want == got;
  };
  return !info.ranked || std::ranges::equal(info.dims, tensor.shape(), fits);
}

}  // namespace sluice
