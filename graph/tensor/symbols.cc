#include "graph/tensor/symbols.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "graph/base/limits.h"

namespace sluice {
namespace {

// A few requests of some length, which strides and heads divide.
constexpr int64_t kNominalBatch = 4;
constexpr int64_t kNominalLength = 96;

// A larger formula is given up, which keeps compiling linear.
constexpr size_t kMostTerms = 16;
constexpr size_t kMostFactors = 8;
constexpr int kMostHeight = 64;

// `value_of` gives that of a formula's part.
template <typename ValueOf>
int64_t Compute(const Formula& formula, ValueOf value_of) {
  if (formula.kind == Formula::kSum) {
    int64_t sum = 0;
    for (const Formula::Term& term : formula.terms) {
      int64_t product = term.coefficient;
      for (const Formula* factor : term.factors) {
        product = SaturatedProduct(product, value_of(*factor));
      }
      sum = SaturatedSum(sum, product);
    }
    return sum;
  }
  const auto operand = [&](const Dim& dim) {
    return dim.is_number() ? dim.number() : value_of(*dim.formula());
  };
  const int64_t a = operand(formula.a);
  const int64_t b = operand(formula.b);
  if (formula.kind == Formula::kQuotient) return FloorDivide(a, b);
  return formula.kind == Formula::kMin ? std::min(a, b) : std::max(a, b);
}

// A bound that has saturated stands for infinity, and stays there.
void BoundSum(Formula& sum) {
  for (const Formula::Term& term : sum.terms) {
    int64_t low = term.coefficient;
    int64_t high = low;
    for (const Formula* factor : term.factors) {
      const auto [least, most] =
          std::minmax({SaturatedProduct(low, factor->low),
                       SaturatedProduct(low, factor->high),
                       SaturatedProduct(high, factor->low),
                       SaturatedProduct(high, factor->high)});
      low = least;
      high = most;
    }
    sum.low = std::min(sum.low, low) == INT64_MIN ? INT64_MIN
                                                  : SaturatedSum(sum.low, low);
    sum.high = std::max(sum.high, high) == INT64_MAX
                   ? INT64_MAX
                   : SaturatedSum(sum.high, high);
  }
}

void BoundPair(Formula& f) {
  if (f.kind == Formula::kQuotient) {
    const int64_t least = std::max<int64_t>(LowOf(f.b), 1);
    const int64_t most = std::max(HighOf(f.b), least);
    const int64_t low = LowOf(f.a);
    const int64_t high = HighOf(f.a);
    f.low = low == INT64_MIN ? low : FloorDivide(low, low < 0 ? least : most);
    f.high =
        high == INT64_MAX ? high : FloorDivide(high, high < 0 ? most : least);
  } else if (f.kind == Formula::kMin) {
    f.low = std::min(LowOf(f.a), LowOf(f.b));
    f.high = std::min(HighOf(f.a), HighOf(f.b));
  } else {
    f.low = std::max(LowOf(f.a), LowOf(f.b));
    f.high = std::max(HighOf(f.a), HighOf(f.b));
  }
}

bool Passes(Symbols::Test test, int64_t value) {
  return test == Symbols::kIsZero ? value == 0 : value < 0;
}

Formula Symbol(int axis) {
  return {.axis = axis,
          .high = kMaxTensorBytes,
          .nominal = axis == 0 ? kNominalBatch : kNominalLength};
}

}  // namespace

size_t Symbols::Structure::operator()(const Formula* formula) const {
  return absl::HashOf(formula->kind, formula->terms, formula->a, formula->b);
}

bool Symbols::Structure::operator()(const Formula* x, const Formula* y) const {
  return x->kind == y->kind && x->terms == y->terms && x->a == y->a &&
         x->b == y->b;
}

Dim Symbols::OfFeed(int feed, int axis, std::optional<int64_t> example) {
  has_example_ = example.has_value();
  Formula symbol = Symbol(axis);
  symbol.feed = feed;
  symbol.example = example.value_or(0);
  return Dim(Add(std::move(symbol)));
}

Dim Symbols::OfData(int axis, int depth) {
  Formula symbol = Symbol(axis);
  symbol.depth = depth;
  return Dim(Add(std::move(symbol)));
}

Dim Symbols::Sum(Formula::Terms terms) {
  const auto by_factors = [](const Formula::Term& x, const Formula::Term& y) {
    return std::ranges::lexicographical_compare(x.factors, y.factors, {},
                                                &Formula::id, &Formula::id);
  };
  std::ranges::sort(terms, by_factors);
  Formula sum = {.kind = Formula::kSum};
  for (Formula::Term& term : terms) {
    if (term.factors.size() > kMostFactors) return {};
    if (!sum.terms.empty() && sum.terms.back().factors == term.factors) {
      term.coefficient =
          SaturatedSum(term.coefficient, sum.terms.back().coefficient);
      sum.terms.pop_back();
    }
    if (term.coefficient == INT64_MAX || term.coefficient == INT64_MIN) {
      return {};
    }
    if (term.coefficient != 0) sum.terms.push_back(std::move(term));
  }
  if (sum.terms.empty()) return 0;
  if (sum.terms.size() > kMostTerms) return {};
  if (const auto& [coefficient, factors] = sum.terms[0];
      sum.terms.size() == 1) {
    if (factors.empty()) return Dim::Integer(coefficient);
    if (coefficient == 1 && factors.size() == 1) return Dim(*factors[0]);
  }
  BoundSum(sum);
  return Intern(std::move(sum));
}

Dim Symbols::Apply(Formula::Kind kind, const Dim& a, const Dim& b) {
  Formula formula = {.kind = kind, .a = a, .b = b};
  if (kind != Formula::kQuotient && Simpler(a, b) == b) {
    std::swap(formula.a, formula.b);
  }
  BoundPair(formula);
  return Intern(std::move(formula));
}

Dim Symbols::Intern(Formula formula) {
  if (const auto found = interned_.find(&formula); found != interned_.end()) {
    return Dim(**found);
  }
  formula.nominal = Compute(formula, [&](const Formula& part) {
    formula.height = std::max(formula.height, part.height + 1);
    formula.depth = std::max(formula.depth, part.depth);
    return part.nominal;
  });
  if (formula.height > kMostHeight) return {};
  formula.example =
      Compute(formula, [](const Formula& part) { return part.example; });
  return Dim(**interned_.insert(&Add(std::move(formula))).first);
}

const Formula& Symbols::Add(Formula formula) {
  formula.symbols = this;
  formula.id = static_cast<int>(formulas_.size());
  const Formula& added = formulas_.emplace_back(std::move(formula));
  if (added.depth == Formula::kFromFeeds) sized_.push_back(&added);
  return added;
}

bool Symbols::Decide(const Formula& formula, Test test, bool likely) {
  const bool holds = has_example_ ? Passes(test, formula.example) : likely;
  const auto [answer, fresh] = answers_.try_emplace({&formula, test}, holds);
  if (fresh) assumptions_.push_back({&formula, test, holds});
  return answer->second;
}

bool Symbols::Evaluate(absl::Span<const Tensor> feeds, Sizes& sizes) const {
  std::vector<int64_t>& values = sizes.values_;
  values.resize(sized_.empty() ? 0 : sized_.back()->id + 1);
  const auto value_of = [&](const Formula& part) { return values[part.id]; };
  for (const Formula* formula : sized_) {
    values[formula->id] = formula->kind == Formula::kSymbol
                              ? feeds[formula->feed].dim(formula->axis)
                              : Compute(*formula, value_of);
  }
  return std::ranges::all_of(assumptions_, [&](const Assumption& assumption) {
    return Passes(assumption.test, value_of(*assumption.formula)) ==
           assumption.holds;
  });
}

Sizes Symbols::NominalSizes() const {
  Sizes sizes;
  for (const Formula& formula : formulas_) {
    sizes.values_.push_back(formula.nominal);
  }
  return sizes;
}

}  // namespace sluice
