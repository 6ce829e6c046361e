#include "graph/import/einsum.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graph/base/limits.h"
#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/ops/control/assertion.h"
#include "graph/ops/dims.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice {
namespace {

// One character for each axis. Those of an ellipsis count down to 1, so that
// they line up from the right and meet no letter.
using Labels = std::string;

constexpr absl::string_view kEllipsis = "...";

struct Term {
  Output value;
  Labels labels;
};

bool Has(const Labels& labels, char label) {
  return labels.find(label) != Labels::npos;
}

// Those of `labels` that are, or are not, among `others`.
Labels Among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !Has(others, label); });
  return labels;
}
Labels NotAmong(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return Has(others, label); });
  return labels;
}

Shape AxesOf(const Term& term, const Labels& labels) {
  Shape axes;
  for (const char label : labels) axes.push_back(term.labels.find(label));
  return axes;
}

Labels EllipsisLabels(int rank) {
  Labels labels;
  for (int i = rank; i > 0; --i) labels += static_cast<char>(i);
  return labels;
}

absl::StatusOr<Labels> ParseLabels(absl::string_view text, int ellipsis_rank) {
  const std::pair<Labels, Labels> sides =
      absl::StrSplit(text, absl::MaxSplits(kEllipsis, 1));
  const Labels letters = sides.first + sides.second;
  if (!std::ranges::all_of(letters, absl::ascii_isalpha) ||
      letters.size() > kMaxRank) {
    return Invalid("'", text, "' is no list of subscripts");
  }
  if (letters.size() == text.size()) return letters;
  return sides.first + EllipsisLabels(ellipsis_rank) + sides.second;
}

absl::StatusOr<Labels> OperandLabels(absl::string_view text, int rank) {
  ASSIGN_OR_RETURN(const Labels letters, ParseLabels(text, 0));
  const bool has_ellipsis = letters.size() != text.size();
  if (rank < 0) {
    if (has_ellipsis) return Unsupported("an ellipsis of unknown rank");
    return letters;
  }
  const int spare = rank - static_cast<int>(letters.size());
  if (spare < 0 || (spare > 0 && !has_ellipsis)) {
    return Invalid("'", text, "' does not fit an operand of rank ", rank);
  }
  return ParseLabels(text, spare);
}

class Contractor {
 public:
  explicit Contractor(Builder& builder) : b_(builder) {}

  // Takes diagonals until no label repeats, and sums over those not `needed`.
  Term Simplify(Term term, const Labels& needed) {
    for (const char label : Labels(term.labels)) {
      while (std::ranges::count(term.labels, label) > 1) {
        term = Diagonal(term, label);
      }
    }
    const Labels unneeded = NotAmong(term.labels, needed);
    if (unneeded.empty()) return term;
    return {b_.Add(ops::kReduceSum, {term.value, Axes(term, unneeded)}),
            Among(term.labels, needed)};
  }

  // The product of two terms, summed over the labels that are not `needed`.
  Term Multiply(Term x, Term y, const Labels& needed) {
    x = Simplify(x, needed + y.labels);
    y = Simplify(y, needed + x.labels);
    // The right order often saves the Transpose of the result.
    if (needed.find_first_of(NotAmong(y.labels, x.labels)) <
            needed.find_first_of(NotAmong(x.labels, y.labels)) &&
        !NotAmong(x.labels, y.labels).empty()) {
      std::swap(x, y);
    }
    const Labels shared = Among(x.labels, y.labels);
    const Labels batch = Among(shared, needed);
    const Labels summed = NotAmong(shared, needed);
    const Labels rows = NotAmong(x.labels, shared);
    const Labels columns = NotAmong(y.labels, shared);
    const Labels all = batch + rows + columns;
    if (summed.empty()) {
      return {b_.Add(ops::kMul, {Spread(x, all), Spread(y, all)}), all};
    }
    // Once merged, [2, 3] would pass for [3, 2].
    if (summed.size() > 1) {
      y.value =
          IfSameSizes(x.value, AxesOf(x, summed), y.value, AxesOf(y, summed));
    }
    Output product =
        b_.Add(ops::kMatMul, {Matrices(x, batch, rows, summed),
                              Matrices(y, batch, summed, columns)});
    if (rows.size() != 1 || columns.size() != 1) {
      product = Reshape(product, {b_.Add(ops::kShape({.end = -2}), {product}),
                                  Sizes(x, rows), Sizes(y, columns)});
    }
    return {product, all};
  }

  Output Arrange(const Term& term, const Labels& order) {
    if (term.labels == order) return term.value;
    return b_.Add(ops::kTranspose, {term.value, Axes(term, order)});
  }

 private:
  Output Axes(const Term& term, const Labels& labels) {
    return b_.Ints(AxesOf(term, labels));
  }

  Output Sizes(Output x, const Shape& axes) {
    return b_.Add(ops::kGather, {b_.Add(ops::kShape, {x}), b_.Ints(axes)});
  }
  Output Sizes(const Term& term, const Labels& labels) {
    return Sizes(term.value, AxesOf(term, labels));
  }

