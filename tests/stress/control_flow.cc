// Recipes for branches and loops, and for Switches and Merges wired by hand.

#include <utility>

#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "tests/stress/draft.h"

namespace sluice::stress {
namespace {

constexpr int kDeepestNesting = 3;

using Terms = std::vector<Term>;

Terms SomeTerms(Draft& d, int count) {
  Terms terms;
  while (terms.size() < count) {
    const std::optional<Term> list = d.Find(&Term::list);
    terms.push_back(list && d.dice.Percent(30) ? *list
                    : d.dice.Percent(70)       ? d.Float()
                                               : d.dice.From(d.scope));
  }
  return terms;
}

// Whether the term's first dimension is to differ between branches or passes.
bool Stretches(Draft& d, const Term& x) {
  return x.is_float() && x.rank() > 0 && d.dice.Percent(15);
}

Output Stretched(Draft& d, const Term& x) {
  const Output head =
      d.Add(ops::kSlice, {Vary(d, x).output, d.builder.Ints({0}),
                          d.builder.Ints({1}), d.builder.Ints({0})});
  return d.Add(ops::kConcat({.axis = 0}), {x.output, head});
}

// Fills a branch or body in which `visible` is also in scope, and returns a
// value for each of `results`.
Outputs Inside(Draft& d, const Terms& visible, const Terms& results,
               const std::vector<bool>& stretched) {
  const size_t outer = d.scope.size();
  ++d.depth;
  d.scope.insert(d.scope.end(), visible.begin(), visible.end());
  AddRecipes(d, d.dice.Below(5));
  if (d.scope.size() > outer && d.dice.Percent(30))
    d.builder.Target(d.scope.back().output);
  Outputs outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    // Taking another variable as it is swaps the two.
    const Term like = d.Like(results[i]);
    outputs.push_back(stretched[i]         ? Stretched(d, like)
                      : d.dice.Percent(30) ? like.output
                                           : Vary(d, like).output);
  }
  --d.depth;
  d.scope.resize(outer);
  return outputs;
}

void AddCond(Draft& d) {
  Terms results = SomeTerms(d, d.dice.Between(1, 3));
  std::vector<bool> stretched;
  for (const Term& x : results) stretched.push_back(Stretches(d, x));
  const std::vector<bool> none(results.size());
  const Outputs merges =
      d.builder
          .Cond(
              d.Boolean().output,
              [&] { return Inside(d, {}, results, stretched); },
              [&] { return Inside(d, {}, results, none); })
          .value();
  for (size_t i = 0; i < results.size(); ++i) {
    if (stretched[i]) results[i].shape[0] = d.NewSymbol();
    d.Keep(results[i].At(merges[i]));
  }
}

void AddWhile(Draft& d) {
  Terms variables = SomeTerms(d, d.dice.Between(1, 3));
  if (d.dice.Percent(30)) variables.push_back(d.Like(variables.back()));
  const Output trips =
      d.dice.Percent(50) ? d.Int(d.dice.Below(4)) : d.Index(d.Int(5));
  Outputs initial;
  std::vector<bool> stretched;
  for (Term& x : variables) {
    initial.push_back(x.output);
    stretched.push_back(Stretches(d, x));
    if (stretched.back()) x.shape[0] = d.NewSymbol();
  }
  initial.push_back(d.Int(0));
  const auto test = [&](const Outputs& now) {
    return d.builder.Add(ops::kLess, {now.back(), trips});
  };
  const auto body = [&](const Outputs& now) {
    Terms visible = {{now.back(), DType::kInt32}};
    for (size_t i = 0; i < variables.size(); ++i) {
      variables[i].output = now[i];
      visible.push_back(variables[i]);
    }
    Outputs next = Inside(d, visible, variables, stretched);
    next.push_back(d.builder.Add(ops::kAdd, {now.back(), d.Int(1)}));
    return next;
  };
  const Outputs exits =
      d.builder
          .While(initial, test, body,
                 {.parallel_iterations = d.dice.OneOf({1, 2, 3, 10})})
          .value();
  if (d.dice.Percent(30)) d.Keep({exits.back(), DType::kInt32});
  for (size_t i = 0; i < variables.size(); ++i)
    d.Keep(variables[i].At(exits[i]));
}

// Both sides of a Switch, each taken a few steps further.
Terms Fork(Draft& d, const Term& x) {
  const Output fork = d.Add(ops::kSwitch, {x.output, d.Boolean().output});
  Terms sides;
  for (const int side : {0, 1}) {
    const size_t outer = d.scope.size();
    sides.push_back(Vary(d, x.At(fork.WithPort(side))));
    d.scope.resize(outer);
  }
  return sides;
}

void AddRawBranch(Draft& d) {
  const Term x = SomeTerms(d, 1).front();
  Terms arms = Fork(d, x);
  switch (d.dice.Below(d.irregular ? 10 : 5)) {
    case 0: {
      const Terms inner = Fork(d, arms[1]);
      arms = {inner[0], arms[0], inner[1]};
      break;
    }
    case 1:  // Two live inputs that are equal.
      arms.push_back(arms[d.dice.Below(2)]);
      break;
    case 2:  // A race.
      arms[0] = Vary(d, d.Like(x));
      break;
    case 3:
      d.Keep(x.At(d.builder.Add(
          ops::kIdentity, {x.output},
          {d.builder.Add(ops::kControlTrigger, {}, {arms[0].output})
               .AsControl()})));
      return;
    case 5:  // None, one or both are live.
    case 6:
      arms[0] = Fork(d, d.Like(x))[0];
      break;
    case 7:
      arms.pop_back();
      break;
    case 8:
    case 9:
      d.Keep(arms[d.dice.Below(2)]);
      return;
    default:
      break;
  }
  Outputs inputs;
  for (const Term& arm : arms) inputs.push_back(arm.output);
  const Output merge = d.Add(ops::kMerge, inputs);
  if (d.dice.Percent(25)) d.Keep({merge.WithPort(1), DType::kInt32});
  d.Keep(x.At(merge));
}

Term Descend(Draft& d, const Term& x, int levels) {
  if (levels == 0) return x;
  const size_t outer = d.scope.size();
  const auto branch = [&](int deeper) {
    const Output result = Vary(d, Descend(d, Vary(d, x), deeper)).output;
    d.scope.resize(outer);
    return Outputs{result};
  };
  const Output likely = d.Add(ops::kLess, {d.Int(-levels), d.Integer().output});
  const Output test = d.dice.Percent(90) ? likely : d.Boolean().output;
  return x.At(d.builder
                  .Cond(
                      test, [&] { return branch(levels - 1); },
                      [&] { return branch(0); })
                  .value()[0]);
}

}  // namespace

void AddDeepBranches(Draft& draft) {
  draft.Keep(Descend(draft, draft.Float(), 11));
}

void AddRecipes(Draft& draft, int count) {
  for (; count > 0 && draft.budget > 0; --count) {
    --draft.budget;
    const int roll = draft.dice.Below(100);
    if (roll < 30 && draft.depth < kDeepestNesting) {
      roll < 17 ? AddWhile(draft) : AddCond(draft);
    } else if (roll >= (draft.wide ? 70 : 96)) {
      AddWeightyProduct(draft);
    } else if (roll < 44) {
      AddRawBranch(draft);
    } else if (roll < 56) {
      AddPattern(draft);
    } else {
      AddComputation(draft);
    }
  }
}

}  // namespace sluice::stress
