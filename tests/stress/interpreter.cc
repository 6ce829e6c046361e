#include "tests/stress/interpreter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <set>
#include <string>
#include <utility>

#include "graph/core_ops.h"
#include "graph/tensor/tensor_util.h"
#include "tests/stress/dice.h"

namespace sluice::stress {
namespace {

constexpr int kMostFirings = 5'000;
constexpr size_t kMostElements = 4'000'000;
constexpr size_t kMostOutcomes = 8;

// Far from overflow. NaN and infinity are fair, since they come from the feeds.
bool IsModest(DType dtype, double x) {
  if (dtype == DType::kString) return TextOf(x).size() <= 200;
  return !std::isfinite(x) || std::abs(x) <= (IsHalf(dtype) ? 6e4 : 1e6);
}

// What a node sends along its edges. An output that is null is dead.
struct Token {
  NodeId from = kNoNode;
  bool live = false;
  std::vector<ValuePtr> outputs;
};

// What one node has received in one iteration.
struct Mailbox {
  std::map<int, ValuePtr> data;
  size_t controls = 0;
  bool dead_control = false;
  bool fired = false;
  ValuePtr merged;
};

struct FrameRun;

struct IterationRun {
  FrameRun* frame = nullptr;
  size_t number = 0;
  std::map<NodeId, Mailbox> mail;
  std::map<NodeId, bool> fired;
  std::map<std::string, FrameRun*> children;
  std::vector<NodeId> dead_exits;
  int hesitating_merges = 0;
};

struct FrameRun {
  IterationRun* parent = nullptr;
  size_t parallel = 0;
  int missing_enters = 0;
  std::vector<IterationRun*> iterations;
  size_t ended = 0;  // iterations
  bool done = false;
  std::vector<Token> invariants;
  std::vector<Token> held;
  std::set<NodeId> exited;
};

// Which of its live inputs a Merge takes.
struct Choice {
  size_t taken = 0;
  size_t among = 0;
};

class Interpreter {
 public:
  // Repeats `choices`, and then appends its own.
  Interpreter(const Graph& graph, double noise, std::vector<Choice>& choices)
      : graph_(graph),
        noise_(noise),
        choices_(choices),
        edges_(graph.size()),
        needed_(graph.size()),
        index_read_(graph.size()),
        sources_(graph.size()) {
    outcome_.runs.resize(graph.size());
    outcome_.fetches.resize(graph.fetches.size());
    for (const NamedOutput& fetch : graph.fetches) Need(fetch.output);
    for (const NodeId target : graph.targets) Need({target, 0});
  }

  std::optional<Outcome> Run(const std::vector<Tensor>& feeds) && {
    for (size_t i = 0; i < feeds.size(); ++i)
      sources_[graph_.feeds[i].output.node] = Share(ToValue(feeds[i]));
    IterationRun& root = iterations_.emplace_back();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (needed_[id] && !Is(id, ops::kLiteral)) Consider(root, id);
    }
    // Iterations end, and Merges stop waiting for more, only once nothing else
    // can happen.
    while (fair_ && (FireReady() || EndIterations() || FireHesitating())) {
    }
    if (!fair_) return std::nullopt;
    outcome_.fails |= std::ranges::count(outcome_.fetches, nullptr) > 0;
    for (IterationRun& iteration : iterations_)
      outcome_.iterations.push_back(std::move(iteration.fired));
    return std::move(outcome_);
  }

 private:
  static constexpr int kControl = -1;

  struct Edge {
    int port;
    NodeId to;
    int input;
  };

  static ValuePtr Share(Value value) {
    return std::make_shared<const Value>(std::move(value));
  }

  bool Is(NodeId id, const Op& op) const { return graph_[id].op == &op; }

  void Need(Output output) {
    const NodeId id = output.node;
    const Node& node = graph_[id];
    if (output.port == 1) index_read_[id] = true;
    if (needed_[id]) return;
    needed_[id] = true;
    if (Is(id, ops::kEnter)) ++enters_[node.attrs.As<ops::EnterAttrs>().frame];
    if (Is(id, ops::kLiteral) || Is(id, ops::kConst))
      sources_[id] = Share(ToValue(node.attrs.As<ops::ConstAttrs>().value));
    for (int i = 0; i < node.inputs.size(); ++i) {
      edges_[node.inputs[i].node].push_back({node.inputs[i].port, id, i});
      Need(node.inputs[i]);
    }
    for (const Output control : node.controls) {
      edges_[control.node].push_back({control.port, id, kControl});
      Need(control.AsControl());
    }
  }

