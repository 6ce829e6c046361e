#include "graph/analysis/predicates.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"

namespace sluice {
namespace {

// Sorted literals: 2 * atom for its negation, and one more for the atom itself.
using Conjunction = absl::InlinedVector<int32_t, 4>;

// Loops at the limit of nesting need two literals each.
constexpr size_t kLongestConjunction = 256;

bool Contradicts(const Conjunction& literals) {
  return std::ranges::adjacent_find(literals, [](int32_t a, int32_t b) {
           return (a ^ b) == 1;
         }) != literals.end();
}

// If `a` and `b` differ only in the sign of one literal, the rest.
std::optional<Conjunction> Resolve(const Conjunction& a, const Conjunction& b) {
  if (a.size() != b.size()) return std::nullopt;
  const auto [x, y] = std::ranges::mismatch(a, b);
  if (x == a.end() || (*x ^ *y) != 1 || !std::equal(x + 1, a.end(), y + 1)) {
    return std::nullopt;
  }
  Conjunction rest(a.begin(), x);
  rest.insert(rest.end(), x + 1, a.end());
  return rest;
}

}  // namespace

struct Predicates::Tables {
  Predicate Intern(Conjunction literals) {
    if (Contradicts(literals)) return kNever;
    Predicate& id = literals.size() == 1
                        ? single[literals.front()]
                        : ids.try_emplace(literals, kNever).first->second;
    if (id == kNever) {
      id = static_cast<Predicate>(conjunctions.size());
      conjunctions.push_back(std::move(literals));
    }
    return id;
  }

  // The entry for kNever is never read.
  std::vector<Conjunction> conjunctions{2};
  // Most conjunctions are one literal, and are found here, by that literal.
  std::vector<Predicate> single;
  absl::flat_hash_map<Conjunction, Predicate> ids{{{}, kAlways}};
  absl::flat_hash_map<std::pair<Predicate, Predicate>, Predicate> ands;
  absl::flat_hash_map<std::vector<Predicate>, Predicate> ors;
};

Predicates::Predicates() : tables_(std::make_unique<Tables>()) {}
Predicates::Predicates(Predicates&&) noexcept = default;
Predicates& Predicates::operator=(Predicates&&) noexcept = default;
Predicates::~Predicates() = default;

Predicates::Atom Predicates::NewAtom() {
  const auto atom = static_cast<Atom>(tables_->single.size() / 2);
  tables_->single.insert(tables_->single.end(), 2, kNever);
  return atom;
}

Predicate Predicates::size() const {
  return static_cast<Predicate>(tables_->conjunctions.size());
}

Predicate Predicates::Is(Atom atom, bool value) {
  return tables_->Intern({2 * atom + (value ? 1 : 0)});
}

Predicate Predicates::And(Predicate a, Predicate b) {
  if (a > b) std::swap(a, b);
  if (a == kAlways || a == b) return b;
  if (a == kNever) return kNever;
  const auto [found, added] = tables_->ands.try_emplace({a, b});
  if (added) {
    Conjunction both;
    std::ranges::set_union(tables_->conjunctions[a], tables_->conjunctions[b],
                           std::back_inserter(both));
    found->second = both.size() > kLongestConjunction
                        ? Is(NewAtom(), true)
                        : tables_->Intern(std::move(both));
  }
  return found->second;
}

Predicate Predicates::Or(absl::Span<const Predicate> alternatives) {
  // Longest first, the arms of a chain of Switches meet their complements.
  std::vector<Predicate> pending(alternatives.begin(), alternatives.end());
  std::erase(pending, kNever);
  std::ranges::sort(pending, std::greater(), [&](Predicate p) {
    return std::pair(tables_->conjunctions[p].size(), p);
  });
  std::vector<Predicate> terms;
  for (Predicate term : pending) {
    while (!terms.empty()) {
      const Predicate last = terms.back();
      if (auto rest = Resolve(tables_->conjunctions[last],
                              tables_->conjunctions[term])) {
        term = tables_->Intern(*std::move(rest));
      } else if (Implies(term, last)) {
        term = last;
      } else if (!Implies(last, term)) {
        break;
      }
      terms.pop_back();
    }
    terms.push_back(term);
  }
  if (terms.size() <= 1) return terms.empty() ? kNever : terms.front();

  const auto [found, added] = tables_->ors.try_emplace(terms);
  if (added) {
    Conjunction common = tables_->conjunctions[terms.front()];
    for (const Predicate term : terms) {
      Conjunction shared;
      std::ranges::set_intersection(common, tables_->conjunctions[term],
                                    std::back_inserter(shared));
      common = std::move(shared);
    }
    found->second =
        And(tables_->Intern(std::move(common)), Is(NewAtom(), true));
  }
  return found->second;
}

std::vector<std::pair<Predicates::Atom, bool>> Predicates::Terms(
    Predicate predicate) const {
  std::vector<std::pair<Atom, bool>> terms;
  for (const int32_t literal : tables_->conjunctions[predicate]) {
    terms.emplace_back(literal / 2, literal % 2 == 1);
  }
  return terms;
}

bool Predicates::Implies(Predicate a, Predicate b) const {
  if (a == b || a == kNever || b == kAlways) return true;
  return b != kNever && std::ranges::includes(tables_->conjunctions[a],
                                              tables_->conjunctions[b]);
}

bool Predicates::Exclusive(Predicate a, Predicate b) const {
  if (a == kNever || b == kNever) return true;
  const Conjunction& other = tables_->conjunctions[b];
  return a != b &&
         std::ranges::any_of(tables_->conjunctions[a], [&](int32_t literal) {
           return std::ranges::binary_search(other, literal ^ 1);
         });
}

}  // namespace sluice
