#ifndef GRAPH_TENSOR_TENSOR_INFO_H_
#define GRAPH_TENSOR_TENSOR_INFO_H_

#include <cstdint>
#include <memory>
#include <string>

#include "sluice/tensor.h"

namespace sluice {

inline constexpr int64_t kUnknownDim = -1;

// What is known about a tensor before it exists. By default, nothing.
struct TensorInfo {
  // A dtype alone.
  static TensorInfo Unranked(DType dtype);
  // A dtype and a rank.
  static TensorInfo Ranked(DType dtype, int rank);
  // A dtype and dimensions, of which any may be kUnknownDim.
  static TensorInfo Of(DType dtype, Shape dims);
  // Everything, the value included.
  static TensorInfo Constant(const Tensor& value);

  // -1 if unknown.
  int rank() const { return ranked ? static_cast<int>(dims.size()) : -1; }
  // Dimension `axis` (negative counts from the end), or kUnknownDim if it is
  // unknown or there is none.
  int64_t dim(int64_t axis) const;
  // The number of elements, or -1 if it is unknown.
  int64_t size() const;
  // Whether the dtype and every dimension are known.
  bool is_static() const { return dtype != DType::kUnknown && size() >= 0; }

  // The same dtype and shape, without the value.
  TensorInfo Type() const;
  // The same shape in another dtype.
  TensorInfo As(DType other) const;

  // "float32[?,3]"; "float32[...]" if the rank is unknown.
  std::string ToString() const;

  DType dtype = DType::kUnknown;
  bool ranked = false;
  // No such tensor ever exists: an untaken branch, or an element of a list
  // that has none. Join ignores it.
  bool never = false;
  Shape dims;
  // The value, if it is known.
  std::shared_ptr<const Tensor> value;
  // For a list or variable, what holds for every element. Null if unknown.
  std::shared_ptr<const TensorInfo> element;
};

// What holds for a tensor that is described by either `a` or `b`.
TensorInfo Join(const TensorInfo& a, const TensorInfo& b);

// Whether the two say the same. Values compare by presence alone.
bool SameKnowledge(const TensorInfo& a, const TensorInfo& b);

// Whether `tensor` has the dtype and shape that `info` asks for.
bool Admits(const TensorInfo& info, const Tensor& tensor);

}  // namespace sluice

#endif  // GRAPH_TENSOR_TENSOR_INFO_H_
