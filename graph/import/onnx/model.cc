#include "graph/import/onnx/model.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graph/base/status.h"
#include "graph/weight.h"

namespace sluice::onnx {
namespace {

// For each value that a graph defines, the position of its node.
using Producers = absl::flat_hash_map<absl::string_view, int>;
constexpr int kNoProducer = -1;  // an input or an initializer

void SortUnique(std::vector<std::string>& names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
}

void CollectCaptures(NodeDef& node) {
  for (const Attribute& attribute : node.attributes) {
    if (const auto* graph =
            std::get_if<std::unique_ptr<const GraphDef>>(&attribute.value)) {
      std::ranges::copy((*graph)->captures, std::back_inserter(node.captures));
    }
  }
  SortUnique(node.captures);
}

absl::StatusOr<Producers> FindProducers(const GraphDef& graph) {
  Producers producers;
  for (const Declaration& input : graph.inputs) {
    producers[input.name] = kNoProducer;
  }
  for (const auto& [name, constant] : graph.initializers) {
    producers[name] = kNoProducer;
  }
  for (int i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!name.empty() && !producers.emplace(name, i).second) {
        return Invalid("the value '", name, "' is defined twice");
      }
    }
  }
  return producers;
}

// A depth-first walk, which leaves a valid order as it is.
absl::StatusOr<std::vector<int>> Order(
    const GraphDef& graph, std::vector<std::vector<int>> predecessors) {
  enum class Mark : uint8_t { kNew, kOpen, kDone };
  std::vector<Mark> marks(graph.nodes.size());
  std::vector<int> order;
  std::vector<int> path;
  for (int root = 0; root < marks.size(); ++root) {
    if (marks[root] == Mark::kNew) path.push_back(root);
    while (!path.empty()) {
      const int node = path.back();
      marks[node] = Mark::kOpen;
      if (predecessors[node].empty()) {
        marks[node] = Mark::kDone;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const int next = predecessors[node].back();
      predecessors[node].pop_back();
      if (marks[next] == Mark::kOpen) {
        return Invalid("node '", graph.nodes[next].label(), "' (",
                       graph.nodes[next].op, ") is part of a cycle");
      }
      if (marks[next] == Mark::kNew) path.push_back(next);
    }
  }
  return order;
}

}  // namespace

absl::StatusOr<DType> DTypeOf(int64_t element_type) {
  using enum DType;
  // In the order of their numbers, from 1.
  static constexpr DType kSupported[] = {
      kFloat32, kUint8,     kInt8,       kUint16,  kInt16,   kInt32,
      kInt64,   kString,    kBool,       kFloat16, kFloat64, kUint32,
      kUint64,  kComplex64, kComplex128, kBFloat16};
  static constexpr const char* kOthers[] = {
      "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
      "uint4",        "int4",           "float4e2m1", "float8e8m0",
      "uint2",        "int2",           "float6e2m3", "float6e3m2"};
  if (element_type < 1) return Invalid("the element type is not set");
  if (element_type <= std::ssize(kSupported)) {
    return kSupported[element_type - 1];
  }
  const int64_t other = element_type - 1 - std::ssize(kSupported);
  return other < std::ssize(kOthers)
             ? Unsupported("type ", kOthers[other])
             : Unsupported("element type ", element_type);
}

absl::StatusOr<Tensor> Constant::Elements() const {
  return stored.ok() ? ElementsOf(*stored) : stored.status();
}

const std::string& NodeDef::label() const {
  if (!name.empty()) return name;
  const auto named = std::ranges::find_if_not(outputs, &std::string::empty);
  return named == outputs.end() ? op : *named;
}

const FunctionDef* ModelDef::FindFunction(const NodeDef& node) const {
  const auto overloads = functions.find(node.op);
  if (overloads == functions.end()) return nullptr;
  const auto function = overloads->second.find(node.overload);
  return function == overloads->second.end() ? nullptr : &function->second;
}

absl::Status LinkGraph(GraphDef& graph) {
  ASSIGN_OR_RETURN(const Producers producers, FindProducers(graph));
  std::vector<std::vector<int>> predecessors(graph.nodes.size());
  for (int i = 0; i < graph.nodes.size(); ++i) {
    NodeDef& node = graph.nodes[i];
    CollectCaptures(node);
    for (const auto* names : {&node.inputs, &node.captures}) {
      for (const std::string& name : *names) {
        if (name.empty()) continue;
        const auto producer = producers.find(name);
        if (producer == producers.end()) {
          graph.captures.push_back(name);
        } else if (producer->second != kNoProducer) {
          predecessors[i].push_back(producer->second);
        }
      }
    }
  }
  for (const Declaration& output : graph.outputs) {
    if (!producers.contains(output.name)) graph.captures.push_back(output.name);
  }
  SortUnique(graph.captures);

  ASSIGN_OR_RETURN(const std::vector<int> order,
                   Order(graph, std::move(predecessors)));
  std::vector<NodeDef> ordered;
  ordered.reserve(order.size());
  for (const int i : order) ordered.push_back(std::move(graph.nodes[i]));
  graph.nodes = std::move(ordered);
  return absl::OkStatus();
}

}  // namespace sluice::onnx
