#include "graph/import/tensorflow/program.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/import/model_source.h"
#include "graph/import/tensorflow/custom_ops.h"

namespace sluice::tensorflow {
namespace {

// The names of each function's results.
using ResultNames = absl::flat_hash_map<std::string, std::vector<std::string>>;

// Whether the node's op is `op` or its twin for reference variables.
bool Is(const NodeDef& node, absl::string_view op) {
  return absl::StripPrefix(node.op, "Ref") == op;
}

bool HasRawControlFlow(const Body& body) {
  return std::ranges::any_of(body.nodes, [](const NodeDef& node) {
    return Is(node, "Switch") || Is(node, "Enter") || node.op == "_SwitchN";
  });
}

// The names of the functions that a node may call.
std::vector<absl::string_view> Callees(const NodeDef& node) {
  std::vector<absl::string_view> names = {node.op};
  for (const char* name :
       {"f", "then_branch", "else_branch", "branches", "cond", "body"}) {
    if (const AttrDef* attr = node.FindAttr(name)) {
      names.insert(names.end(), attr->strings.begin(), attr->strings.end());
    }
  }
  return names;
}

}  // namespace

// Finds the nodes of one body by name.
class Program::Names {
 public:
  // `results` is null for the graph, whose tensors are named differently.
  Names(const Program& program, Body& body, const ResultNames* results)
      : program_(program), body_(body), results_(results) {}

  // Fills in the body's links.
  absl::Status Link() {
    if (body_.nodes.size() > kMaxNodes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "the graph is beyond the limit of ", kMaxNodes, " nodes"));
    }
    ids_.reserve(body_.size());
    for (int32_t id = 0; id < body_.size(); ++id) {
      if (!ids_.emplace(body_.nodes[id].name, id).second) {
        return Invalid("two nodes are named '", body_.nodes[id].name, "'");
      }
    }
    body_.links.resize(body_.size());
    for (int32_t id = 0; id < body_.size(); ++id) {
      if (const absl::Status status = LinkNode(id); !status.ok()) {
        return WithContext(status, body_.Describe(id));
      }
    }
    return absl::OkStatus();
  }

  absl::Status LinkResults(const FunctionDef& function) {
    for (const FunctionDef::Result& result : function.results) {
      ASSIGN_OR_RETURN(const Edge edge, Read(result.tensor));
      body_.results.push_back(edge);
    }
    for (const std::string& effect : function.effects) {
      ASSIGN_OR_RETURN(const int32_t node, Await(effect));
      body_.effects.push_back(node);
    }
    return absl::OkStatus();
  }

  // "node" or "node:1" in the graph; "argument" or "node:output:1" elsewhere.
  absl::StatusOr<Edge> FindTensor(absl::string_view tensor) const {
    absl::string_view name = tensor;
    int64_t port = 0;
    const size_t last = name.rfind(':');
    if (last != absl::string_view::npos &&
        absl::SimpleAtoi(name.substr(last + 1), &port)) {
      name = name.substr(0, last);
    }
    absl::string_view output;
    if (const size_t colon = name.rfind(':');
        results_ && colon != absl::string_view::npos) {
      output = name.substr(colon + 1);
      name = name.substr(0, colon);
    }
    ASSIGN_OR_RETURN(const int32_t node, FindNode(name));
    ASSIGN_OR_RETURN(const int64_t first, FirstPort(body_.nodes[node], output));
    if (port < 0 || port >= kMaxOutputs - first) {
      return Invalid("there is no tensor '", tensor, "'");
    }
    return Edge{node, static_cast<int32_t>(first + port)};
  }

 private:
  absl::StatusOr<int32_t> FindNode(absl::string_view name) const {
    const auto found = ids_.find(name);
    if (found == ids_.end()) return Invalid("there is no node '", name, "'");
    return found->second;
  }

  absl::StatusOr<int64_t> FirstPort(const NodeDef& node,
                                    absl::string_view output) const {
    if (output.empty()) return 0;
    if (const auto* row = program_.LoweringOf(node.op)) {
      return FirstOutputOf(*row, node, output);
    }
    const auto function = results_->find(node.op);
    if (function == results_->end()) return 0;
    const std::vector<std::string>& names = function->second;
    return std::find(names.begin(), names.end(), output) - names.begin();
  }

  absl::StatusOr<Edge> Read(absl::string_view tensor) {
    ASSIGN_OR_RETURN(const Edge edge, FindTensor(tensor));
    int32_t& ports_read = body_.links[edge.node].ports_read;
    ports_read = std::max(ports_read, edge.port + 1);
    return edge;
  }

  absl::StatusOr<int32_t> Await(absl::string_view name) {
    ASSIGN_OR_RETURN(const int32_t node, FindNode(name));
    body_.links[node].awaited = true;
    return node;
  }

  absl::Status LinkNode(int32_t id) {
    const std::vector<std::string> inputs = std::move(body_.nodes[id].inputs);
    for (absl::string_view input : inputs) {
      if (absl::ConsumePrefix(&input, "^")) {
        ASSIGN_OR_RETURN(const int32_t node, Await(input));
        body_.links[id].controls.push_back(node);
      } else {
        ASSIGN_OR_RETURN(const Edge edge, Read(input));
        body_.links[id].inputs.push_back(edge);
      }
    }
    return absl::OkStatus();
  }

  const Program& program_;
  Body& body_;
  const ResultNames* results_;
  absl::flat_hash_map<absl::string_view, int32_t> ids_;
};

std::string Body::Describe(int32_t node) const {
  return absl::StrCat("node '", nodes[node].name, "' (", nodes[node].op, ")");
}

bool Body::IsPlaceholder(int32_t node) const {
  return nodes[node].op == "Placeholder" || nodes[node].op == "PlaceholderV2";
}

