#include "graph/analysis/shape_values.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "graph/base/limits.h"
#include "graph/ops/array/array.h"
#include "graph/ops/dims.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice {
namespace {

using Inputs = absl::Span<const TensorInfo* const>;

bool IsShort(const TensorInfo& info) {
  return info.is_static() && info.size() <= int64_t{2} * kMaxRank;
}

bool HoldsSizes(const TensorInfo& info) {
  return IsShort(info) &&
         (info.dtype == DType::kInt32 || info.dtype == DType::kInt64);
}

Dims ElementsIn(const TensorInfo& info) {
  return info.Integers().value_or(Dims(info.size()));
}

// Whether the op copies elements of input i, rather than take it as a
// parameter.
bool CopiesFrom(const Op& op, int i) {
  if (&op == &ops::kConcat || &op == &ops::kStack) return true;
  if (&op == &ops::kSelect) return i > 0;
  return i == (&op == &ops::kFill ? 1 : 0);
}

// Runs the op's own kernel on the elements' numbers, to see where each goes.
void Move(Node& node, Inputs inputs, Evaluator evaluate) {
  Dims elements;
  std::vector<Tensor> arguments;
  for (int i = 0; i < inputs.size(); ++i) {
    const TensorInfo& input = *inputs[i];
    if (!CopiesFrom(*node.op, i)) {
      if (!input.value) return;
      arguments.push_back(*input.value);
      continue;
    }
    if (!HoldsSizes(input)) return;
    Shape numbers(input.size());
    std::iota(numbers.begin(), numbers.end(), std::ssize(elements));
    arguments.push_back(Tensor::View(numbers.data(), input.shape()).Clone());
    std::ranges::copy(ElementsIn(input), std::back_inserter(elements));
  }
  const auto moved = evaluate(*node.op, node.attrs, arguments, SIZE_MAX);
  for (size_t port = 0; moved.ok() && port < moved->size(); ++port) {
    Dims result;
    for (const int64_t number : (*moved)[port].values<int64_t>()) {
      result.push_back(elements[number]);
    }
    node.outputs[port] = TensorInfo::OfIntegers(
        node.outputs[port].dtype, (*moved)[port].shape(), std::move(result));
  }
}

// Nothing if it may fail.
std::optional<Dim> Calculate(const Op& op, const Dim& a, const Dim& b) {
  if (&op == &ops::kAdd) return a + b;
  if (&op == &ops::kSub) return a - b;
  if (&op == &ops::kMul) return a * b;
  if (&op == &ops::kNeg) return 0 - a;
  if (&op == &ops::kAbs) return MaxOf(a, 0 - a);
  if (&op == &ops::kMinimum) return MinOf(a, b);
  if (&op == &ops::kMaximum) return MaxOf(a, b);
  if (&op == &ops::kCast) return a;
  const bool floors = &op == &ops::kFloorDiv || &op == &ops::kFloorMod;
  const bool remainder = &op == &ops::kFloorMod || &op == &ops::kTruncateMod;
  if ((!floors && !remainder && &op != &ops::kDiv &&
       &op != &ops::kTruncateDiv) ||
      !IsPositive(b)) {
    return std::nullopt;
  }
  if (!floors && !IsPositive(a + 1)) return Dim();
  return remainder ? a - FloorQuotient(a, b) * b : FloorQuotient(a, b);
}

std::optional<bool> Compare(const Op& op, const Dim& a, const Dim& b) {
  const auto less = [](const Dim& x, const Dim& y) {
    return IsLess(x, y, /*likely=*/x.nominal() < y.nominal());
  };
  std::optional<bool> answer;
  if (&op == &ops::kEqual || &op == &ops::kNotEqual || &op == &ops::kCast) {
    answer = IsEqual(a, b, /*likely=*/a.nominal() == b.nominal());
  } else if (&op == &ops::kLess || &op == &ops::kGreaterEqual) {
    answer = less(a, b);
  } else if (&op == &ops::kGreater || &op == &ops::kLessEqual) {
    answer = less(b, a);
  }
  const bool as_asked =
      &op == &ops::kEqual || &op == &ops::kLess || &op == &ops::kGreater;
  return answer ? std::optional(*answer == as_asked) : std::nullopt;
}

// Element i of an operand that has one element, or as many as the result.
Dim ElementAt(const Dims& operand, int64_t i) {
  return operand[operand.size() == 1 ? 0 : i];
}

void DescribeElementwise(Node& node, Inputs inputs) {
  TensorInfo& result = node.outputs[0];
  const int64_t size = result.size();
  const auto lines_up = [&](const TensorInfo* input) {
    return HoldsSizes(*input) && (input->size() == 1 || input->size() == size);
  };
  if (inputs.size() > 2 || !std::ranges::all_of(inputs, lines_up)) return;
  const Dims a = ElementsIn(*inputs[0]);
  const Dims b = inputs.size() > 1 ? ElementsIn(*inputs[1]) : Dims{0};
  if (result.dtype == DType::kBool) {
    absl::InlinedVector<bool, 8> answers;
    for (int64_t i = 0; i < size; ++i) {
      const auto answer = Compare(*node.op, ElementAt(a, i), ElementAt(b, i));
      if (!answer) return;
      answers.push_back(*answer);
    }
    result = TensorInfo::Constant(
        Tensor::View(answers.data(), result.shape()).Clone());
  } else if (HoldsSizes(result)) {
    Dims elements;
    for (int64_t i = 0; i < size; ++i) {
      const auto element =
          Calculate(*node.op, ElementAt(a, i), ElementAt(b, i));
      if (!element) return;
      // A Cast that widens changes nothing, however large the number.
      const bool widens =
          node.op == &ops::kCast && result.dtype == DType::kInt64;
      elements.push_back(widens ? *element
                                : ops::UnlessItWraps(*element, result.dtype));
    }
    result = TensorInfo::OfIntegers(result.dtype, result.shape(),
                                    std::move(elements));
  }
}

// Of a whole vector.
void DescribeReduction(Node& node, Inputs inputs) {
  TensorInfo& result = node.outputs[0];
  if (!HoldsSizes(*inputs[0]) || result.size() != 1 ||
      (inputs.size() > 1 && !inputs[1]->value)) {
    return;
  }
  const bool multiplies = node.op == &ops::kReduceProd;
  Dim total = multiplies ? 1 : 0;
  for (const Dim& element : ElementsIn(*inputs[0])) {
    total = ops::UnlessItWraps(multiplies ? total * element : total + element,
                               result.dtype);
  }
  result = TensorInfo::OfIntegers(result.dtype, result.shape(), {total});
}

}  // namespace

void FollowSizes(Node& node, Inputs inputs, Evaluator evaluate) {
  const Op& op = *node.op;
  // A Concat may join numbers to sizes of which nothing is known.
  const auto tells = [&](const TensorInfo* input) {
    return input->integers || (input->value && CopiesFrom(op, 1) &&
                               CopiesFrom(op, 0) && HoldsSizes(*input));
  };
  if (node.outputs.empty() || std::ranges::none_of(inputs, tells) ||
      !std::ranges::all_of(node.outputs, IsShort)) {
    return;
  }
  if (&op == &ops::kSelect || &op == &ops::kFill ||
      (op.is(Op::kMayView) && &op != &ops::kPad)) {
    Move(node, inputs, evaluate);
  } else if (op.is(Op::kElementwise)) {
    DescribeElementwise(node, inputs);
  } else if (&op == &ops::kReduceProd || &op == &ops::kReduceSum) {
    DescribeReduction(node, inputs);
  }
}

}  // namespace sluice
