#include "tests/stress/reference_ops.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/ops/control/assertion.h"
#include "graph/ops/conv/conv.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "graph/ops/math/reduce.h"
#include "graph/ops/state/list.h"
#include "graph/tensor/tensor_util.h"
#include "tests/stress/reference_rule.h"

namespace sluice::stress {
namespace reference {
namespace {

Value Zip(const Value& x, const Value& y, double (*f)(double, double),
          DType dtype = DType::kUnknown) {
  Require(x.dtype == y.dtype);
  return Make(dtype == DType::kUnknown ? x.dtype : dtype,
              Joint(x.shape, y.shape),
              [&](const Shape& i) { return f(At(x, i), At(y, i)); });
}

double Plus(double a, double b) { return a + b; }
double Max(double a, double b) { return std::isnan(b) ? b : std::max(a, b); }
double Min(double a, double b) { return std::isnan(b) ? b : std::min(a, b); }

Value Reduce(const Value& x, int axis, double start,
             double (*f)(double, double)) {
  return Make(x.dtype, With(x.shape, axis, 1), [&](Shape i) {
    double total = start;
    for (; i[axis] < x.shape[axis]; ++i[axis]) total = f(total, At(x, i));
    return total;
  });
}

// Over one axis.
Values Reduction(const Call& c, double start, double (*f)(double, double),
                 bool mean = false) {
  const int axis = Axis(Int(c[1]), Rank(c[0]));
  Value y = Reduce(c[0], axis, start, f);
  for (double& total : y.elements) {
    if (mean) total /= static_cast<double>(c[0].shape[axis]);
  }
  if (!c.attrs.As<ops::ReduceAttrs>().keep_dims)
    y.shape = Without(y.shape, axis);
  return {y};
}

// TensorFlow's gives 0 for what would be subnormal, as ONNX Runtime's does from
// e^-88 down. Times infinity, that is NaN.
Values Softmax(const Call& c) {
  const int axis = Axis(c.attrs.As<ops::SoftmaxAttrs>().axis, Rank(c[0]));
  const Value e =
      Zip(c[0], Reduce(c[0], axis, -INFINITY, Max), [](double a, double b) {
        const double power = std::exp(a - b);
        return power < std::numeric_limits<float>::min() ? 0 : power;
      });
  return {Zip(e, Reduce(e, axis, 0, Plus),
              [](double a, double b) { return a / b; })};
}

Value Part(const Value& x, int axis, int64_t begin, int64_t length) {
  return Make(x.dtype, With(x.shape, axis, length), [&](const Shape& i) {
    return At(x, With(i, axis, i[axis] + begin));
  });
}

Values Unstack(const Value& x, int64_t signed_axis) {
  const int axis = Axis(signed_axis, Rank(x));
  Values slices;
  for (int64_t i = 0; i < x.shape[axis]; ++i) {
    slices.push_back(Part(x, axis, i, 1));
    slices.back().shape = Without(x.shape, axis);
  }
  return slices;
}

Values Split(const Call& c) {
  const int axis = Axis(c.attrs.As<ops::SplitAttrs>().axis, Rank(c[0]));
  Values parts;
  int64_t begin = 0;
  for (const int64_t length : Ints(c[1])) {
    Require(begin + length <= c[0].shape[axis]);
    parts.push_back(
        Part(c[0], axis, std::exchange(begin, begin + length), length));
  }
  Require(begin == c[0].shape[axis]);
  return parts;
}

// Along one axis, with bounds that are not negative.
Values Slice(const Call& c) {
  const int axis = Axis(Int(c[3]), Rank(c[0]));
  const int64_t end = std::min(Int(c[2]), c[0].shape[axis]);
  Require(Int(c[1]) >= 0 && end >= 0);
  const int64_t begin = std::min(Int(c[1]), end);
  return {Part(c[0], axis, begin, end - begin)};
}

Values Concat(const Call& c) {
  const int axis = Axis(c.attrs.As<ops::ConcatAttrs>().axis, Rank(c[0]));
  Shape shape = With(c[0].shape, axis, 0);
  for (const ValuePtr& x : c.inputs) {
    Require(x->dtype == c[0].dtype && Rank(*x) == Rank(c[0]) &&
            Without(x->shape, axis) == Without(shape, axis));
    shape[axis] += x->shape[axis];
  }
  return {Make(c[0].dtype, shape, [&](Shape i) {
    size_t part = 0;
    while (i[axis] >= c[part].shape[axis]) i[axis] -= c[part++].shape[axis];
    return At(c[part], i);
  })};
}

Values Reshape(const Call& c) {
  Value y = c[0];
  y.shape = Ints(c[1]);
  for (int64_t& dim : y.shape) {
    if (dim != -1) continue;
    Require(Count(y.shape) != 0);
    dim = Count(c[0].shape) / -Count(y.shape);
  }
  Require(Count(y.shape) == Count(c[0].shape));
  return {y};
}

Value Transpose(const Value& x, const Shape& perm) {
  Require(perm.size() == x.shape.size());
  Shape shape;
  for (const int64_t axis : perm) shape.push_back(x.shape.at(axis));
  Shape from(perm.size());
  return Make(x.dtype, shape, [&](const Shape& i) {
    for (size_t axis = 0; axis < perm.size(); ++axis)
      from[perm[axis]] = i[axis];
    return At(x, from);
  });
}

Values Pad(const Call& c) {
  const Shape pads = Ints(c[1]);
  Shape shape = c[0].shape;
  Require(pads.size() == 2 * shape.size());
  for (size_t i = 0; i < pads.size(); ++i) shape[i / 2] += pads[i];
  return {Make(c[0].dtype, shape, [&](Shape i) {
    for (size_t axis = 0; axis < i.size(); ++axis) {
      i[axis] -= pads[2 * axis];
      if (i[axis] < 0 || i[axis] >= c[0].shape[axis]) return 0.0;
    }
    return At(c[0], i);
  })};
}

// Both of these take an image with two spatial dimensions.
Values SpaceToBatch(const Call& c) {
  Require(Rank(c[0]) == 4);
  const Shape& from = c[0].shape;
  const Shape block = Ints(c[1]);
  const Shape pads = Ints(c[2]);
  const int64_t height = from[1] + pads[0] + pads[1];
  const int64_t width = from[2] + pads[2] + pads[3];
  Require(height % block[0] == 0 && width % block[1] == 0);
  const Shape shape = {from[0] * Count(block), height / block[0],
                       width / block[1], from[3]};
  return {Make(c[0].dtype, shape, [&](const Shape& i) {
    const int64_t phase = i[0] / from[0];
    const int64_t row = i[1] * block[0] + phase / block[1] - pads[0];
    const int64_t column = i[2] * block[1] + phase % block[1] - pads[2];
    if (row < 0 || row >= from[1] || column < 0 || column >= from[2])
      return 0.0;
    return At(c[0], {i[0] % from[0], row, column, i[3]});
  })};
}

Values BatchToSpace(const Call& c) {
  const Shape& from = c[0].shape;
  const Shape block = Ints(c[1]);
  const Shape crops = Ints(c[2]);
  Require(Rank(c[0]) == 4 && from[0] % Count(block) == 0);
  const Shape shape = {from[0] / Count(block),
                       from[1] * block[0] - crops[0] - crops[1],
                       from[2] * block[1] - crops[2] - crops[3], from[3]};
  Require(shape[1] >= 0 && shape[2] >= 0);
  return {Make(c[0].dtype, shape, [&](const Shape& i) {
    const int64_t row = i[1] + crops[0];
    const int64_t column = i[2] + crops[2];
    const int64_t phase = row % block[0] * block[1] + column % block[1];
    return At(c[0], {phase * shape[0] + i[0], row / block[0], column / block[1],
                     i[3]});
  })};
}

int64_t Position(const Value& index, int64_t length) {
  Require(Int(index) >= 0 && Int(index) < length);
  return Int(index);
}

// Of one slice along axis 0.
Values Gather(const Call& c) {
  Require(Rank(c[0]) > 0 && Rank(c[1]) == 0);
  Value y = Part(c[0], 0, Position(c[1], c[0].shape[0]), 1);
  y.shape = Without(y.shape, 0);
  return {y};
}

// Likewise.
Values ScatterNd(const Call& c) {
  Require(Rank(c[0]) > 0 && c[2].shape == Without(c[0].shape, 0));
  const int64_t row = Position(c[1], c[0].shape[0]);
  return {Make(c[0].dtype, c[0].shape, [&](const Shape& i) {
    return At(i[0] == row ? c[2] : c[0], i);
  })};
}

Values MatMul(const Call& c) {
  const auto operand = [&](int input, bool transposed) {
    const int rank = Rank(c[input]);
    Require(rank >= 2);
    if (!transposed) return c[input];
    Shape perm;
    for (int axis = 0; axis < rank; ++axis) perm.push_back(axis);
    std::swap(perm[rank - 1], perm[rank - 2]);
    return Transpose(c[input], perm);
  };
  const auto& attrs = c.attrs.As<ops::MatMulAttrs>();
  return {Product(operand(0, attrs.transpose_a), operand(1, attrs.transpose_b),
                  c[0].dtype)};
}

// In two dimensions, with explicit pads and strides.
Values Conv(const Call& c) {
  const Value& x = c[0];
  const Value& filter = c[1];
  Require(Rank(x) == 4 && Rank(filter) == 4 && x.shape[3] > 0 &&
          x.shape[3] % filter.shape[2] == 0);
  const int64_t groups = x.shape[3] / filter.shape[2];
  Require(filter.shape[3] % groups == 0);
  const Shape& pads = c.attrs.As<ops::ConvAttrs>().window.pads;
  const Shape& strides = c.attrs.As<ops::ConvAttrs>().window.strides;
  Shape shape = With(x.shape, 3, filter.shape[3]);
  for (const int d : {0, 1}) {
    const int64_t room = shape[d + 1] + pads[d] + pads[d + 2] - filter.shape[d];
    Require(room >= 0);
    shape[d + 1] = room / strides[d] + 1;
  }
  return {Make(x.dtype, shape, [&](const Shape& i) {
    const int64_t first = i[3] / (shape[3] / groups) * filter.shape[2];
    double sum = 0;
    ForEachIndex({filter.shape[0], filter.shape[1]}, [&](const Shape& tap) {
      const int64_t row = i[1] * strides[0] + tap[0] - pads[0];
      const int64_t column = i[2] * strides[1] + tap[1] - pads[1];
      if (row < 0 || row >= x.shape[1] || column < 0 || column >= x.shape[2])
        return;
      const int64_t pixel = Offset(x, {i[0], row, column, first});
      const int64_t weight = Offset(filter, {tap[0], tap[1], 0, i[3]});
      for (int64_t k = 0; k < filter.shape[2]; ++k)
        sum += x.elements[pixel + k] * filter.elements[weight + k * shape[3]];
    });
    return sum;
  })};
}

Value List(const Values& items) {
  Value list{DType::kObject};
  for (const Value& item : items)
    list.list.push_back(std::make_shared<const Value>(item));
  return list;
}

Value Scalar(DType dtype, size_t x) {
  return {dtype, {}, {static_cast<double>(x)}};
}

#define UNARY(expression)                                      \
  [](const Call& c) -> Values {                                \
    return {Make(c[0].dtype, c[0].shape, [&](const Shape& i) { \
      const double x = At(c[0], i);                            \
      return expression;                                       \
    })};                                                       \
  }
#define BINARY(expression, ...)                                \
  [](const Call& c) -> Values {                                \
    return {Zip(c[0], c[1], [](double x, double y) -> double { \
      return expression;                                       \
    } __VA_OPT__(, ) __VA_ARGS__)};                            \
  }

void RequireDivisor(const Value& y) {
  Require(y.dtype == DType::kFloat32 || std::ranges::count(y.elements, 0) == 0);
}

const auto& kRules = *new std::map<const Op*, Rule>{
    {&ops::kNeg, UNARY(-x)},
    {&ops::kAbs, UNARY(std::abs(x))},
    {&ops::kSquare, UNARY(x* x)},
    {&ops::kSqrt, UNARY(std::sqrt(x))},
    {&ops::kRsqrt, UNARY(1 / std::sqrt(x))},
    {&ops::kSin, UNARY(std::sin(x))},
    {&ops::kTanh, UNARY(std::tanh(x))},
    {&ops::kErf, UNARY(std::erf(x))},
    {&ops::kSigmoid, UNARY(1 / (1 + std::exp(-x)))},
    {&ops::kRelu, UNARY(Max(x, 0))},
    {&ops::kRelu6, UNARY(Min(Max(x, 0), 6))},
    {&ops::kLeakyRelu,
     UNARY(x > 0 ? x : x * c.attrs.As<ops::LeakyReluAttrs>().alpha)},
    {&ops::kLogicalNot, UNARY(1 - x)},
    {&ops::kAdd, BINARY(x + y)},
    {&ops::kSub, BINARY(x - y)},
    {&ops::kMul, BINARY(x* y)},
    {&ops::kPow, BINARY(std::pow(x, y))},
    {&ops::kSquaredDifference, BINARY((x - y) * (x - y))},
    {&ops::kMaximum, BINARY(Max(x, y))},
    {&ops::kMinimum, BINARY(Min(x, y))},
    {&ops::kLogicalAnd, BINARY(x* y)},
    {&ops::kLogicalOr, BINARY(x + y)},
    {&ops::kLess, BINARY(x < y, DType::kBool)},
    {&ops::kEqual, BINARY(x == y, DType::kBool)},
    {&ops::kIsNan,
     [](const Call& c) -> Values {
       return {Make(DType::kBool, c[0].shape, [&](const Shape& i) {
         return static_cast<double>(std::isnan(At(c[0], i)));
       })};
     }},
    {&ops::kDiv,
     [](const Call& c) -> Values {
       RequireDivisor(c[1]);
       return {Zip(c[0], c[1], [](double x, double y) { return x / y; })};
     }},
    {&ops::kFloorMod,
     [](const Call& c) -> Values {
       RequireDivisor(c[1]);
       return {Zip(c[0], c[1], [](double x, double y) {
         return x - y * std::floor(x / y);
       })};
     }},
    {&ops::kClip,
     [](const Call& c) -> Values {
       return {Zip(Zip(c[0], c[1], Max), c[2], Min)};
     }},
    {&ops::kAddN,
     [](const Call& c) -> Values {
       Value sum = c[0];
       for (size_t i = 1; i < c.inputs.size(); ++i) sum = Zip(sum, c[i], Plus);
       return {sum};
     }},
    {&ops::kSelect,
     [](const Call& c) -> Values {
       return {Make(
           c[1].dtype, Joint(c[0].shape, Joint(c[1].shape, c[2].shape)),
           [&](const Shape& i) { return At(c[At(c[0], i) != 0 ? 1 : 2], i); })};
     }},
    {&ops::kReduceSum, [](const Call& c) { return Reduction(c, 0, Plus); }},
    {&ops::kReduceMean,
     [](const Call& c) { return Reduction(c, 0, Plus, true); }},
    {&ops::kReduceMax,
     [](const Call& c) { return Reduction(c, -INFINITY, Max); }},
    {&ops::kSoftmax, Softmax},
    {&ops::kShape,
     [](const Call& c) -> Values {
       return {Make(DType::kInt64, {Rank(c[0])}, [&](const Shape& i) {
         return static_cast<double>(c[0].shape[i[0]]);
       })};
     }},
    {&ops::kSize,
     [](const Call& c) -> Values {
       return {Scalar(DType::kInt32, Count(c[0].shape))};
     }},
    {&ops::kFill,
     [](const Call& c) -> Values {
       return {Make(c[1].dtype, Ints(c[0]),
                    [&](const Shape&) { return c[1].elements.at(0); })};
     }},
    {&ops::kReshape, Reshape},
    {&ops::kConcat, Concat},
    {&ops::kSplit, Split},
    {&ops::kSlice, Slice},
    {&ops::kPad, Pad},
    {&ops::kSpaceToBatch, SpaceToBatch},
    {&ops::kBatchToSpace, BatchToSpace},
    {&ops::kGather, Gather},
    {&ops::kScatterNd, ScatterNd},
    {&ops::kUnstack,
     [](const Call& c) {
       return Unstack(c[0], c.attrs.As<ops::UnstackAttrs>().axis);
     }},
    {&ops::kTranspose,
     [](const Call& c) -> Values { return {Transpose(c[0], Ints(c[1]))}; }},
    {&ops::kMatMul, MatMul},
    {&ops::kConv, Conv},
    // Always with a full pattern, so that unset elements read as zeros.
    {&ops::kListReserve,
     [](const Call& c) -> Values {
       const Value zeros = Make(c.attrs.As<ops::ListReserveAttrs>().dtype,
                                Ints(c[1]), [](const Shape&) { return 0.0; });
       return {List(Values(Int(c[0]), zeros))};
     }},
    {&ops::kListUnstack,
     [](const Call& c) -> Values { return {List(Unstack(c[0], 0))}; }},
    {&ops::kListLength,
     [](const Call& c) -> Values {
       return {Scalar(DType::kInt32, c[0].list.size())};
     }},
    {&ops::kListGet,
     [](const Call& c) -> Values {
       return {*c[0].list[Position(c[1], std::ssize(c[0].list))]};
     }},
    {&ops::kListSet,
     [](const Call& c) -> Values {
       Value y = c[0];
       y.list[Position(c[1], std::ssize(y.list))] = c.inputs[2];
       return {y};
     }},
    {&ops::kListInsert,
     [](const Call& c) -> Values {
       Value y = c[0];
       y.list.push_back(c.inputs[1]);
       return {y};
     }},
    {&ops::kListErase,
     [](const Call& c) -> Values {
       Value y = c[0];
       Require(!y.list.empty());
       y.list.pop_back();
       return {y};
     }},
    {&ops::kListStack,
     [](const Call& c) -> Values {
       const std::vector<ValuePtr>& list = c[0].list;
       Require(!list.empty());
       Shape shape = list[0]->shape;
       for (const ValuePtr& item : list) Require(item->shape == shape);
       shape.insert(shape.begin(), std::ssize(list));
       return {Make(list[0]->dtype, shape,
                    [&](const Shape& i) { return At(*list[i[0]], i); })};
     }},
    {&ops::kAssert,
     [](const Call& c) -> Values {
       Require(std::ranges::count(c[0].elements, 0) == 0);
       return {};
     }},
    {&ops::kFail, [](const Call&) -> Values { throw Failure(); }},
};

}  // namespace

Value Product(const Value& a, const Value& b, DType dtype) {
  Require(Rank(a) >= 2 && Rank(b) >= 2 &&
          a.shape.back() == b.shape[Rank(b) - 2]);
  const Shape shape =
      Joint(With(a.shape, Rank(a) - 1, 1), With(b.shape, Rank(b) - 2, 1));
  const int last = static_cast<int>(shape.size()) - 1;
  const int64_t depth = a.shape.back();
  const int64_t width = b.shape.back();
  return Make(dtype, shape, [&](const Shape& i) {
    const int64_t row = Offset(a, With(i, last, 0));
    const int64_t column = Offset(b, With(i, last - 1, 0));
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k)
      sum += a.elements[row + k] * b.elements[column + k * width];
    return sum;
  });
}

}  // namespace reference

std::optional<std::vector<Value>> Compute(const Node& node,
                                          const std::vector<ValuePtr>& inputs) {
  static const auto& rules = *new reference::Rules([] {
    reference::Rules all = reference::OtherRules();
    all.insert(reference::kRules.begin(), reference::kRules.end());
    return all;
  }());
  try {
    std::vector<Value> outputs = rules.at(node.op)({node.attrs, inputs});
    reference::Require(outputs.size() == node.outputs.size());
    return outputs;
  } catch (const reference::Failure&) {
    return std::nullopt;
  }
}

}  // namespace sluice::stress
