#ifndef RUNTIME_CALLABLE_H_
#define RUNTIME_CALLABLE_H_

#include <memory>
#include <optional>
#include <vector>

#include "graph/import/model_source.h"
#include "runtime/compiler.h"
#include "runtime/other_shapes.h"
#include "runtime/plans.h"
#include "runtime/tracer.h"
#include "sluice/sluice.h"

namespace sluice {

class Callable::Impl {
 public:
  // Without `other_shapes`, inputs must have the shapes that are declared. The
  // last `num_states` feeds and fetches are a stream's state.
  static absl::StatusOr<std::shared_ptr<Impl>> Create(
      std::shared_ptr<Compiler> compiler, Extraction extraction,
      DimNames dim_names = {},
      std::unique_ptr<OtherShapes> other_shapes = nullptr,
      size_t num_states = 0);
  Impl(std::shared_ptr<Compiler> compiler, Graph graph, DimNames dim_names,
       std::unique_ptr<OtherShapes> other_shapes);

  absl::Status Run(absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs,
                   const RunControl& control);
  // `tracer` must last as long as the result.
  RunControl ControlOf(const RunOptions& options,
                       std::optional<Tracer>& tracer) const;

  // Whether a run of these inputs may join a gang, on an executor from Borrow.
  bool MayShare(absl::Span<const Tensor> inputs) const;
  absl::StatusOr<Plans::Loan> Borrow(absl::Span<const Tensor> inputs,
                                     const RunControl& control);

  // Of each state, as GrowStateInPlace gives them.
  const std::vector<int>& growing_axes() const { return growing_axes_; }
  const Graph& graph() const { return graph_; }
  size_t num_outputs() const { return graph_.fetches.size(); }
  size_t num_plans() { return plans_.size(); }
  void ReleaseMemory();

 private:
  absl::Status CheckFeeds(absl::Span<const Tensor> inputs) const;
  absl::Status RunStandIn(absl::Span<const Tensor> inputs,
                          absl::Span<Tensor> outputs,
                          const RunControl& control);

  const std::shared_ptr<Compiler> compiler_;
  const Graph graph_;
  const DimNames dim_names_;
  Plans plans_;
  const std::unique_ptr<OtherShapes> other_shapes_;
  std::vector<int> growing_axes_;
  bool writes_variables_ = false;
};

// A run whose names have been resolved.
struct Call {
  Callable callable;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

// Whether `tensor` is one that may be fed there.
absl::Status CheckFeed(const Graph& graph, size_t position,
                       const Tensor& tensor);
absl::Status CheckFeed(const std::string& name, const TensorInfo& declared,
                       const Tensor& tensor);

}  // namespace sluice

#endif  // RUNTIME_CALLABLE_H_
