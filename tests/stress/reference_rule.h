// What the reference's rules are written with.

#ifndef TESTS_STRESS_REFERENCE_RULE_H_
#define TESTS_STRESS_REFERENCE_RULE_H_

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/graph.h"
#include "graph/tensor/tensor_util.h"
#include "tests/stress/value.h"

namespace sluice::stress::reference {

using Values = std::vector<Value>;

// Thrown by an op that fails, and caught in Compute.
struct Failure {};

inline void Require(bool condition) {
  if (!condition) throw Failure();
}

struct Call {
  const Value& operator[](size_t i) const { return *inputs[i]; }

  const Attrs& attrs;
  const std::vector<ValuePtr>& inputs;
};

inline int Rank(const Value& x) { return static_cast<int>(x.shape.size()); }

inline int64_t Count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t dim : shape) count *= dim;
  return count;
}

inline int64_t Int(const Value& x) {
  Require(x.elements.size() == 1);
  return static_cast<int64_t>(x.elements[0]);
}

inline Shape Ints(const Value& x) {
  return {x.elements.begin(), x.elements.end()};
}

inline int Axis(int64_t axis, int rank) {
  Require(axis >= -rank && axis < rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

// Between ops, floats of 16 bits are float32.
inline double Rounded(DType dtype, double x) {
  if (dtype == DType::kString) return x;
  if (IsFloat(dtype)) return static_cast<float>(x);
  if (dtype == DType::kBool) return x != 0 ? 1 : 0;
  return static_cast<int32_t>(static_cast<int64_t>(x));
}

// Element `index`, which is aligned at the end and broadcasts.
inline int64_t Offset(const Value& x, const Shape& index) {
  const int64_t* position = index.data() + index.size() - x.shape.size();
  int64_t offset = 0;
  for (const int64_t dim : x.shape) {
    offset = offset * dim + (dim == 1 ? 0 : *position);
    ++position;
  }
  return offset;
}

inline double At(const Value& x, const Shape& index) {
  return x.elements.at(Offset(x, index));
}

template <typename Visit>
void ForEachIndex(const Shape& shape, Visit visit) {
  Shape index(shape.size());
  for (int64_t left = Count(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size();
         axis-- > 0 && ++index[axis] == shape[axis];) {
      index[axis] = 0;
    }
  }
}

inline Value Make(DType dtype, const Shape& shape,
                  absl::FunctionRef<double(const Shape&)> element) {
  Require(dtype != DType::kObject);
  Value result{dtype, shape};
  result.elements.reserve(Count(shape));
  ForEachIndex(shape, [&](const Shape& index) {
    result.elements.push_back(Rounded(dtype, element(index)));
  });
  return result;
}

inline Shape With(Shape shape, int axis, int64_t value) {
  shape[axis] = value;
  return shape;
}

inline Shape Without(Shape shape, int axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

inline Shape Joint(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t i = 0; i < a.size(); ++i) {
    Require(a[i] == b[i] || a[i] == 1 || b[i] == 1);
    if (a[i] == 1) a[i] = b[i];
  }
  return a;
}

using Rule = Values (*)(const Call&);

using Rules = std::map<const Op*, Rule>;

// Of operands with at least two dimensions.
Value Product(const Value& a, const Value& b, DType dtype);

// For variables, tables, strings and quantised tensors.
Rules OtherRules();

}  // namespace sluice::stress::reference

#endif  // TESTS_STRESS_REFERENCE_RULE_H_
