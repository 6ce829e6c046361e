// What flows along the reference interpreter's edges.

#ifndef TESTS_STRESS_VALUE_H_
#define TESTS_STRESS_VALUE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sluice/tensor.h"

namespace sluice::stress {

struct Value;
using ValuePtr = std::shared_ptr<const Value>;

// A table's values by key. A variable has its value at 0, and at 1 the shape
// that it was declared with.
using Store = std::map<double, ValuePtr>;

// An array or, if the dtype is kObject, a list, a variable or a table.
struct Value {
  // NaN equals NaN.
  friend bool operator==(const Value& a, const Value& b);

  DType dtype = DType::kUnknown;
  Shape shape;
  std::vector<double> elements;
  std::vector<ValuePtr> list;
  std::shared_ptr<Store> store;
};

bool IsSame(double a, double b);

// A string's element is a number that stands for it, so that ops which only
// move or compare elements need no rule of their own. Thread-safe.
double ElementFor(const std::string& text);
const std::string& TextOf(double element);

// Any object becomes an empty store.
Value ToValue(const Tensor& tensor);
Tensor ToTensor(const Value& value);

}  // namespace sluice::stress

#endif  // TESTS_STRESS_VALUE_H_
