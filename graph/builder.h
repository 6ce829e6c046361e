#ifndef GRAPH_BUILDER_H_
#define GRAPH_BUILDER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/graph.h"

namespace sluice {

using Outputs = std::vector<Output>;

// Adds nodes to a graph and describes their outputs as it goes.
//
// The first misuse (an invalid input, a limit passed) is kept for Finish();
// until then calls return invalid Outputs, which are safe to pass on. A node
// whose shape rule fails is no misuse: it fails the run that reaches it.
class Builder {
 public:
  using Branch = absl::FunctionRef<absl::StatusOr<Outputs>()>;
  using LoopTest = absl::FunctionRef<absl::StatusOr<Output>(const Outputs&)>;
  using LoopBody = absl::FunctionRef<absl::StatusOr<Outputs>(const Outputs&)>;

  struct LoopOptions {
    std::string name = "while";  // for messages; need not be unique
    int64_t parallel_iterations = 10;
    // What is sure to hold for each variable in every iteration, for the sake
    // of info() inside the loop. By default, just the initial dtypes.
    std::vector<TensorInfo> invariants;
  };

  Builder();
  Builder(Builder&&) noexcept;
  Builder& operator=(Builder&&) noexcept;
  ~Builder();

  // Names the user's node that the following nodes come from.
  void SetOrigin(absl::string_view name, absl::string_view op);
  // Gives the following nodes of the current branch or loop body, Literals
  // apart, these control inputs. Replaces the earlier list.
  void SetControls(Outputs controls);

  // Adds a node and returns its output 0; see Output::WithPort for the others.
  // Inside Cond and While, inputs from outside get their Switch or Enter, and
  // the node runs only when the branch or body does.
  //
  // Elsewhere a node is in the frame of its inputs, so inside a hand-made frame
  // it needs one input or control that is not a Literal.
  Output Add(Operation operation, absl::Span<const Output> inputs,
             absl::Span<const Output> controls = {});
  // All outputs of the node that `output` belongs to.
  Outputs AllOutputs(Output output) const;

  Output Literal(const Tensor& value);
  Output Literal(const TensorInfo& constant);
  Output Scalar(DType dtype, double value);
  Output Int(int64_t value);                      // an int64 scalar
  Output Ints(absl::Span<const int64_t> values);  // an int64 vector

  // Adds the next of the graph's feeds, fetches or targets.
  Output Feed(absl::string_view name, const TensorInfo& type);
  void Fetch(absl::string_view name, Output output);
  void Target(Output node);

  // Runs one of two branches, which return equally many values. The condition
  // is a bool scalar. A branch makes its effects run by returning a value that
  // depends on them.
  absl::StatusOr<Outputs> Cond(Output condition, Branch if_true,
                               Branch if_false);

  // Runs `body` on the variables while `test` gives true; returns the last
  // ones.
  absl::StatusOr<Outputs> While(const Outputs& initial, LoopTest test,
                                LoopBody body, const LoopOptions& options);
  absl::StatusOr<Outputs> While(const Outputs& initial, LoopTest test,
                                LoopBody body);

  // For hand-made loops: a Merge of `inputs`, to which AddBackEdge later gives
  // a NextIteration at `position`. Only its dtype is described.
  Output AddLoopMerge(absl::Span<const Output> inputs,
                      absl::Span<const Output> controls = {});
  void AddBackEdge(Output merge, int position, Output next_iteration);

  // What is known so far. Values are known for constants and for the shapes of
  // static tensors; nothing is folded yet. Adding a node may move the info.
  const TensorInfo& info(Output output) const;
  const Tensor* value(Output output) const { return info(output).value.get(); }
  DType dtype(Output output) const { return info(output).dtype; }
  // Tells info() what the model declares. Compiling trusts none of it.
  void Declare(Output output, TensorInfo info);

  const Graph& graph() const { return graph_; }
  const absl::Status& status() const { return status_; }
  absl::StatusOr<Graph> Finish() &&;

 private:
  struct Scope;

  Output Refuse(const absl::Status& status);
  bool Exists(Output output) const;
  Output Emit(Operation operation, Edges inputs, Edges controls, int scope);
  Output Capture(Output output, int scope);
  Output Guarded(Output output);
  bool IsGuarded(Output output) const;
  absl::StatusOr<int> OpenScope();

  Graph graph_;
  absl::Status status_;
  std::shared_ptr<const Origin> origin_;
  std::vector<std::unique_ptr<Scope>> scopes_;
  int current_ = 0;
  // For each node: its scope, and whether it is dead wherever the pivot is.
  std::vector<int> scope_of_;
  std::vector<bool> guarded_;
};

}  // namespace sluice

#endif  // GRAPH_BUILDER_H_
