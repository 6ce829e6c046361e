// The ops that prepare features: those of ai.onnx.ml, and those on strings.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "graph/core_ops.h"
#include "graph/import/onnx/expressions.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"
#include "graph/ops/sparse/sparse.h"
#include "graph/ops/state/lookup_table.h"
#include "graph/ops/state/table.h"
#include "graph/ops/text/text.h"

namespace sluice::onnx {
namespace {

Value FloatInput(NodeContext& n) { return Cast(n.input(0), DType::kFloat32); }

// Doubles stay as they are, so that what is close together stays apart.
Value WideInput(NodeContext& n) {
  return n.input(0).dtype() == DType::kFloat64 ? n.input(0) : FloatInput(n);
}

Value Text(NodeContext& n, const std::string& text) {
  return n.Literal(Tensor::Scalar(text));
}

// One value for each feature, or one for all.
template <typename T>
Value PerFeature(NodeContext& n, absl::Span<const T> values) {
  return n.Literal(values.size() == 1 ? Tensor::Scalar(values[0])
                                      : Tensor::Vector(values));
}

absl::Status LowerScaler(NodeContext& n) {
  Value x = WideInput(n);
  const auto parameter = [&](const char* name) {
    return Cast(PerFeature(n, n.Floats(name)), x.dtype());
  };
  if (n.Has("offset")) x = x - parameter("offset");
  if (n.Has("scale")) x = x * parameter("scale");
  return n.Yield(Cast(x, DType::kFloat32));
}

absl::Status LowerNormalizer(NodeContext& n) {
  const Value x = FloatInput(n);
  const auto reduce = [&](const Op& op, Value terms) {
    return Binary(op, terms, n.IntLiteral(-1), {{"keep_dims", true}});
  };
  const int kind = n.Choice("norm", {"MAX", "L1", "L2"});
  const Value norm = kind == 0 ? reduce(ops::kReduceMax, x)
                     : kind == 1
                         ? reduce(ops::kReduceSum, Unary(ops::kAbs, x))
                         : Unary(ops::kSqrt, reduce(ops::kReduceSum, x * x));
  const Value is_zero = Binary(ops::kEqual, norm, x.Like(0));
  return n.Yield(x / Select(is_zero, x.Like(1), norm));
}

absl::Status LowerBinarizer(NodeContext& n) {
  const Value x = WideInput(n);
  const Value above = Binary(ops::kGreater, x, x.Like(n.Float("threshold", 0)));
  return n.Yield(Cast(above, n.input(0).dtype()));
}

absl::Status LowerImputer(NodeContext& n) {
  const Value x = n.input(0);
  const bool floats = IsFloat(x.dtype());
  // Only those for the dtype of x apply.
  n.Ignore(
      {"replaced_value_int64", "imputed_value_floats", "imputed_value_int64s"});
  const float replaced = n.Float("replaced_value_float", 0);
  const Value missing =
      floats && std::isnan(replaced)
          ? Unary(ops::kIsNan, x)
          : Binary(ops::kEqual, x,
                   floats ? x.Like(replaced)
                          : Cast(n.IntLiteral(n.Int("replaced_value_int64", 0)),
                                 x.dtype()));
  const Value imputed = floats ? PerFeature(n, n.Floats("imputed_value_floats"))
                               : PerFeature(n, n.Ints("imputed_value_int64s"));
  return n.Yield(Select(missing, Cast(imputed, x.dtype()), x));
}

// A vector becomes a matrix of one row.
Value AtLeastMatrix(Value x) {
  if (x.rank() >= 2) return x;
  NodeContext& n = x.node();
  const Value shape =
      Binary(ops::kBroadcastShapes, ShapeOf(x), n.IntsLiteral({1, 1}));
  return Reshape(x, shape);
}

absl::Status LowerArrayFeatureExtractor(NodeContext& n) {
  const Value x = AtLeastMatrix(n.input(0));
  return n.Yield(
      Binary(ops::kGather, x, Reshape(n.input(1), {-1}), {{"axis", -1}}));
}

absl::Status LowerFeatureVectorizer(NodeContext& n) {
  const absl::Span<const int64_t> widths = n.Ints("inputdimensions");
  if (widths.empty() || std::ssize(widths) != n.num_inputs()) {
    return Invalid("each input needs one of the inputdimensions");
  }
  std::vector<Value> parts;
  for (int i = 0; i < n.num_inputs(); ++i) {
    const Value rows =
        Unary(ops::kFlatten, AtLeastMatrix(n.input(i)), {{"axis", 1}});
    const Value missing = n.IntsLiteral({widths[i]}) - Dim(rows, 1);
    const Value pads = Concat({n.IntsLiteral({0, 0, 0}), missing});
    parts.push_back(
        Binary(ops::kPad, Cast(rows, DType::kFloat32), Reshape(pads, {2, 2})));
  }
  return n.Yield(Concat(parts, 1));
}

// Floats are looked up by their bits, with one zero and one NaN.
absl::StatusOr<Value> LookUp(Value x, Tensor keys, const Tensor& values,
                             const Tensor& fallback) {
  NodeContext& n = x.node();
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
    x = Unary(ops::kBitcast, x, {{"dtype", DType::kInt64}});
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

// The list in whichever of the attributes prefix_floats, prefix_int64s,
// prefix_strings and prefix_tensor the node has. The first three can be read
// backwards.
Tensor ListAttribute(NodeContext& n, const std::string& prefix,
                     bool backwards = false) {
  const auto floats = n.Floats(prefix + "_floats");
  const auto strings = n.Strings(prefix + "_strings");
  const auto integers = n.Ints(prefix + "_int64s");
  if (n.Has(prefix + "_tensor")) return n.GetTensor(prefix + "_tensor");
  const auto list = [&]<typename T>(absl::Span<const T> values) {
    if (!backwards) return Tensor::Vector(values);
    return Tensor::Vector<T>(std::vector<T>(values.rbegin(), values.rend()));
  };
  if (!floats.empty()) return list(floats);
  return strings.empty() ? list(integers) : list(strings);
}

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

Tensor Positions(int64_t count) {
  std::vector<int64_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return Tensor::Vector<int64_t>(positions);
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
    const Tensor classes = Tensor::Vector(n.Strings("classes_strings"));
    return MapEitherWay(n, classes, Positions(classes.size()));
  }
  // Of equal keys the last counts, as in a table. Before opset 4 said so, it is
  // the first, as in ONNX Runtime.
  const bool backwards = n.opset() < 4;
  return MapLabels(n, ListAttribute(n, "keys", backwards),
                   ListAttribute(n, "values", backwards));
}

absl::Status LowerCategoryMapper(NodeContext& n) {
  return MapEitherWay(n, Tensor::Vector(n.Strings("cats_strings")),
                      Tensor::Vector(n.Ints("cats_int64s")));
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

absl::Status LowerStringNormalizer(NodeContext& n) {
  const std::string locale = n.String("locale", "");
  // Only these two languages pair their letters in a way of their own.
  if (absl::StartsWith(locale, "tr") || absl::StartsWith(locale, "az")) {
    return Unsupported("locale '", locale, "'");
  }
  const Value kept = Unary(ops::kDropWords, n.input(0),
                           {{"words", Tensor::Vector(n.Strings("stopwords"))},
                            {"ignore_case", !n.Bool("is_case_sensitive")}});
  const int action = n.Choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  if (action == 0) return n.Yield(kept);
  return n.Yield(Unary(
      ops::kStringCase, kept,
      {{"upper", action == 2}, {"utf8", locale != "C" && locale != "POSIX"}}));
}

absl::Status LowerRegexFullMatch(NodeContext& n) {
  return n.Yield(
      Binary(ops::kRegexMatch, n.input(0), Text(n, n.String("pattern"))));
}

absl::Status LowerStringSplit(NodeContext& n) {
  const std::string delimiter = n.String("delimiter", "");
  const Value shape = ShapeOf(n.input(0));
  Value x = n.input(0);
  if (delimiter.empty()) x = Unary(ops::kStringStrip, x);
  const Value tokens = Binary(ops::kStringSplit, x, Text(n, delimiter),
                              {{"max_splits", n.Int("maxsplit", -1)},
                               {"skip_empty", delimiter.empty()}});
  const Value splits = tokens.WithPort(1);
  const Value padded = n.Add(ops::kRaggedToDense,
                             {tokens, Text(n, ""), n.IntLiteral(-1), splits});
  const Value counts = Slice(splits, 0, 1, kToEnd) - Slice(splits, 0, 0, -1);
  return n.Yield({Reshape(padded, Concat({shape, Dim(padded, 1)})),
                  Reshape(counts, shape)});
}

// From a weight for each n-gram of the pool to one for each column.
absl::StatusOr<Value> ColumnWeights(NodeContext& n,
                                    absl::Span<const float> weights,
                                    absl::Span<const int64_t> columns,
                                    int64_t size) {
  if (weights.size() != columns.size()) {
    return Invalid(columns.size(), " n-grams cannot have ", weights.size(),
                   " weights");
  }
  absl::flat_hash_map<int64_t, float> seen;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (const auto [first, is_new] = seen.emplace(columns[i], weights[i]);
        !is_new && first->second != weights[i]) {
      return Unsupported("n-grams of different weights in one column");
    }
  }
  const Value zeros = Fill(n.IntsLiteral({size}), n.Scalar(DType::kFloat32, 0));
  return n.Add(ops::kScatterElements, {zeros, n.IntsLiteral(columns),
                                       n.Literal(Tensor::Vector(weights))});
}

absl::Status LowerTfIdf(NodeContext& n) {
  const Tensor pool = ListAttribute(n, "pool");
  const absl::Span<const int64_t> starts = n.Ints("ngram_counts");
  const absl::Span<const int64_t> indexes = n.Ints("ngram_indexes");
  if (indexes.empty() || std::ranges::max(indexes) > INT32_MAX ||
      starts.empty() || starts[0] != 0 || !std::ranges::is_sorted(starts) ||
      starts.back() > pool.size()) {
    return Invalid("the n-gram counts or indexes do not fit the pool");
  }
  std::vector<int64_t> lengths;
  for (int64_t length = 1; length <= std::ssize(starts); ++length) {
    const int64_t end = length < starts.size() ? starts[length] : pool.size();
    lengths.insert(lengths.end(), (end - starts[length - 1]) / length, length);
  }
  const int64_t size = std::ranges::max(indexes) + 1;
  Value y = Unary(ops::kCountNGrams, n.input(0),
                  {{"pool", pool},
                   {"lengths", lengths},
                   {"columns", indexes},
                   {"size", size},
                   {"min_length", n.Int("min_gram_length")},
                   {"max_length", n.Int("max_gram_length")},
                   {"max_skip", n.Int("max_skip_count")}});
  const int mode = n.Choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == 1) y = Binary(ops::kMinimum, y, y.Like(1));
  const absl::Span<const float> weights = n.Floats("weights");
  if (mode == 0 || weights.empty()) return n.Yield(y);
  ASSIGN_OR_RETURN(const Value factors,
                   ColumnWeights(n, weights, indexes, size));
  return n.Yield(y * factors);
}

absl::Status LowerZipMap(NodeContext& n) {
  // The scores stay a tensor, in the order of the labels.
  n.Ignore({"classlabels_int64s", "classlabels_strings"});
  return n.Yield(n.Add(ops::kIdentity, n.inputs()));
}

}  // namespace

