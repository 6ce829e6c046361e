// The ops of ai.onnx.ml that map labels.

#include "graph/import/onnx/ops/state/table.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "graph/import/expressions.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/state/lookup_table.h"
#include "graph/ops/state/table.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

Tensor DefaultLabel(NodeContext& n, DType dtype) {
  // Only the one for `dtype` applies.
  n.Ignore({"default_string", "default_int64", "default_float"});
  if (n.Has("default_tensor")) return n.GetTensor("default_tensor");
  if (dtype == DType::kString) {
    return Tensor::Scalar(n.String("default_string", "_Unused"));
  }
  const int64_t integer = n.Int("default_int64", -1);
  if (dtype == DType::kInt64) return Tensor::Scalar(integer);
  return ScalarOf(dtype,
                  IsFloat(dtype) ? n.Float("default_float", -0.0f) : integer);
}

absl::Status MapLabels(NodeContext& n, const Tensor& keys,
                       const Tensor& values) {
  ASSIGN_OR_RETURN(const Value y, LookUp(n.input(0), keys, values,
                                         DefaultLabel(n, values.dtype())));
  return n.Yield(y);
}

// Maps strings to integers or integers to strings, as the input asks.
absl::Status MapEitherWay(NodeContext& n, const Tensor& strings,
                          const Tensor& integers) {
  return n.input(0).dtype() == DType::kString ? MapLabels(n, strings, integers)
                                              : MapLabels(n, integers, strings);
}

absl::Status LowerLabelEncoder(NodeContext& n) {
  if (n.opset() == 1) {
    const Tensor classes = Tensor::Vector(n.StringsOrNone("classes_strings"));
    return MapEitherWay(n, classes, Positions(classes.size()));
  }
  // Of equal keys the last counts, as in a table. Before opset 4 said so, it is
  // the first, as in ONNX Runtime.
  const bool backwards = n.opset() < 4;
  return MapLabels(n, ListAttribute(n, "keys", backwards),
                   ListAttribute(n, "values", backwards));
}

absl::Status LowerCategoryMapper(NodeContext& n) {
  return MapEitherWay(n, Tensor::Vector(n.StringsOrNone("cats_strings")),
                      Tensor::Vector(n.IntsOrNone("cats_int64s")));
}

absl::Status LowerOneHotEncoder(NodeContext& n) {
  const Tensor categories = ListAttribute(n, "cats");
  Value x = n.input(0);
  if (x.dtype() != DType::kString) x = Cast(x, DType::kInt64);
  ASSIGN_OR_RETURN(Value position,
                   LookUp(x, categories, Positions(categories.size()),
                          Tensor::Scalar<int64_t>(-1)));
  if (!n.Bool("zeros", true)) {
    const Value known = Binary(ops::kGreaterEqual, position, position.Like(0));
    position = Checked(position, known, "unknown category among", x);
  }
  return n.Yield(n.Add(ops::kOneHot, {position, n.IntLiteral(categories.size()),
                                      n.Scalar(DType::kFloat32, 1),
                                      n.Scalar(DType::kFloat32, 0)}));
}

}  // namespace

// Floats are looked up by their bits, with one zero and one NaN.
absl::StatusOr<Value> LookUp(Value x, Tensor keys, const Tensor& values,
                             const Tensor& fallback) {
  LoweringContext& n = x.node();
  if (IsFloat(keys.dtype())) {
    std::vector<double> numbers(keys.size());
    for (int64_t i = 0; i < keys.size(); ++i) {
      const double key = DoubleAt(keys, i);
      numbers[i] = std::isnan(key) ? NAN : key + 0.0;
    }
    keys = Tensor::View(DType::kInt64, numbers.data(), {keys.size()}).Clone();
    x = Cast(x, DType::kFloat64);
    x = Select(Binary(ops::kEqual, x, x.Like(0)), x.Like(0), x);
    x = Select(Unary(ops::kIsNan, x), x.Like(NAN), x);
    x = Unary(ops::kBitcast({.dtype = DType::kInt64}), x);
  }
  ASSIGN_OR_RETURN(const auto table,
                   LookupTable::Create({.key_dtype = keys.dtype(),
                                        .value_dtype = values.dtype(),
                                        .is_mutable = true}));
  RETURN_IF_ERROR(table->Fill(keys, values));
  ASSIGN_OR_RETURN(const Tensor scalar, fallback.Reshaped({}));
  return n.Add(ops::kTableFind, {n.Literal(Tensor::Scalar<ObjectPtr>(table)), x,
                                 n.Literal(scalar)});
}

Tensor Positions(int64_t count) {
  std::vector<int64_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return Tensor::Vector<int64_t>(positions);
}

Tensor ListAttribute(NodeContext& n, const std::string& prefix,
                     bool backwards) {
  const auto floats = n.FloatsOrNone(prefix + "_floats");
  const auto strings = n.StringsOrNone(prefix + "_strings");
  const auto integers = n.IntsOrNone(prefix + "_int64s");
  if (n.Has(prefix + "_tensor")) return n.GetTensor(prefix + "_tensor");
  const auto list = [&]<typename T>(absl::Span<const T> values) {
    if (!backwards) return Tensor::Vector(values);
    return Tensor::Vector<T>(std::vector<T>(values.rbegin(), values.rend()));
  };
  if (!floats.empty()) return list(floats);
  return strings.empty() ? list(integers) : list(strings);
}

void AddTableLowerings(OpTable& table) {
  table.Add("ai.onnx.ml.CategoryMapper", LowerCategoryMapper);
  table.Add("ai.onnx.ml.LabelEncoder", LowerLabelEncoder);
  table.Add("ai.onnx.ml.OneHotEncoder", LowerOneHotEncoder);
}

}  // namespace sluice::onnx
