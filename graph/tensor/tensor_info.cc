#include "graph/tensor/tensor_info.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graph/tensor/symbols.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {

TensorInfo TensorInfo::Unranked(DType dtype) { return {.dtype = dtype}; }

TensorInfo TensorInfo::Ranked(DType dtype, int rank) {
  return rank < 0 ? Unranked(dtype) : Of(dtype, Dims(rank));
}

TensorInfo TensorInfo::Of(DType dtype, Dims dims) {
  return {.dtype = dtype, .ranked = true, .dims = std::move(dims)};
}

TensorInfo TensorInfo::Of(DType dtype, const Shape& shape) {
  return Of(dtype, DimsOf(shape));
}

TensorInfo TensorInfo::Of(DType dtype, std::initializer_list<Dim> dims) {
  return Of(dtype, Dims(dims));
}

TensorInfo TensorInfo::Constant(const Tensor& value) {
  TensorInfo info = Of(value.dtype(), value.shape());
  info.value = std::make_shared<const Tensor>(value);
  return info;
}

TensorInfo TensorInfo::OfIntegers(DType dtype, const Shape& shape,
                                  Dims elements) {
  if (!std::ranges::all_of(elements, &Dim::is_number)) {
    TensorInfo info = Of(dtype, shape);
    info.integers = std::make_shared<const Dims>(std::move(elements));
    return info;
  }
  const Shape wide = NumbersOf(elements);
  if (dtype == DType::kInt64) {
    return Constant(Tensor::View(wide.data(), shape).Clone());
  }
  const absl::InlinedVector<int32_t, 8> narrow(wide.begin(), wide.end());
  return Constant(Tensor::View(narrow.data(), shape).Clone());
}

Dim TensorInfo::extent(int64_t axis) const {
  if (axis < 0) axis += rank();
  return axis >= 0 && axis < rank() ? dims[axis] : Dim();
}

int64_t TensorInfo::size() const { return ranked ? NumElements(shape()) : -1; }

bool TensorInfo::is_sized() const {
  return has_shape() && std::ranges::all_of(dims, &Dim::is_sized);
}

bool TensorInfo::has_shape() const {
  return dtype != DType::kUnknown && ranked &&
         std::ranges::all_of(dims, &Dim::is_known);
}

bool TensorInfo::is_constant() const {
  return value || weight ||
         (integers && std::ranges::all_of(*integers, &Dim::is_sized));
}

std::optional<Dims> TensorInfo::Integers() const {
  if (integers) return *integers;
  if (!value || !IsInteger(dtype)) return std::nullopt;
  Dims elements(value->size());
  for (int64_t i = 0; i < value->size(); ++i) {
    elements[i] = Dim::Integer(IntAt(*value, i));
  }
  return elements;
}

TensorInfo TensorInfo::Type() const {
  TensorInfo info = As(dtype);
  info.element = element;
  return info;
}

TensorInfo TensorInfo::As(DType other) const {
  return {.dtype = other, .ranked = ranked, .dims = dims};
}

TensorInfo TensorInfo::At(const Sizes& sizes) const {
  const auto evaluate = [&](Dims formulas) {
    for (Dim& dim : formulas) {
      dim = dim.is_sized() ? Dim::Integer(sizes[dim]) : Dim();
    }
    return formulas;
  };
  if (integers) return OfIntegers(dtype, shape(), evaluate(*integers));
  TensorInfo info = *this;
  info.dims = evaluate(std::move(info.dims));
  if (element) {
    info.element = std::make_shared<const TensorInfo>(element->At(sizes));
  }
  return info;
}

std::string TensorInfo::ToString() const {
  return absl::StrCat(NameOf(dtype), ranked ? DimsString(dims) : "[...]");
}

TensorInfo Join(const TensorInfo& a, const TensorInfo& b) {
  if (a.never) return b;
  if (b.never) return a;
  TensorInfo joined =
      TensorInfo::Ranked(a.dtype == b.dtype ? a.dtype : DType::kUnknown,
                         a.rank() == b.rank() ? a.rank() : -1);
  for (int i = 0; i < joined.rank(); ++i) {
    if (Coincide(a.dims[i], b.dims[i])) joined.dims[i] = a.dims[i];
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
  const auto fits = [](const Dim& want, int64_t got) {
    return want.number() < 0 || want.number() == got;
  };
  return !info.ranked || std::ranges::equal(info.dims, tensor.shape(), fits);
}

}  // namespace sluice
