#include "graph/tensor/dim.h"

#include <iterator>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graph/tensor/symbols.h"

namespace sluice {
namespace {

using Term = Formula::Term;
using Terms = Formula::Terms;

bool BothNumbers(const Dim& a, const Dim& b) {
  return a.is_number() && b.is_number();
}

bool BothKnown(const Dim& a, const Dim& b) {
  return a.is_known() && b.is_known();
}

// One of the two is a formula.
Symbols& SymbolsOf(const Dim& a, const Dim& b) {
  return *(a.formula() ? a.formula() : b.formula())->symbols;
}

Terms TermsOf(const Dim& dim) {
  if (dim.is_number()) return {Term{dim.number()}};
  if (dim.formula()->kind == Formula::kSum) return dim.formula()->terms;
  return {Term{1, {dim.formula()}}};
}

Term Times(const Term& x, const Term& y) {
  Term product = {SaturatedProduct(x.coefficient, y.coefficient)};
  std::ranges::merge(x.factors, y.factors, std::back_inserter(product.factors),
                     {}, &Formula::id, &Formula::id);
  return product;
}

// Nothing unless `y` divides `x` whatever the symbols are.
std::optional<Term> Over(const Term& x, const Term& y) {
  if (y.coefficient == 0 || x.coefficient == INT64_MIN ||
      x.coefficient % y.coefficient != 0) {
    return std::nullopt;
  }
  Term quotient = {x.coefficient / y.coefficient};
  std::ranges::set_difference(x.factors, y.factors,
                              std::back_inserter(quotient.factors), {},
                              &Formula::id, &Formula::id);
  if (quotient.factors.size() + y.factors.size() != x.factors.size()) {
    return std::nullopt;
  }
  return quotient;
}

// By degree first, so that the leading term of a product is the product of the
// leading terms.
Term LeadingTerm(const Dim& dim) {
  return std::ranges::max(TermsOf(dim), [](const Term& x, const Term& y) {
    if (x.factors.size() != y.factors.size()) {
      return x.factors.size() < y.factors.size();
    }
    return std::ranges::lexicographical_compare(y.factors, x.factors, {},
                                                &Formula::id, &Formula::id);
  });
}

// Long division. Unknown unless it leaves no remainder.
Dim ExactQuotient(Dim a, const Dim& b) {
  Symbols& symbols = SymbolsOf(a, b);
  const Term divisor = LeadingTerm(b);
  Dim quotient = 0;
  while (a != Dim(0) && BothKnown(a, quotient)) {
    const std::optional<Term> term = Over(LeadingTerm(a), divisor);
    if (!term) return {};
    const Dim step = symbols.Sum({*term});
    quotient = quotient + step;
    a = a - step * b;
  }
  return a.is_known() ? quotient : Dim();
}

// (4*s+7)/2 is 2*s+3, and (s+3)/2 is (s+1)/2+1.
Dim QuotientByNumber(const Dim& a, int64_t b) {
  Symbols& symbols = *a.formula()->symbols;
  Terms whole;
  Terms rest;
  for (const Term& term : TermsOf(a)) {
    if (term.factors.empty() || term.coefficient % b == 0) {
      whole.push_back({FloorDivide(term.coefficient, b), term.factors});
      rest.push_back(
          {(term.coefficient % b + (term.coefficient % b < 0 ? b : 0)),
           term.factors});
    } else {
      rest.push_back(term);
    }
  }
  const Dim remainder = symbols.Sum(std::move(rest));
  const Dim fraction = remainder.is_number()
                           ? Dim(0)
                           : symbols.Apply(Formula::kQuotient, remainder, b);
  return symbols.Sum(std::move(whole)) + fraction;
}

// Whether their bounds show that a <= b.
bool IsAtMost(const Dim& a, const Dim& b) {
  if (HighOf(a) <= LowOf(b)) return true;
  if (BothNumbers(a, b)) return false;
  const Dim gap = b - a;
  return gap.is_known() && LowOf(gap) >= 0;
}

void Print(const Dim& dim, int levels, std::string& text);

void PrintSum(const Terms& terms, int levels, std::string& text) {
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    if (term != terms.rbegin() && term->coefficient > 0) text += '+';
    const char* separator = "";
    if (term->coefficient != 1 || term->factors.empty()) {
      absl::StrAppend(&text, term->coefficient);
      separator = "*";
    }
    for (const Formula* factor : term->factors) {
      text += std::exchange(separator, "*");
      Print(Dim(*factor), levels, text);
    }
  }
}

void Print(const Dim& dim, int levels, std::string& text) {
  const Formula* formula = dim.formula();
  if (dim.is_number()) {
    absl::StrAppend(&text, dim.number());
  } else if (formula == nullptr) {
    text += '?';
  } else if (formula->kind == Formula::kSymbol) {
    absl::StrAppend(&text, dim.is_sized() ? "s" : "d", formula->id);
  } else if (levels == 0) {
    text += "...";
  } else if (formula->kind == Formula::kSum) {
    PrintSum(formula->terms, levels - 1, text);
  } else {
    text += formula->kind == Formula::kQuotient ? "div("
            : formula->kind == Formula::kMin    ? "min("
                                                : "max(";
    Print(formula->a, levels - 1, text);
    text += ',';
    Print(formula->b, levels - 1, text);
    text += ')';
  }
}

}  // namespace

