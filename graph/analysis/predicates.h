#ifndef GRAPH_ANALYSIS_PREDICATES_H_
#define GRAPH_ANALYSIS_PREDICATES_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/types/span.h"

namespace sluice {

// A condition under which something is live.
using Predicate = int32_t;
inline constexpr Predicate kAlways = 0;
inline constexpr Predicate kNever = 1;

// Interns predicates, so that equal numbers prove equal conditions. Unequal
// ones prove nothing, and every question may answer "no" for "don't know".
//
// A predicate is a conjunction of atoms and negated atoms. A disjunction that
// does not reduce to one becomes an atom itself, and so does a conjunction that
// grows too long.
class Predicates {
 public:
  using Atom = int32_t;

  Predicates();
  Predicates(Predicates&&) noexcept;
  Predicates& operator=(Predicates&&) noexcept;
  ~Predicates();

  Atom NewAtom();
  Predicate Is(Atom atom, bool value);
  Predicate And(Predicate a, Predicate b);
  Predicate Or(absl::Span<const Predicate> alternatives);

  bool Implies(Predicate a, Predicate b) const;
  // Whether the two never hold together.
  bool Exclusive(Predicate a, Predicate b) const;

  // The atoms of a predicate other than kNever, with the values it asks for.
  std::vector<std::pair<Atom, bool>> Terms(Predicate predicate) const;

  // All predicates are below this.
  Predicate size() const;

 private:
  struct Tables;
  std::unique_ptr<Tables> tables_;
};

}  // namespace sluice

#endif  // GRAPH_ANALYSIS_PREDICATES_H_
