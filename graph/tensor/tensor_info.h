#ifndef GRAPH_TENSOR_TENSOR_INFO_H_
#define GRAPH_TENSOR_TENSOR_INFO_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>

#include "graph/tensor/dim.h"
#include "sluice/tensor.h"

namespace sluice {

class Sizes;
class Weight;

// What is known about a tensor before it exists. By default, nothing.
struct TensorInfo {
  // A dtype alone.
  static TensorInfo Unranked(DType dtype);
  // A dtype and a rank.
  static TensorInfo Ranked(DType dtype, int rank);
  // A dtype and dimensions, of which any may be unknown.
  static TensorInfo Of(DType dtype, Dims dims);
  static TensorInfo Of(DType dtype, const Shape& shape);
  static TensorInfo Of(DType dtype, std::initializer_list<Dim> dims);
  // Everything, the value included.
  static TensorInfo Constant(const Tensor& value);
  // An int32 or int64 tensor with these elements, of which any may be unknown.
  // Numbers must fit the dtype.
  static TensorInfo OfIntegers(DType dtype, const Shape& shape, Dims elements);

  // -1 if unknown.
  int rank() const { return ranked ? static_cast<int>(dims.size()) : -1; }
  // Dimension `axis` (negative counts from the end); unknown if there is none.
  Dim extent(int64_t axis) const;
  // The number of elements.
  Dim count() const { return ranked ? ProductOf(dims) : Dim(); }

  // The same as numbers, with kUnknownDim for what is not one.
  int64_t dim(int64_t axis) const { return extent(axis).number(); }
  int64_t size() const;
  Shape shape() const { return NumbersOf(dims); }

  // Whether the dtype is known, and every dimension is a number;
  bool is_static() const { return dtype != DType::kUnknown && size() >= 0; }
  // or follows from the shapes of the feeds;
  bool is_sized() const;
  // or has a formula at least, by which it can be compared with others.
  bool has_shape() const;

  // Whether its elements are known, or follow from the shapes of the feeds.
  bool is_constant() const;
  // What is known of the elements of a short list of integers, if anything.
  std::optional<Dims> Integers() const;

  // The same dtype and shape, without the elements.
  TensorInfo Type() const;
  // The same shape in another dtype.
  TensorInfo As(DType other) const;
  // With numbers in place of the formulas that are sized, and no others.
  TensorInfo At(const Sizes& sizes) const;

  // "float32[?,3]"; "float32[...]" if the rank is unknown.
  std::string ToString() const;

  DType dtype = DType::kUnknown;
  bool ranked = false;
  // No such tensor ever exists: an untaken branch, or an element of a list
  // that has none. Join ignores it.
  bool never = false;
  Dims dims;
  // At most one of these tells the elements: as they are, as a large constant
  // that need not be in memory, or as sizes.
  std::shared_ptr<const Tensor> value;
  std::shared_ptr<Weight> weight;
  std::shared_ptr<const Dims> integers;
  // For a list or variable, what holds for every element. Null if unknown.
  std::shared_ptr<const TensorInfo> element;
};

// What holds for a tensor that is described by either `a` or `b`.
TensorInfo Join(const TensorInfo& a, const TensorInfo& b);

// Whether the two say the same. Values compare by presence alone.
bool SameKnowledge(const TensorInfo& a, const TensorInfo& b);

// Whether `tensor` has the dtype and the numbers that `info` asks for.
bool Admits(const TensorInfo& info, const Tensor& tensor);

}  // namespace sluice

#endif  // GRAPH_TENSOR_TENSOR_INFO_H_