void AddFeatureLowerings(OpTable& table) {
  table.Add("RegexFullMatch", LowerRegexFullMatch);
  table.Add("StringConcat", LowerAs<ops::kStringJoin>);
  table.Add("StringNormalizer", LowerStringNormalizer);
  table.Add("StringSplit", LowerStringSplit);
  table.Add("TfIdfVectorizer", LowerTfIdf);
  table.Add("ai.onnx.ml.ArrayFeatureExtractor", LowerArrayFeatureExtractor);
  table.Add("ai.onnx.ml.Binarizer", LowerBinarizer);
  table.Add("ai.onnx.ml.CategoryMapper", LowerCategoryMapper);
  table.Add("ai.onnx.ml.FeatureVectorizer", LowerFeatureVectorizer);
  table.Add("ai.onnx.ml.Imputer", LowerImputer);
  table.Add("ai.onnx.ml.LabelEncoder", LowerLabelEncoder);
  table.Add("ai.onnx.ml.Normalizer", LowerNormalizer);
  table.Add("ai.onnx.ml.OneHotEncoder", LowerOneHotEncoder);
  table.Add("ai.onnx.ml.Scaler", LowerScaler);
  table.Add("ai.onnx.ml.ZipMap", LowerZipMap);
}

}  // namespace sluice::onnx
