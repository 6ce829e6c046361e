// The support vector machines of ai.onnx.ml, and the distances that they share
// with nearest neighbours.

#include "graph/ops/linalg/support_vectors.h"

#include <vector>

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/linalg/predictions.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::onnx {
namespace {

// A list attribute as a matrix, which the list gives column by column.
Value Columns(NodeContext& n, const char* name, int64_t columns) {
  const Tensor numbers = Tensor::Vector(n.FloatsOrNone(name));
  if (columns < 1 || numbers.size() == 0 || numbers.size() % columns != 0) {
    n.Note(Invalid("the ", numbers.size(), " numbers of '", name,
                   "' do not make ", columns, " vectors"));
    return n.Literal(numbers);
  }
  return Transpose(
      Reshape(n.Literal(numbers), {columns, numbers.size() / columns}), {1, 0});
}

// The first `count` numbers of a list attribute.
Value Leading(NodeContext& n, const char* name, int64_t count) {
  const absl::Span<const float> numbers = n.FloatsOrNone(name);
  if (std::ssize(numbers) < count) {
    n.Note(
        Invalid("'", name, "' has ", numbers.size(), " numbers, not ", count));
  }
  return n.Literal(Tensor::Vector(numbers.subspan(0, count)));
}

Value Power(Value x, float degree) {
  if (degree == 2) return x * x;
  return degree == 3 ? x * x * x : Binary(ops::kPow, x, x.Like(degree));
}

// The kernel function of each row and each support vector.
Value Likeness(NodeContext& n, int64_t vectors) {
  enum { kLinear, kPolynomial, kRadial, kSigmoid };
  const int kind =
      n.Choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  const absl::Span<const float> given = n.FloatsOrNone("kernel_params");
  const auto parameter = [&](size_t i) {
    return i < given.size() ? given[i] : 0.0F;
  };
  const Value x = Rows(n, DType::kFloat32);
  const Value points = Columns(n, "support_vectors", vectors);
  if (kind == kRadial) {
    return Unary(ops::kExp,
                 Binary(ops::kSquaredDistances, x, points) * -parameter(0));
  }
  const Value products = Binary(ops::kMatMul, x, points);
  if (kind == kLinear) return products;
  const Value inner = products * parameter(0) + parameter(1);
  return kind == kSigmoid ? Unary(ops::kTanh, inner)
                          : Power(inner, parameter(2));
}

// Without support vectors, a machine is a linear model with one intercept.
Value LinearScores(NodeContext& n, int64_t targets) {
  n.Ignore({"kernel_type", "kernel_params", "support_vectors"});
  return Binary(ops::kMatMul, Rows(n, DType::kFloat32),
                Columns(n, "coefficients", targets)) +
         Leading(n, "rho", 1);
}

// The score of two classes, of which the first has all the vectors.
Value WeighedLikeness(NodeContext& n, int64_t vectors) {
  return n.Add(ops::kPairScores({.starts = {0, vectors, vectors}}),
               {Likeness(n, vectors),
                ExpandDims(Leading(n, "coefficients", vectors), {0}),
                Leading(n, "rho", 1)});
}

absl::Status LowerRegressor(NodeContext& n) {
  const int64_t vectors = n.Int("n_supports", 0);
  Value y = vectors > 0 ? WeighedLikeness(n, vectors) : LinearScores(n, 1);
  if (n.Bool("one_class", false)) {
    y = Select(Binary(ops::kGreater, y, y.Like(0)), y.Like(1), y.Like(-1));
  }
  return n.Yield(Transformed(y, NamedTransform(n)));
}

// Platt's sigmoid for each pair, kept off 0 and 1 as in LIBSVM.
Value Probabilities(NodeContext& n, Value scores, int64_t classes) {
  constexpr double kLeast = 1e-7;
  const int64_t pairs = ops::CountPairs(classes);
  const Value against =
      scores * Leading(n, "prob_a", pairs) + Leading(n, "prob_b", pairs);
  const Value first = Unary(ops::kSigmoid, Unary(ops::kNeg, against));
  return Unary(
      ops::kCouplePairs({.classes = classes}),
      n.Add(ops::kClip, {first, first.Like(kLeast), first.Like(1 - kLeast)}));
}

absl::Status LowerClassifier(NodeContext& n) {
  const Tensor labels = Labels(n, "classlabels_ints");
  const int64_t classes = labels.size();
  const Transform transform = NamedTransform(n);
  const bool calibrated =
      n.FloatsOrNone("prob_a").size() + n.FloatsOrNone("prob_b").size() > 0;
  std::vector<int64_t> starts = {0};
  for (const int64_t count : n.IntsOrNone("vectors_per_class")) {
    if (count < 0 || count > INT32_MAX) {
      return Invalid("a class cannot have ", count, " vectors");
    }
    starts.push_back(starts.back() + count);
  }
  if (starts.back() == 0) {
    if (calibrated) return Unsupported("'prob_a' without support vectors");
    return YieldBestClass(LinearScores(n, classes), labels, transform);
  }
  if (std::ssize(starts) != classes + 1) {
    return Invalid("there are ", classes, " labels, but vectors for ",
                   starts.size() - 1, " classes");
  }
  RETURN_IF_ERROR(ops::ExpectPairedClasses(classes));
  const int64_t vectors = starts.back();
  const Value coefficients =
      Leading(n, "coefficients", (classes - 1) * vectors);
  Value scores = n.Add(
      ops::kPairScores({.starts = starts}),
      {Likeness(n, vectors), Reshape(coefficients, {classes - 1, vectors}),
       Leading(n, "rho", ops::CountPairs(classes))});
  const Value label = Gather(n.Literal(labels), scores.WithPort(1));
  if (calibrated) {
    scores = Probabilities(n, scores, classes);
  } else if (classes == 2) {
    scores = Concat({Unary(ops::kNeg, scores), scores}, 1);
  }
  return n.Yield({label, Transformed(scores, transform)});
}

absl::Status LowerDistances(NodeContext& n) {
  const Value squares =
      Binary(ops::kSquaredDistances, n.input(0), Transpose(n.input(1), {1, 0}));
  const bool root = n.Choice("metric", {"sqeuclidean", "euclidean"}) == 1;
  return n.Yield(root ? Unary(ops::kSqrt, squares) : squares);
}

}  // namespace

void AddSupportVectorLowerings(OpTable& table) {
  table.Add("ai.onnx.ml.SVMClassifier", LowerClassifier);
  table.Add("ai.onnx.ml.SVMRegressor", LowerRegressor);
  table.Add("com.microsoft.CDist", LowerDistances);
}

}  // namespace sluice::onnx