  void Deliver(IterationRun& to, const Token& token) {
    for (size_t i = 0; i < graph_.fetches.size(); ++i) {
      const Output fetch = graph_.fetches[i].output;
      if (fetch.node == token.from && token.live)
        outcome_.fetches[i] = token.outputs[fetch.port];
    }
    for (const Edge& edge : edges_[token.from]) {
      Mailbox& mailbox = to.mail[edge.to];
      const ValuePtr value =
          token.live && edge.port >= 0 ? token.outputs[edge.port] : nullptr;
      if (edge.input == kControl) {
        ++mailbox.controls;
        mailbox.dead_control |= edge.port >= 0 ? !value : !token.live;
      } else {
        mailbox.data[edge.input] = value;
        // It might have won the race, had the Merge waited.
        if (mailbox.fired && value &&
            !IsSameChoice(edge.to, mailbox.merged, value))
          fair_ = false;
      }
      Consider(to, edge.to);
    }
  }

  bool IsSameChoice(NodeId merge, const ValuePtr& a, const ValuePtr& b) const {
    return !index_read_[merge] && a && *a == *b;
  }

  void Consider(IterationRun& iteration, NodeId id) {
    const Node& node = graph_[id];
    Mailbox& mailbox = iteration.mail[id];
    if (mailbox.fired || mailbox.controls < node.controls.size()) return;
    bool loops = false;
    for (int i = 0; i < node.inputs.size(); ++i) {
      const NodeId from = node.inputs[i].node;
      if (Is(from, ops::kLiteral)) mailbox.data[i] = sources_[from];
      loops |= Is(from, ops::kNextIteration);
    }
    bool ready = mailbox.data.size() == node.inputs.size();
    for (const auto& [input, value] : mailbox.data) {
      if (!Is(id, ops::kMerge)) break;
      if (loops) {
        ready |= value || Is(node.inputs[input].node, ops::kEnter);
      } else if (value && hesitating_.emplace(id, &iteration).second) {
        ++iteration.hesitating_merges;
      }
    }
    if (ready) MakeReady(iteration, id);
  }

  void MakeReady(IterationRun& iteration, NodeId id) {
    iteration.hesitating_merges -=
        static_cast<int>(hesitating_.erase({id, &iteration}));
    Mailbox& mailbox = iteration.mail[id];
    mailbox.fired = true;
    // A Merge chooses now, so that any later input is seen to be late.
    ready_.emplace_back(&iteration, Is(id, ops::kMerge) ? Merge(id, mailbox)
                                                        : Token{.from = id});
  }

  bool FireHesitating() {
    if (hesitating_.empty()) return false;
    const auto [id, iteration] = *std::ranges::min_element(
        hesitating_, {}, [](const std::pair<NodeId, IterationRun*>& merge) {
          return std::pair(merge.first, merge.second->number);
        });
    MakeReady(*iteration, id);
    return true;
  }

  Token Merge(NodeId id, Mailbox& mailbox) {
    std::vector<int> live;
    for (const auto& [input, value] : mailbox.data) {
      if (value && (live.empty() ||
                    !IsSameChoice(id, mailbox.data[live.front()], value))) {
        live.push_back(input);
      }
    }
    if (live.empty()) return {.from = id};
    int chosen = live.front();
    if (live.size() > 1) {
      if (choices_made_ == choices_.size())
        choices_.push_back({0, live.size()});
      chosen = live[choices_[choices_made_++].taken % live.size()];
    }
    mailbox.merged = mailbox.data[chosen];
    const Value index{DType::kInt32, {}, {static_cast<double>(chosen)}};
    return {id, true, {mailbox.merged, Share(index)}};
  }

  bool FireReady() {
    if (ready_.empty()) return false;
    auto [iteration, token] = std::move(ready_.front());
    ready_.pop_front();
    fair_ &= ++firings_ <= kMostFirings;
    const NodeId id = token.from;
    if (!Is(id, ops::kMerge) && !Evaluate(iteration->mail[id], token)) {
      // The rest goes on, lest the failure hide an endless loop.
      outcome_.fails = true;
      return true;
    }
    iteration->fired[id] = token.live;
    outcome_.runs[id] += token.live ? 1 : 0;
    if (Is(id, ops::kEnter)) {
      Enter(*iteration, token);
    } else if (!Is(id, ops::kExit) && !Is(id, ops::kNextIteration)) {
      Deliver(*iteration, token);
    } else if (iteration->frame == nullptr) {
      fair_ = false;
    } else if (Is(id, ops::kExit)) {
      Exit(*iteration, token);
    } else if (token.live) {
      Continue(*iteration, token);
    }
    return true;
  }

  // Returns false if the node fails.
  bool Evaluate(const Mailbox& mailbox, Token& token) {
    const Node& node = graph_[token.from];
    std::vector<ValuePtr> inputs;
    for (const auto& [position, value] : mailbox.data) inputs.push_back(value);
    token.live =
        node.op == &ops::kControlTrigger ||
        (!mailbox.dead_control && std::ranges::count(inputs, nullptr) == 0);
    if (!token.live) return true;
    if (sources_[token.from]) {
      token.outputs = {sources_[token.from]};
    } else if (node.op == &ops::kSwitch) {
      const Value& test = *inputs[1];
      if (test.dtype != DType::kBool || !test.shape.empty()) return false;
      token.outputs.resize(2);
      token.outputs[test.elements[0] != 0 ? 1 : 0] = inputs[0];
    } else if (ops::IsStructural(*node.op)) {
      token.outputs = inputs;
    } else {
      std::optional<std::vector<Value>> results = Compute(node, inputs);
      if (!results) return false;
      for (Value& result : *results) {
        Inspect(result, inputs);
        token.outputs.push_back(Share(std::move(result)));
      }
    }
    return true;
  }

