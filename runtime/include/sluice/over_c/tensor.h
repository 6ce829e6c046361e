// The library exports only <sluice/c_api.h>. An application gets the C++
// classes from this folder, as inline code over that, so they are built with
// its own Abseil and standard library. The library has other definitions of its
// own, which it does not export. Nothing here is for applications to name.

#ifndef SLUICE_OVER_C_TENSOR_H_
#define SLUICE_OVER_C_TENSOR_H_

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "sluice/c_api.h"
#include "sluice/tensor.h"

namespace sluice {

class TensorAccess {
 public:
  static Tensor Owning(DType dtype, Shape shape, void* data,
                       std::shared_ptr<const void> owner) {
    Tensor tensor =
        Tensor::View(dtype, data, std::move(shape), std::move(owner));
    tensor.borrowed_ = false;
    return tensor;
  }

  // Whether a result may be written over its elements.
  static bool IsReusable(const Tensor& tensor) {
    if (tensor.borrowed_ || tensor.dtype_ == DType::kString ||
        tensor.owner_.use_count() != 1) {
      return false;
    }
    // The reads of a thread that has only just let go come before the writes.
    std::atomic_thread_fence(std::memory_order_acquire);
    return true;
  }

  static void SetType(Tensor& tensor, const sluice_tensor& type) {
    const absl::Span<const int64_t> shape(type.shape,
                                          static_cast<size_t>(type.rank));
    tensor.dtype_ = static_cast<DType>(type.dtype);
    bool same = shape.size() == tensor.shape_.size();
    for (size_t i = 0; same && i < shape.size(); ++i)
      same = shape[i] == tensor.shape_[i];
    if (same) return;
    tensor.shape_.assign(shape.begin(), shape.end());
    tensor.size_ = sluice_count_elements(shape.data(), shape.size());
  }
};

namespace over_c {

inline sluice_string Text(std::string_view text) {
  return {text.data(), text.size()};
}
inline std::string FromC(sluice_string text) { return {text.data, text.size}; }

inline std::vector<sluice_string> ToC(absl::Span<const std::string> texts) {
  std::vector<sluice_string> views;
  views.reserve(texts.size());
  for (const std::string& text : texts)
    views.push_back({text.data(), text.size()});
  return views;
}

inline absl::Status FromC(const sluice_status* status) {
  if (status == nullptr) return absl::OkStatus();
  const sluice_string message = sluice_status_message(status);
  return {static_cast<absl::StatusCode>(sluice_status_code(status)),
          {message.data, message.size}};
}

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

inline absl::Status Take(sluice_status* status) {
  return status ? FromC(Owned<sluice_status>(status, sluice_status_free).get())
                : absl::OkStatus();
}

// As a standard container would.
[[noreturn]] inline void OutOfMemory() {
#if __cpp_exceptions
  throw std::bad_alloc();
#else
  std::abort();
#endif
}

// For a call that fails only for want of memory.
inline void Require(sluice_status* status) {
  if (status == nullptr) return;
  sluice_status_free(status);
  OutOfMemory();
}

// As in the library, running out of memory is a status.
template <typename Call>
auto Try(Call call) -> decltype(call()) {
#if __cpp_exceptions
  try {
    return call();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  }
#else
  return call();
#endif
}

inline sluice_tensor TypeToC(DType dtype, const Shape& shape) {
  sluice_tensor type = {};
  type.dtype = static_cast<sluice_dtype>(dtype);
  type.rank = static_cast<int32_t>(shape.size());
  std::copy_n(shape.begin(), std::min<size_t>(shape.size(), SLUICE_MAX_RANK),
              type.shape);
  return type;
}

// Shows tensors to the library, for as long as this and they live.
class Lender {
 public:
  // Sets only what an input needs: clearing the rest would show in a warm call.
  void Lend(const Tensor& tensor, sluice_tensor& lent) {
    lent.dtype = static_cast<sluice_dtype>(tensor.dtype());
    lent.rank = tensor.rank();
    for (int i = 0; i < lent.rank && i < SLUICE_MAX_RANK; ++i)
      lent.shape[i] = tensor.dim(i);
    lent.data = const_cast<void*>(tensor.data());
    if (tensor.dtype() == DType::kString && lent.data != nullptr) {
      lent.data =
          strings_.emplace_back(ToC(tensor.values<std::string>())).data();
    }
  }

