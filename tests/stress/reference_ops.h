// Each op as the plainest loop over doubles. Nothing here calls a kernel or a
// shape rule.

#ifndef TESTS_STRESS_REFERENCE_OPS_H_
#define TESTS_STRESS_REFERENCE_OPS_H_

#include <memory>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace sluice::stress {

struct Value;
using ValuePtr = std::shared_ptr<const Value>;

// An array, or a list if the dtype is kObject.
struct Value {
  friend bool operator==(const Value&, const Value&) = default;

  DType dtype = DType::kUnknown;
  Shape shape;
  std::vector<double> elements;
  std::vector<ValuePtr> list;
};

Value ToValue(const Tensor& tensor);
// For bool, int32, int64 and float32.
Tensor ToTensor(const Value& value);

// The outputs of a node that has a kernel, or nothing if it fails.
std::optional<std::vector<Value>> Compute(const Node& node,
                                          const std::vector<ValuePtr>& inputs);

}  // namespace sluice::stress

#endif  // TESTS_STRESS_REFERENCE_OPS_H_
