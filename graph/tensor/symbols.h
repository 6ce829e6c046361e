// The symbols and formulas of one plan, and what it assumed of them.
//
// Compiling is a fixed series of questions about sizes, each of which may
// depend on the earlier answers. So the assumptions of two plans for one graph
// exclude each other, and a request gets the same plan whatever came before.

#ifndef GRAPH_TENSOR_SYMBOLS_H_
#define GRAPH_TENSOR_SYMBOLS_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/tensor/dim.h"

namespace sluice {

class Symbols;

// Equal formulas are one object, and sums are multiplied out and sorted, so
// (a+1)*b and b+a*b have one address.
struct Formula {
  enum Kind : uint8_t { kSymbol, kSum, kQuotient, kMin, kMax };
  // A number times formulas that are not sums, in the order of their ids.
  struct Term {
    friend bool operator==(const Term&, const Term&) = default;
    template <typename H>
    friend H AbslHashValue(H hash, const Term& term) {
      return H::combine(std::move(hash), term.coefficient, term.factors);
    }

    int64_t coefficient = 1;
    absl::InlinedVector<const Formula*, 2> factors;
  };
  using Terms = absl::InlinedVector<Term, 2>;
  static constexpr int kFromFeeds = -1;

  Kind kind = kSymbol;
  Terms terms;  // of a sum
  Dim a;        // the operands of the last three kinds
  Dim b;
  int feed = 0;  // of a symbol for a fed size
  int axis = 0;

  Symbols* symbols = nullptr;
  int id = 0;  // higher than those of its parts
  int height = 0;
  // The deepest nesting of loops in which data decides one of its symbols.
  int depth = kFromFeeds;
  int64_t low = 0;
  int64_t high = 0;
  int64_t nominal = 0;
  int64_t example = 0;
};

// The values of a plan's formulas for one request.
class Sizes {
 public:
  // `dim` is sized.
  int64_t operator[](const Dim& dim) const {
    return dim.is_number() ? dim.number() : values_[dim.formula()->id];
  }

 private:
  friend class Symbols;

  std::vector<int64_t> values_;
};

// Only a compilation changes it. Afterwards it is safe to share.
class Symbols {
 public:
  Symbols() = default;
  Symbols(const Symbols&) = delete;
  Symbols& operator=(const Symbols&) = delete;

  // A dimension of a feed. Either all have an example, or none.
  Dim OfFeed(int feed, int axis, std::optional<int64_t> example);
  // A size that data decides, inside `depth` loops.
  Dim OfData(int axis, int depth);

  // Returns whether the assumptions hold. The feeds have the plan's ranks.
  bool Evaluate(absl::Span<const Tensor> feeds, Sizes& sizes) const;
  Sizes NominalSizes() const;

  // For the operations of graph/tensor/dim.h.
  Dim Sum(Formula::Terms terms);
  Dim Apply(Formula::Kind kind, const Dim& a, const Dim& b);
  enum Test : uint8_t { kIsZero, kIsNegative };
  bool Decide(const Formula& formula, Test test, bool likely);

 private:
  struct Assumption {
    const Formula* formula;
    Test test;
    bool holds;
  };
  struct Structure {
    size_t operator()(const Formula* formula) const;
    bool operator()(const Formula* x, const Formula* y) const;
  };

  Dim Intern(Formula formula);
  const Formula& Add(Formula formula);

  std::deque<Formula> formulas_;
  absl::flat_hash_set<const Formula*, Structure, Structure> interned_;
  std::vector<const Formula*> sized_;
  bool has_example_ = false;
  std::vector<Assumption> assumptions_;
  absl::flat_hash_map<std::pair<const Formula*, Test>, bool> answers_;
};

// The bounds of a Dim that is known.
inline int64_t LowOf(const Dim& dim) {
  return dim.is_number() ? dim.number() : dim.formula()->low;
}
inline int64_t HighOf(const Dim& dim) {
  return dim.is_number() ? dim.number() : dim.formula()->high;
}

inline int64_t SaturatedSum(int64_t a, int64_t b) {
  int64_t sum;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? INT64_MIN : INT64_MAX;
}

inline int64_t SaturatedProduct(int64_t a, int64_t b) {
  int64_t product;
  if (!__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

// 0 unless the divisor is positive, which it is wherever the assumptions hold.
inline int64_t FloorDivide(int64_t a, int64_t b) {
  return b <= 0 ? 0 : a / b - (a % b < 0 ? 1 : 0);
}

}  // namespace sluice

#endif  // GRAPH_TENSOR_SYMBOLS_H_