  sluice_tensor Lend(const Tensor& tensor) {
    sluice_tensor lent = {};
    Lend(tensor, lent);
    return lent;
  }

 private:
  std::vector<std::vector<sluice_string>> strings_;
};

// Takes the buffer, and without one borrows the elements. Strings are copied.
inline Tensor Adopt(sluice_tensor& tensor) {
  Owned<sluice_buffer> buffer(std::exchange(tensor.buffer, nullptr),
                              sluice_buffer_free);
  const auto dtype = static_cast<DType>(tensor.dtype);
  Shape shape(tensor.shape, tensor.shape + tensor.rank);
  if (dtype == DType::kString) {
    const auto count =
        static_cast<size_t>(sluice_count_elements(shape.data(), shape.size()));
    const std::shared_ptr<std::string[]> strings(new std::string[count]);
    for (size_t i = 0; i < count; ++i) {
      strings[static_cast<ptrdiff_t>(i)] =
          FromC(static_cast<const sluice_string*>(tensor.data)[i]);
    }
    return TensorAccess::Owning(dtype, std::move(shape), strings.get(),
                                strings);
  }
  if (buffer == nullptr)
    return Tensor::View(dtype, tensor.data, std::move(shape));
  return TensorAccess::Owning(dtype, std::move(shape), tensor.data,
                              std::move(buffer));
}

inline std::string ShapeText(const Shape& shape) {
  std::string text = "[";
  for (const int64_t dim : shape) {
    if (text.size() > 1) text += ',';
    text += dim < 0 ? "?" : std::to_string(dim);
  }
  return text + "]";
}

}  // namespace over_c

inline std::string_view DTypeName(DType dtype) {
  return sluice_dtype_name(static_cast<sluice_dtype>(dtype));
}

inline size_t DTypeSize(DType dtype) {
  return dtype == DType::kString
             ? sizeof(std::string)
             : sluice_dtype_size(static_cast<sluice_dtype>(dtype));
}

inline Float16::Float16(float value) : bits(sluice_float16_from_float(value)) {}

inline Float16::operator float() const { return sluice_float16_to_float(bits); }

inline BFloat16::BFloat16(float value)
    : bits(sluice_bfloat16_from_float(value)) {}

inline BFloat16::operator float() const {
  return sluice_bfloat16_to_float(bits);
}

inline absl::StatusOr<Tensor> Tensor::Zeros(DType dtype, Shape shape) {
  return over_c::Try([&]() -> absl::StatusOr<Tensor> {
    sluice_tensor zeros = over_c::TypeToC(dtype, shape);
    if (sluice_status* error = sluice_tensor_allocate(&zeros))
      return over_c::Take(error);
    return over_c::Adopt(zeros);
  });
}

inline Tensor Tensor::View(DType dtype, const void* data, Shape shape,
                           std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.data_ = const_cast<void*>(data);
  tensor.size_ = sluice_count_elements(shape.data(), shape.size());
  tensor.dtype_ = dtype;
  tensor.borrowed_ = true;
  tensor.shape_ = std::move(shape);
  tensor.owner_ = std::move(owner);
  return tensor;
}

inline Tensor Tensor::Clone() const {
  if (DTypeSize(dtype_) == 0 || size_ < 0) return *this;
  sluice_tensor elements = over_c::TypeToC(dtype_, {});
  elements.rank = 1;
  elements.shape[0] = size_;
  over_c::Require(sluice_tensor_allocate(&elements));
  Tensor copy = over_c::Adopt(elements);
  copy.shape_ = shape_;
  if (dtype_ == DType::kString) {
    std::copy_n(data<std::string>(), size_, copy.mutable_data<std::string>());
  } else {
    std::copy_n(data<char>(), bytes(), copy.mutable_data<char>());
  }
  return copy;
}

inline absl::StatusOr<Tensor> Tensor::Reshaped(Shape shape) const {
  if (sluice_count_elements(shape.data(), shape.size()) != size_) {
    return absl::InvalidArgumentError("cannot reshape " + TypeString() +
                                      " to " + over_c::ShapeText(shape));
  }
  Tensor reshaped = *this;
  reshaped.shape_ = std::move(shape);
  return reshaped;
}

inline std::string Tensor::TypeString() const {
  return std::string(DTypeName(dtype_)) + over_c::ShapeText(shape_);
}

}  // namespace sluice

#endif  // SLUICE_OVER_C_TENSOR_H_
