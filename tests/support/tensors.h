// Making and comparing tensors in tests.

#ifndef TESTS_SUPPORT_TENSORS_H_
#define TESTS_SUPPORT_TENSORS_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "graph/base/status.h"
#include "graph/op.h"
#include "sluice/tensor.h"

namespace sluice {

// Make<float>({2, 2}, {1, 2, 3, 4}).
template <typename T>
Tensor Make(const Shape& shape, absl::Span<const T> values) {
  return Tensor::Vector(values).Reshaped(shape).value();
}

// Seeded floats in [-1, 1).
Tensor RandomFloats(const Shape& shape, uint32_t seed);

// Same dtype and shape; floats within `tolerance`, absolute plus relative, with
// NaN equal to NaN; everything else identical.
testing::AssertionResult Near(const absl::StatusOr<Tensor>& got,
                              const Tensor& want, double tolerance = 1e-5);

// An error whose message holds `words`.
testing::AssertionResult FailsWith(const absl::Status& status,
                                   absl::string_view words);
template <typename T>
testing::AssertionResult FailsWith(const absl::StatusOr<T>& result,
                                   absl::string_view words) {
  return FailsWith(result.status(), words);
}

// One output of one op.
absl::StatusOr<Tensor> Apply(const Operation& operation,
                             absl::Span<const Tensor> inputs, int output = 0);

}  // namespace sluice

#define ASSERT_OK(expression) ASSERT_EQ((expression), absl::OkStatus())
#define SLUICE_ASSERT_OK_AND_ASSIGN(result, target, expression) \
  auto result = (expression);                                   \
  ASSERT_TRUE(result.ok()) << result.status();                  \
  target = *std::move(result)
#define ASSERT_OK_AND_ASSIGN(target, expression)                      \
  SLUICE_ASSERT_OK_AND_ASSIGN(SLUICE_JOIN(result_, __LINE__), target, \
                              expression)

#endif  // TESTS_SUPPORT_TENSORS_H_
