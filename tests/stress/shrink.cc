#include "tests/stress/shrink.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "graph/analysis/frames.h"
#include "graph/core_ops.h"
#include "graph/passes/prune.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::stress {
namespace {

template <typename List>
void EraseAt(List& list, size_t i) {
  list.erase(list.begin() + static_cast<ptrdiff_t>(i));
}

void Redirect(Graph& graph, Output from, Output to) {
  for (Node& node : graph.nodes) {
    ForEachPredecessor(node, [&](Output& edge) {
      if (edge == from || edge == from.AsControl()) edge = to;
    });
  }
  for (NamedOutput& fetch : graph.fetches) {
    if (fetch.output == from) fetch.output = to;
  }
  for (NodeId& target : graph.targets) {
    if (target == from.node) target = to.node;
  }
}

// An edit may leave Enters of one name in different parents.
bool HasValidFrames(const Graph& graph) {
  const absl::StatusOr<Frames> frames = AnalyzeFrames(graph);
  std::set<std::string> names;
  return frames.ok() &&
         std::ranges::all_of(frames->frames, [&](const Frame& f) {
           return names.insert(f.name).second;
         });
}

class Shrinker {
 public:
  Shrinker(Case c, absl::FunctionRef<bool(const Case&)> still_fails,
           absl::Time deadline)
      : case_(std::move(c)), still_fails_(still_fails), deadline_(deadline) {}

  Case Run() && {
    Edit([](Graph&) {});
    while (std::exchange(changed_, false)) {
      for (size_t i = graph().fetches.size(); i-- > 0;)
        Edit([&](Graph& g) { EraseAt(g.fetches, i); });
      for (size_t i = graph().targets.size(); i-- > 0;)
        Edit([&](Graph& g) { EraseAt(g.targets, i); });
      for (NodeId id = graph().size(); id-- > 0;) {
        if (id < graph().size()) Simplify(id);
      }
    }
    return std::move(case_);
  }

 private:
  const Graph& graph() const { return case_.graph; }

  // Keeps the edit if the case still fails.
  bool Edit(absl::FunctionRef<void(Graph&)> edit) {
    if (absl::Now() > deadline_) return false;
    Case smaller = case_;
    edit(smaller.graph);
    PruneTo(smaller.graph, {});
    if (!HasValidFrames(smaller.graph) || !smaller.Refresh() ||
        !still_fails_(smaller)) {
      return false;
    }
    case_ = std::move(smaller);
    return changed_ = true;
  }

  void Simplify(NodeId id) {
    const Node node = graph()[id];
    // These keep the reads and writes of a variable or a table in order.
    if (node.op->is(Op::kStateful) ||
        (node.op == &ops::kIdentity &&
         node.outputs[0].dtype == DType::kObject)) {
      return;
    }
    for (size_t i = 0; i < node.controls.size(); ++i) {
      if (Edit([&](Graph& g) { EraseAt(g[id].controls, i); })) return;
    }
    for (int port = 0; port < node.outputs.size(); ++port) {
      for (const Output other : StandIns({id, port})) {
        if (Edit([&](Graph& g) { Redirect(g, {id, port}, other); })) return;
      }
    }
  }

  // Inputs of its node, and feeds, that have the dtype of `output`.
  std::vector<Output> StandIns(Output output) const {
    const auto reads = [&](const Node& node) {
      return std::ranges::count(node.inputs, output) > 0;
    };
    if (graph()[output.node].op == &ops::kPlaceholder ||
        graph()[output.node].op == &ops::kLiteral ||
        (output.port > 0 && std::ranges::none_of(graph().nodes, reads))) {
      return {};
    }
    std::vector<Output> found;
    for (const NamedOutput& feed : graph().feeds) found.push_back(feed.output);
    for (const Output input : graph()[output.node].inputs)
      found.push_back(input);
    std::erase_if(found, [&](Output other) {
      return graph().info(other).dtype != graph().info(output).dtype ||
             graph()[other.node].op == &ops::kLiteral;
    });
    return found;
  }

  Case case_;
  const absl::FunctionRef<bool(const Case&)> still_fails_;
  const absl::Time deadline_;
  bool changed_ = true;
};

std::string Text(const Tensor& tensor) {
  constexpr int64_t kMostElementsShown = 8;
  if (tensor.size() > kMostElementsShown) return tensor.TypeString();
  if (tensor.dtype() == DType::kString)
    return "{'" + absl::StrJoin(tensor.values<std::string>(), "','") + "'}";
  return absl::StrCat(tensor.TypeString(), "{",
                      absl::StrJoin(ToValue(tensor).elements, ","), "}");
}
std::string Text(const Tensor* tensor) { return Text(*tensor); }
std::string Text(const absl::AlphaNum& x) { return absl::StrCat(x); }
std::string Text(Output output) {
  return output.port < 0 ? absl::StrCat(output.node)
                         : absl::StrCat(output.node, ":", output.port);
}

}  // namespace

Case Shrink(Case c, absl::FunctionRef<bool(const Case&)> still_fails,
            absl::Time deadline) {
  return Shrinker(std::move(c), still_fails, deadline).Run();
}

std::string Describe(const Case& c) {
  std::string text;
  for (NodeId id = 0; id < c.graph.size(); ++id) {
    const Node& node = c.graph[id];
    absl::StrAppend(&text, "  ", id, " = ", node.op->name);
    for (const Output from : node.inputs)
      absl::StrAppend(&text, " ", Text(from));
    for (const Output from : node.controls)
      absl::StrAppend(&text, " ^", Text(from));
    for (const Attrs::Leaf& leaf : node.attrs.leaves()) {
      absl::StrAppend(&text, " :",
                      std::visit([](const auto& x) { return Text(x); }, leaf));
    }
    text += '\n';
  }
  for (const NamedOutput& fetch : c.graph.fetches)
    absl::StrAppend(&text, "  fetch ", Text(fetch.output), "\n");
  for (const NodeId target : c.graph.targets)
    absl::StrAppend(&text, "  target ", target, "\n");
  for (const Request& request : c.requests) {
    text += "  feed";
    for (const Tensor& feed : request.feeds)
      absl::StrAppend(&text, " ", Text(feed));
    text += '\n';
  }
  return text;
}

}  // namespace sluice::stress