bool Dim::is_sized() const {
  return is_number_ || (formula_ && formula_->depth == Formula::kFromFeeds);
}

int64_t Dim::nominal() const { return formula_ ? formula_->nominal : number_; }

std::string Dim::ToString() const {
  constexpr int kMostLevels = 4;
  std::string text;
  Print(*this, kMostLevels, text);
  return text;
}

Dims DimsOf(absl::Span<const int64_t> shape) {
  return {shape.begin(), shape.end()};
}

Shape NumbersOf(DimsView dims) {
  Shape shape(dims.size());
  std::ranges::transform(dims, shape.begin(), &Dim::number);
  return shape;
}

std::string DimsString(DimsView dims) {
  const auto print = [](std::string* text, const Dim& dim) {
    *text += dim.ToString();
  };
  return absl::StrCat("[", absl::StrJoin(dims, ",", print), "]");
}

Dim operator+(const DimOperand& a, const DimOperand& b) {
  if (BothNumbers(a, b)) {
    return Dim::Integer(SaturatedSum(a.number(), b.number()));
  }
  if (!BothKnown(a, b)) return {};
  Terms terms = TermsOf(a);
  std::ranges::move(TermsOf(b), std::back_inserter(terms));
  return SymbolsOf(a, b).Sum(std::move(terms));
}

Dim operator-(const DimOperand& a, const DimOperand& b) { return a + b * -1; }

Dim operator*(const DimOperand& a, const DimOperand& b) {
  if (BothNumbers(a, b)) {
    return Dim::Integer(SaturatedProduct(a.number(), b.number()));
  }
  if (a.number() == 0 || b.number() == 0) return 0;
  if (!BothKnown(a, b)) return {};
  Terms terms;
  for (const Term& x : TermsOf(a)) {
    for (const Term& y : TermsOf(b)) terms.push_back(Times(x, y));
  }
  return SymbolsOf(a, b).Sum(std::move(terms));
}

Dim ProductOf(DimsView dims) {
  Dim product = 1;
  for (const Dim& dim : dims) product = product * dim;
  return product;
}

Dim FloorQuotient(const DimOperand& a, const DimOperand& b) {
  if (BothNumbers(a, b)) {
    return Dim::Integer(FloorDivide(a.number(), b.number()));
  }
  if (!BothKnown(a, b) || HighOf(b) <= 0) return {};
  if (b.is_number()) return QuotientByNumber(a, b.number());
  const Dim exact = ExactQuotient(a, b);
  return exact.is_known() ? exact
                          : SymbolsOf(a, b).Apply(Formula::kQuotient, a, b);
}

Dim MinOf(const DimOperand& a, const DimOperand& b) {
  if (!BothKnown(a, b)) return {};
  if (IsAtMost(a, b)) return a;
  if (IsAtMost(b, a)) return b;
  return SymbolsOf(a, b).Apply(Formula::kMin, a, b);
}

Dim MaxOf(const DimOperand& a, const DimOperand& b) {
  if (!BothKnown(a, b)) return {};
  if (IsAtMost(b, a)) return a;
  if (IsAtMost(a, b)) return b;
  return SymbolsOf(a, b).Apply(Formula::kMax, a, b);
}

std::optional<bool> IsEqual(const DimOperand& a, const DimOperand& b,
                            bool likely) {
  if (!BothKnown(a, b)) return std::nullopt;
  if (a == b) return true;
  if (HighOf(a) < LowOf(b) || HighOf(b) < LowOf(a)) return false;
  // Either order asks the same question.
  const Dim gap = Simpler(a, b) == a ? b - a : a - b;
  if (gap.is_known() && (LowOf(gap) > 0 || HighOf(gap) < 0)) return false;
  if (!gap.is_sized()) return std::nullopt;
  return SymbolsOf(a, b).Decide(*gap.formula(), Symbols::kIsZero, likely);
}

std::optional<bool> IsLess(const DimOperand& a, const DimOperand& b,
                           bool likely) {
  if (!BothKnown(a, b)) return std::nullopt;
  if (HighOf(a) < LowOf(b)) return true;
  if (LowOf(a) >= HighOf(b)) return false;
  const Dim gap = a - b;
  if (!gap.is_known()) return std::nullopt;
  if (HighOf(gap) < 0 || LowOf(gap) >= 0) return HighOf(gap) < 0;
  if (!gap.is_sized()) return std::nullopt;
  return SymbolsOf(a, b).Decide(*gap.formula(), Symbols::kIsNegative, likely);
}

bool Coincide(const Dim& a, const Dim& b) {
  return a.nominal() == b.nominal() &&
         IsEqual(a, b, /*likely=*/true).value_or(false);
}

bool Coincide(DimsView a, DimsView b) {
  return std::ranges::equal(
      a, b, [](const Dim& x, const Dim& y) { return Coincide(x, y); });
}

Dim Simpler(const Dim& a, const Dim& b) {
  const auto rank = [](const Dim& dim) {
    return std::tuple(!dim.is_known(), !dim.is_sized(),
                      dim.formula() ? dim.formula()->id : -1);
  };
  return rank(b) < rank(a) ? b : a;
}

}  // namespace sluice
