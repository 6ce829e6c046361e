// A random graph in the making, and the recipes that add to it.

#ifndef TESTS_STRESS_DRAFT_H_
#define TESTS_STRESS_DRAFT_H_

#include <optional>
#include <vector>

#include "graph/builder.h"
#include "tests/stress/dice.h"

namespace sluice::stress {

// A tensor, or a list of such tensors. A negative dimension is a symbol: terms
// that share it agree there, whatever its size turns out to be.
//
// No integer or bool depends on a float, so rounding never decides a branch.
struct Term {
  int rank() const { return static_cast<int>(shape.size()); }
  bool is_concrete() const;
  bool is_float() const { return !list && dtype == DType::kFloat32; }
  Term At(Output other) const { return {other, dtype, shape, list}; }

  Output output;
  DType dtype = DType::kFloat32;
  Shape shape;
  bool list = false;
};

struct Draft {
  using Filter = absl::FunctionRef<bool(const Term&)>;

  explicit Draft(Dice& dice) : dice(dice) {}

  // A term in scope, most often a recent one.
  std::optional<Term> Find(Filter filter);
  // The scope always holds these three.
  Term Float();
  Term Integer();
  Term Boolean();
  // A term of the same type; `x` itself if there is no other.
  Term Like(const Term& x);
  // A float term or constant that broadcasts to the shape of `x`.
  Output Partner(const Term& x);
  // An int32 scalar in [0, limit).
  Output Index(Output limit);

  // A Literal or a Const.
  Output Constant(const Tensor& value);
  Output Real(double value);
  Output Int(int value);
  Output Weights(const Shape& shape, double scale = 1);

  Output Add(const Operation& operation, Outputs inputs);
  // Puts a term in scope.
  Term Keep(Term term);
  // Adds a node whose type is that of `like`. Now and then it is put in scope,
  // and its other readers spoil a fusion.
  Term Step(const Term& like, const Operation& operation, Outputs inputs);

  int64_t NewSymbol() { return --last_symbol; }

  Dice& dice;
  Builder builder;
  std::vector<Term> scope;
  int64_t last_symbol = -1;
  // How many recipes remain, and how deep the current scope lies.
  int budget = 0;
  int depth = 0;
  // Whether to leak values that may be dead, and to add ops that may fail.
  bool irregular = false;
  bool failing = false;
  // Whether to add products that a gang shares, and to feed NaN and infinity.
  bool wide = false;
  bool non_finite = false;
  bool writes_table = false;
  // A float feed. It has no rounding error, so it may be rounded in turn.
  Term fed;
};

Tensor RandomFloats(Dice& dice, const Shape& shape, double scale,
                    DType dtype = DType::kFloat32);
Tensor RandomWords(Dice& dice, const Shape& shape);

// A term of the same type, computed from `x` in a few steps or none.
Term Vary(Draft& draft, Term x);
// Adds some nodes without control flow.
void AddComputation(Draft& draft);
// Adds a pattern that a pass may fuse, or a near miss.
void AddPattern(Draft& draft);
// Adds a product whose weights are narrow or, in a wide draft, many.
void AddWeightyProduct(Draft& draft);
// Adds a variable or a table, and a series of reads and writes.
void AddState(Draft& draft);
// Steps for strings and for floats of 16 bits, and ways to and from them.
Term VaryString(Draft& draft, const Term& x);
Term VaryHalf(Draft& draft, const Term& x);
void AddConversion(Draft& draft);
// Adds branches nested more deeply than the scheduler nests its guards.
void AddDeepBranches(Draft& draft);
// Adds up to `count` recipes of any kind.
void AddRecipes(Draft& draft, int count);

// Rewires a finished graph into shapes that no Builder makes. It stays valid,
// but its loops may no longer end.
void Mutate(Dice& dice, Graph& graph);

}  // namespace sluice::stress

#endif  // TESTS_STRESS_DRAFT_H_
