// A graph and its functions, with every name resolved.

#ifndef GRAPH_IMPORT_TENSORFLOW_PROGRAM_H_
#define GRAPH_IMPORT_TENSORFLOW_PROGRAM_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/import/tensorflow/graph_def.h"
#include "graph/import/tensorflow/lowering.h"
#include "sluice/custom_op.h"

namespace sluice::tensorflow {

// An output of a node in a Body.
struct Edge {
  friend auto operator<=>(const Edge&, const Edge&) = default;

  int32_t node = 0;
  int32_t port = 0;
};

// The nodes of the graph or of one function. A function's first nodes stand for
// its arguments.
struct Body {
  struct Links {
    std::vector<Edge> inputs;
    std::vector<int32_t> controls;
    int32_t ports_read = 0;  // one more than the highest
    bool awaited = false;    // some node has it as a control input
  };

  int32_t size() const { return static_cast<int32_t>(nodes.size()); }
  // "node 'dense/MatMul' (MatMul)".
  std::string Describe(int32_t node) const;
  bool IsPlaceholder(int32_t node) const;
  // Whether `input` closes a loop when it goes into `node`.
  bool IsBackEdge(Edge input, int32_t node) const;

  // The nodes that `roots` need without passing a cut edge, each after its
  // inputs other than back edges. Fails on any other cycle.
  absl::StatusOr<std::vector<int32_t>> Order(
      std::vector<int32_t> roots, absl::FunctionRef<bool(Edge)> is_cut) const;

  std::string name;  // empty for the graph
  std::vector<NodeDef> nodes;
  std::vector<Links> links;

  int32_t num_arguments = 0;
  std::vector<Edge> results;
  std::vector<int32_t> effects;
  std::vector<AttrDef> defaults;
  // Its nodes once every call is inlined, counted up to just past the limit.
  int64_t expanded_size = 0;
  // What is wrong with a function, which matters only if it is called.
  absl::Status status;
};

class Program {
 public:
  static absl::StatusOr<std::unique_ptr<const Program>> Create(
      GraphDef graph, absl::Span<const CustomOp> custom_ops);
  ~Program();

  const Body& graph() const { return graph_; }
  // Null if there is none.
  const Body* FindFunction(absl::string_view name) const;
  // The custom or built-in lowering of an op, or null.
  const LoweringTable::Row* LoweringOf(absl::string_view op) const;
  // A tensor of the graph: "node" or "node:1".
  std::optional<Edge> LookUp(absl::string_view name) const;
  // The same, with an error that suggests names. `kind` is as for UnknownName.
  absl::StatusOr<Edge> FindTensor(absl::string_view name,
                                  absl::string_view kind) const;

  // The dtype and shape that a placeholder of the graph asks for.
  TensorInfo PlaceholderType(int32_t node) const;

  // Whether there are Switch or Enter nodes, so that a tensor may be dead or in
  // a frame without the Builder's knowing.
  bool has_raw_control_flow() const { return has_raw_control_flow_; }

 private:
  class Names;

  Program();
  void AddFunctions(std::vector<FunctionDef> functions);
  int64_t Measure(Body& body, int depth);

  LoweringTable custom_;
  Body graph_;
  std::unique_ptr<Names> names_;
  std::map<std::string, Body, std::less<>> functions_;
  int producer_ = 0;
  bool has_raw_control_flow_ = false;
};

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_PROGRAM_H_