bool Body::IsBackEdge(Edge input, int32_t node) const {
  return Is(nodes[node], "Merge") && Is(nodes[input.node], "NextIteration");
}

absl::StatusOr<std::vector<int32_t>> Body::Order(
    std::vector<int32_t> roots, absl::FunctionRef<bool(Edge)> is_cut) const {
  enum State : uint8_t { kUnseen, kOpen, kDone };
  struct Visit {
    int32_t node;
    size_t next = 0;  // counts inputs and then controls
  };
  std::vector<State> states(size(), kUnseen);
  std::vector<Visit> path;
  std::vector<int32_t> order;
  // The sources of back edges join the roots as they are met.
  for (size_t root = 0; root < roots.size(); ++root) {
    if (states[roots[root]] == kUnseen) path.push_back({roots[root]});
    while (!path.empty()) {
      const int32_t node = path.back().node;
      const size_t next = path.back().next++;
      const Links& own = links[node];
      states[node] = kOpen;
      int32_t source = 0;
      if (next < own.inputs.size()) {
        const Edge input = own.inputs[next];
        if (is_cut(input)) continue;
        if (IsBackEdge(input, node)) {
          roots.push_back(input.node);
          continue;
        }
        source = input.node;
      } else if (next < own.inputs.size() + own.controls.size()) {
        source = own.controls[next - own.inputs.size()];
      } else {
        states[node] = kDone;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      if (states[source] == kOpen) {
        return Invalid(Describe(source),
                       " is in a cycle with no NextIteration");
      }
      if (states[source] == kUnseen) path.push_back({source});
    }
  }
  return order;
}

Program::Program() = default;
Program::~Program() = default;

absl::StatusOr<std::unique_ptr<const Program>> Program::Create(
    GraphDef graph, absl::Span<const CustomOp> custom_ops) {
  if (graph.nodes.empty()) return Invalid("the graph has no nodes");
  std::unique_ptr<Program> program(new Program);
  program->custom_ = CustomLowerings(custom_ops);
  program->producer_ = graph.producer;
  program->graph_.nodes = std::move(graph.nodes);
  program->names_ = std::make_unique<Names>(*program, program->graph_, nullptr);
  RETURN_IF_ERROR(program->names_->Link());
  program->has_raw_control_flow_ = HasRawControlFlow(program->graph_);
  program->AddFunctions(std::move(graph.functions));
  return program;
}

const LoweringTable::Row* Program::LoweringOf(absl::string_view op) const {
  const LoweringTable::Row* built_in = FindLowering(op);
  if (built_in != nullptr && built_in->structural) return built_in;
  for (const LoweringTable::Row& row : custom_.rows()) {
    if (row.op == op) return &row;
  }
  return built_in;
}

void Program::AddFunctions(std::vector<FunctionDef> functions) {
  ResultNames results;
  for (const FunctionDef& function : functions) {
    for (const auto& result : function.results) {
      results[function.name].push_back(result.name);
    }
  }
  for (FunctionDef& function : functions) {
    Body& body = functions_[function.name] = Body{.name = function.name};
    for (std::string& argument : function.arguments) {
      body.nodes.push_back({.name = std::move(argument), .op = "Placeholder"});
    }
    body.num_arguments = body.size();
    body.defaults = std::move(function.defaults);
    std::ranges::move(function.nodes, std::back_inserter(body.nodes));
    Names names(*this, body, &results);
    body.status = names.Link();
    if (body.status.ok()) body.status = names.LinkResults(function);
    has_raw_control_flow_ |= HasRawControlFlow(body);
  }
  for (auto& [name, body] : functions_) Measure(body, 0);
}

int64_t Program::Measure(Body& body, int depth) {
  constexpr int64_t kTooLarge = kMaxNodes + 1;
  if (body.expanded_size > 0) return body.expanded_size;
  if (depth > kMaxNesting) return kTooLarge;
  body.expanded_size = kTooLarge;  // as a recursive call will find it
  int64_t size = 1 + body.size();
  for (const NodeDef& node : body.nodes) {
    for (const absl::string_view name : Callees(node)) {
      const auto callee = functions_.find(name);
      if (callee != functions_.end()) {
        size += Measure(callee->second, depth + 1);
      }
    }
  }
  return body.expanded_size = std::min(size, kTooLarge);
}

const Body* Program::FindFunction(absl::string_view name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? nullptr : &found->second;
}

std::optional<Edge> Program::LookUp(absl::string_view name) const {
  const absl::StatusOr<Edge> edge = names_->FindTensor(name);
  return edge.ok() ? std::optional(*edge) : std::nullopt;
}

absl::StatusOr<Edge> Program::FindTensor(absl::string_view name,
                                         absl::string_view kind) const {
  if (const std::optional<Edge> edge = LookUp(name)) return *edge;
  const char* suffix = absl::EndsWith(name, ":0") ? ":0" : "";
  std::vector<std::string> known;
  for (const NodeDef& node : graph_.nodes) known.push_back(node.name + suffix);
  return UnknownName(kind, name, known);
}

TensorInfo Program::PlaceholderType(int32_t node) const {
  // Before this version an empty shape meant an unknown one.
  constexpr int kScalarPlaceholders = 22;
  const AttrDef* dtype = graph_.nodes[node].FindAttr("dtype");
  const AttrDef* shape = graph_.nodes[node].FindAttr("shape");
  TensorInfo type;
  if (shape && !shape->shapes.empty()) type = shape->shapes[0];
  if (type.rank() == 0 && producer_ < kScalarPlaceholders) type = {};
  if (dtype && !dtype->types.empty()) type.dtype = dtype->types[0];
  return type;
}

}  // namespace sluice::tensorflow