  void Inspect(Value& result, const std::vector<ValuePtr>& inputs) {
    elements_ += result.elements.size();
    fair_ &= elements_ <= kMostElements;
    for (const double x : result.elements) fair_ &= IsModest(result.dtype, x);
    if (noise_ == 0 || !IsFloat(result.dtype) ||
        std::ranges::equal(result.elements, inputs[0]->elements, IsSame)) {
      return;
    }
    // Equal values stay equal, so that Merges race as they do without noise.
    for (double& x : result.elements) {
      if (std::isfinite(x))
        x += noise_ * (std::abs(x) + 1) *
             Dice(std::bit_cast<uint64_t>(x)).Real();
    }
  }

  void Enter(IterationRun& from, const Token& token) {
    const auto& attrs = graph_[token.from].attrs.As<ops::EnterAttrs>();
    FrameRun*& frame = from.children[attrs.frame];
    if (frame == nullptr) {
      frame = &frames_.emplace_back();
      frame->parent = &from;
      frame->parallel = attrs.parallel_iterations;
      frame->missing_enters = enters_[attrs.frame];
      Open(*frame);
    }
    --frame->missing_enters;
    if (!attrs.constant) return Deliver(*frame->iterations[0], token);
    frame->invariants.push_back(token);
    for (IterationRun* iteration : frame->iterations)
      Deliver(*iteration, token);
  }

  void Exit(IterationRun& from, const Token& token) {
    if (!token.live) return from.dead_exits.push_back(token.from);
    // Live in two iterations, it is a race that nothing defines.
    fair_ &= from.frame->exited.insert(token.from).second;
    if (fair_) Deliver(*from.frame->parent, token);
  }

  void Continue(IterationRun& from, const Token& token) {
    FrameRun& frame = *from.frame;
    if (from.number + 1 < frame.iterations.size())
      return Deliver(*frame.iterations[from.number + 1], token);
    frame.held.push_back(token);
    if (frame.iterations.size() - frame.ended < frame.parallel) Open(frame);
  }

  void Open(FrameRun& frame) {
    IterationRun& iteration = iterations_.emplace_back();
    iteration.frame = &frame;
    iteration.number = frame.iterations.size();
    frame.iterations.push_back(&iteration);
    for (const Token& token : frame.invariants) Deliver(iteration, token);
    for (const Token& token : std::exchange(frame.held, {}))
      Deliver(iteration, token);
  }

  // Ends one, if any can end.
  bool EndIterations() {
    for (FrameRun& frame : frames_) {
      if (frame.done || frame.missing_enters > 0) continue;
      const IterationRun& oldest = *frame.iterations[frame.ended];
      const auto done = [](const auto& child) { return child.second->done; };
      if (oldest.hesitating_merges > 0 ||
          !std::ranges::all_of(oldest.children, done)) {
        continue;
      }
      ++frame.ended;
      if (!frame.held.empty()) Open(frame);
      frame.done = frame.ended == frame.iterations.size();
      for (const NodeId exit : oldest.dead_exits) {
        if (frame.done && !frame.exited.contains(exit))
          Deliver(*frame.parent, {.from = exit});
      }
      return true;
    }
    return false;
  }

  const Graph& graph_;
  const double noise_;
  std::vector<Choice>& choices_;
  size_t choices_made_ = 0;

  std::vector<std::vector<Edge>> edges_;
  std::vector<bool> needed_;
  std::vector<bool> index_read_;
  std::vector<ValuePtr> sources_;
  std::map<std::string, int> enters_;

  std::deque<FrameRun> frames_;
  std::deque<IterationRun> iterations_;
  std::deque<std::pair<IterationRun*, Token>> ready_;
  // Merges with a live input, and others that may yet come.
  std::set<std::pair<NodeId, IterationRun*>> hesitating_;
  int firings_ = 0;
  size_t elements_ = 0;
  bool fair_ = true;
  Outcome outcome_;
};

}  // namespace

std::optional<std::vector<Outcome>> Interpret(const Graph& graph,
                                              const std::vector<Tensor>& feeds,
                                              double noise) {
  std::vector<Outcome> outcomes;
  std::vector<Choice> choices;
  do {
    std::optional<Outcome> outcome =
        Interpreter(graph, noise, choices).Run(feeds);
    if (!outcome || outcomes.size() + choices.size() > kMostOutcomes)
      return std::nullopt;
    outcomes.push_back(*std::move(outcome));
    while (!choices.empty() && ++choices.back().taken == choices.back().among)
      choices.pop_back();
  } while (!choices.empty());
  return outcomes;
}

}  // namespace sluice::stress