  // `y`, or a failure unless it is as long on its axes as `x` is on its own.
  Output IfSameSizes(Output x, const Shape& x_axes, Output y,
                     const Shape& y_axes) {
    const auto known_same = [&](int64_t x_axis, int64_t y_axis) {
      const int64_t size = b_.info(x).dim(x_axis);
      return size != kUnknownDim && size == b_.info(y).dim(y_axis);
    };
    if (std::ranges::equal(x_axes, y_axes, known_same)) return y;
    const Output same =
        b_.Add(ops::kEqual, {Sizes(x, x_axes), Sizes(y, y_axes)});
    const Output check = b_.Add(
        ops::kAssert({.message = "a subscript stands for two sizes"}), {same});
    return b_.Add(ops::kIdentity, {y}, {check.AsControl()});
  }

  Output Reshape(Output x, const Outputs& sizes) {
    return b_.Add(ops::kReshape, {x, b_.Add(ops::kConcat({.axis = 0}), sizes)});
  }

  Term Diagonal(const Term& term, char label) {
    const int64_t first = term.labels.find(label);
    const int64_t last = term.labels.rfind(label);
    Shape perm;
    Labels labels;
    for (int64_t i = 0; i < term.labels.size(); ++i) {
      if (i == first || i == last) continue;
      perm.push_back(i);
      labels += term.labels[i];
    }
    perm.insert(perm.end(), {first, last});
    const Output square = IfSameSizes(term.value, {first}, term.value, {last});
    const Output matrices = b_.Add(ops::kTranspose, {square, b_.Ints(perm)});
    return {b_.Add(ops::kDiagonals,
                   {matrices, b_.Int(0), b_.Scalar(b_.dtype(matrices), 0)}),
            labels + label};
  }

  // The term with an axis for each of `all`, of size 1 where it has none.
  Output Spread(const Term& term, const Labels& all) {
    return b_.Add(ops::kExpandDims,
                  {Arrange(term, Among(all, term.labels)),
                   Axes({{}, all}, NotAmong(all, term.labels))});
  }

  // The term as [batch..., rows, columns].
  Output Matrices(const Term& term, const Labels& batch, const Labels& rows,
                  const Labels& columns) {
    const Output arranged = Arrange(term, batch + rows + columns);
    if (rows.size() == 1 && columns.size() == 1) return arranged;
    const auto merged = [&](const Labels& labels) {
      return b_.Add(ops::kReduceProd({.keep_dims = true}),
                    {Sizes(term, labels)});
    };
    return Reshape(arranged,
                   {Sizes(term, batch), merged(rows), merged(columns)});
  }

  Builder& b_;
};

// Without "->": the ellipsis, then the letters that occur once, in order.
Labels ImplicitResult(const Labels& all, int ellipsis_rank) {
  Labels result = EllipsisLabels(ellipsis_rank);
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::ranges::count(all, letter) == 1) result += letter;
  }
  return result;
}

}  // namespace

absl::StatusOr<Output> LowerEinsum(Builder& builder, absl::string_view equation,
                                   absl::Span<const Output> operands) {
  const std::vector<std::string> sides = absl::StrSplit(
      absl::StrReplaceAll(equation, {{" ", ""}}), absl::MaxSplits("->", 1));
  const std::vector<absl::string_view> texts = absl::StrSplit(sides[0], ',');
  if (texts.size() != operands.size()) {
    return Invalid("equation '", equation, "' does not have ", operands.size(),
                   " operands");
  }
  std::vector<Term> terms;
  Labels all;
  for (int i = 0; i < texts.size(); ++i) {
    ASSIGN_OR_RETURN(const Labels labels,
                     OperandLabels(texts[i], builder.info(operands[i]).rank()));
    terms.push_back({operands[i], labels});
    all += labels;
  }
  const int ellipsis_rank =
      static_cast<int>(Among(EllipsisLabels(kMaxRank), all).size());
  Labels result = ImplicitResult(all, ellipsis_rank);
  if (sides.size() > 1) {
    ASSIGN_OR_RETURN(result, ParseLabels(sides[1], ellipsis_rank));
  }
  for (const char label : result) {
    if (!Has(all, label) || std::ranges::count(result, label) > 1) {
      return Invalid("the result of '", equation,
                     "' must use subscripts of the operands, once each");
    }
  }

  // What is still needed after each operand: the result, and later operands.
  std::vector<Labels> needed(terms.size(), result);
  for (size_t i = terms.size() - 1; i > 0; --i) {
    needed[i - 1] = needed[i] + NotAmong(terms[i].labels, needed[i]);
  }
  Contractor contractor(builder);
  Term term = contractor.Simplify(terms[0], needed[0]);
  for (int i = 1; i < terms.size(); ++i) {
    term = contractor.Multiply(term, terms[i], needed[i]);
  }
  return contractor.Arrange(term, result);
}

}  // namespace sluice
