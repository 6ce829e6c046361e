#include "tests/stress/generator.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "tests/stress/draft.h"

namespace sluice::stress {
namespace {

constexpr int kRequests = 3;
constexpr int64_t kBatchSymbol = -1;

// Around the vector widths; around the 16 KB at which loop variables are no
// longer copied; and large enough for kernels to split themselves, or for
// element-wise ops to be chained.
Shape ChooseShape(Dice& dice, int& recipes) {
  const int roll = dice.Below(1000);
  if (roll < 940) {
    return {dice.OneOf({1, 2, 3, 4, 7}),
            dice.OneOf({1, 2, 3, 4, 6, 8, 15, 16, 17, 33})};
  }
  recipes = std::min(recipes, roll < 996 ? 6 : 3);
  if (roll < 996) return {dice.OneOf({16, 17}), dice.OneOf({255, 256, 257})};
  return {dice.OneOf({67, 67, 67, 128, 513}), 1025};
}

void AddFeed(Draft& d, Term term, std::vector<Term>& feeds) {
  TensorInfo declared = TensorInfo::Of(term.dtype, term.shape);
  if (d.dice.Percent(5)) {
    declared = TensorInfo::Unranked(term.dtype);
  } else if (term.rank() > 0 && d.dice.Percent(10)) {
    declared.dims[d.dice.Below(term.rank())] = kUnknownDim;
  }
  term.output = d.builder.Feed("in" + std::to_string(feeds.size()), declared);
  feeds.push_back(d.Keep(term));
}

Term AddStateFeed(Draft& d, const char* name, Term term,
                  std::vector<Term>& feeds) {
  Shape declared = term.shape;
  for (int64_t& dim : declared) dim = std::max<int64_t>(dim, -1);
  term.output = d.builder.Feed(name, TensorInfo::Of(term.dtype, declared));
  feeds.push_back(d.Keep(term));
  return term;
}

// A cache to which each step appends, as a decoder's.
void AddGrowingState(Draft& d, std::vector<Term>& feeds) {
  const int axis = d.fed.shape[0] > 0 ? d.dice.Below(2) : 0;
  Term cache = d.fed;
  cache.shape[axis] = d.NewSymbol();
  cache = AddStateFeed(d, kGrowingState, cache, feeds);
  cache.output =
      d.builder.Add(ops::kConcat({.axis = axis}),
                    {cache.output, d.builder.Add(ops::kNeg, {d.fed.output})});
  cache.shape[axis] = d.NewSymbol();
  d.builder.Fetch(kGrowingState, d.Keep(cache).output);
}

void Spoil(Dice& dice, Tensor& floats) {
  for (int count = dice.Below(3); count > 0 && floats.size() > 0; --count) {
    const float odd = dice.OneOf({NAN, NAN, INFINITY, -INFINITY});
    floats.mutable_data<float>()[dice.Below(floats.size())] = odd;
  }
}

Request RandomRequest(Draft& d, const std::vector<Term>& feeds) {
  Dice& dice = d.dice;
  Request request;
  const int64_t batch = dice.OneOf({0, 1, 2, 2, 3, 5});
  for (const Term& feed : feeds) {
    Shape shape = feed.shape;
    for (int64_t& dim : shape) {
      if (dim < 0) dim = dim == kBatchSymbol ? batch : dice.Below(4);
    }
    request.feeds.push_back(
        feed.dtype == DType::kBool    ? Tensor::Scalar(dice.Percent(50))
        : feed.dtype == DType::kInt32 ? Tensor::Scalar(dice.Between(-1, 5))
        : feed.dtype == DType::kString
            ? RandomWords(dice, shape)
            : RandomFloats(dice, shape, 1, feed.dtype));
    if (d.non_finite && feed.is_float()) Spoil(dice, request.feeds.back());
  }
  return request;
}

// Fetches what nothing reads, and a little more.
void AddFetches(Draft& d) {
  std::vector<bool> read(d.builder.graph().size());
  for (const Node& node : d.builder.graph().nodes) {
    for (const Output from : node.inputs) read[from.node] = true;
  }
  for (const Term& term : d.scope) {
    if (!d.dice.Percent(read[term.output.node] ? 8 : 90)) continue;
    if (term.list || d.dice.Percent(5)) {
      d.builder.Target(term.output);
    } else {
      d.builder.Fetch("out" + std::to_string(d.builder.graph().fetches.size()),
                      term.output);
    }
  }
}

// One dead fetch would hide all the other results, so most become targets.
bool DemoteDeadFetches(Case& c) {
  const size_t before = c.graph.fetches.size();
  for (size_t i = before; i-- > 0;) {
    if (std::ranges::any_of(c.requests, [&](const Request& request) {
          return request.outcomes.front().fetches[i] == nullptr;
        })) {
      c.graph.targets.push_back(c.graph.fetches[i].output.node);
      c.graph.fetches.erase(c.graph.fetches.begin() +
                            static_cast<ptrdiff_t>(i));
    }
  }
  return c.graph.fetches.size() < before;
}

Case Attempt(Dice& dice, int most_recipes) {
  Draft d(dice);
  d.budget = dice.Between(2, most_recipes);
  // The planner changes its methods past 32 lanes and 384 buffers.
  if (dice.Percent(1)) d.budget *= 10;
  d.irregular = dice.Percent(40);
  d.failing = dice.Percent(20);
  Shape shape = ChooseShape(dice, d.budget);
  d.wide = shape[1] < 100 && d.budget <= most_recipes && dice.Percent(3);
  d.non_finite = dice.Percent(12);
  if (d.wide) d.budget = std::min(d.budget, 6);
  if (dice.Percent(d.wide ? 80 : 50)) shape[0] = kBatchSymbol;
  std::vector<Term> feeds;
  for (const DType dtype : {DType::kBool, DType::kInt32, DType::kFloat32}) {
    for (int count = dice.Between(1, 2); count > 0; --count) {
      AddFeed(d, {{}, dtype, dtype == DType::kFloat32 ? shape : Shape()},
              feeds);
    }
  }
  d.fed = feeds.back();
  if (dice.Percent(15)) {
    AddFeed(d,
            {{},
             dice.OneOf({DType::kFloat16, DType::kFloat16, DType::kBFloat16}),
             shape},
            feeds);
  }
  if (dice.Percent(15)) {
    AddFeed(d, {{}, DType::kString, dice.Percent(50) ? Shape{3} : Shape()},
            feeds);
  }
  std::optional<Term> memory;
  if (dice.Percent(12)) AddGrowingState(d, feeds);
  if (dice.Percent(8)) {
    memory = AddStateFeed(d, kRecurrentState, {.shape = {shape[1]}}, feeds);
  }
  if (dice.Percent(3)) AddDeepBranches(d);
  AddRecipes(d, d.budget);
  if (memory) d.builder.Fetch(kRecurrentState, Vary(d, d.Like(*memory)).output);
  AddFetches(d);
  Case c{std::move(d.builder).Finish().value(), {}, d.wide, d.writes_table};
  for (int count = d.irregular ? dice.Below(5) : 0; count > 0; --count)
    Mutate(dice, c.graph);
  while (c.requests.size() < kRequests)
    c.requests.push_back(RandomRequest(d, feeds));
  return c;
}

}  // namespace

bool Case::Refresh() {
  for (NodeId id = 0; id < graph.size(); ++id) {
    graph[id].origin = std::make_shared<const Origin>(
        Origin{std::to_string(id), graph[id].op->name});
  }
  return std::ranges::all_of(requests, [&](Request& request) {
    auto outcomes = Interpret(graph, request.feeds);
    if (!outcomes) return false;
    request.outcomes = *std::move(outcomes);
    return true;
  });
}

Case GenerateCase(uint64_t seed, int most_recipes) {
  Dice dice(Dice(seed).Next());
  for (;;) {
    Case c = Attempt(dice, most_recipes);
    if (c.Refresh() &&
        (dice.Percent(20) || !DemoteDeadFetches(c) || c.Refresh())) {
      return c;
    }
  }
}

NodeId OriginalId(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  bool is_added = false;
  ForEachPredecessor(node, [&](Output from) {
    is_added |= graph[from.node].origin == node.origin;
  });
  return is_added ? kNoNode : std::stoi(node.origin->name);
}

}  // namespace sluice::stress
