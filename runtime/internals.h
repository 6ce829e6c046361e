// What lies behind the public handles.

#ifndef RUNTIME_INTERNALS_H_
#define RUNTIME_INTERNALS_H_

#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "graph/fork.h"
#include "graph/model_source.h"
#include "graph/passes/optimize.h"
#include "kernels/weight_cache.h"
#include "runtime/boundary.h"
#include "runtime/other_shapes.h"
#include "runtime/plan_cache.h"
#include "scheduler/run/workers.h"
#include "sluice/graph_builder.h"
#include "sluice/sluice.h"

namespace sluice {

class [[gnu::visibility("hidden")]] Engine::Impl {
 public:
  explicit Impl(int threads) : workers(threads) {
    plan_options.grain_ns =
        workers.threads() > 1 ? kDefaultGrainNs : kSerialGrain;
  }

  Workers workers;
  // Tests set other grains, before they load a model.
  PlanOptions plan_options;
};

// What a Callable needs of its model, so that the source may go before it does.
struct Compiler {
  // Prunes the graph and, if the model is to be, optimises it.
  absl::StatusOr<std::vector<PassReport>> Simplify(Graph& graph);
  // Plans a simplified graph for what `feeds` add to its own types.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(
      Graph graph, absl::Span<const TensorInfo> feeds,
      std::vector<PassReport>* reports = nullptr);

  std::shared_ptr<Engine::Impl> engine;
  bool optimize = true;
  WeightCache weights;
};

class [[gnu::visibility("hidden")]] Callable::Impl {
 public:
  // Without `other_shapes`, inputs must have the shapes that are declared.
  static absl::StatusOr<std::shared_ptr<Impl>> Create(
      std::shared_ptr<Compiler> compiler, Extraction extraction,
      std::unique_ptr<OtherShapes> other_shapes = nullptr);
  Impl(std::shared_ptr<Compiler> compiler, Graph graph,
       std::unique_ptr<OtherShapes> other_shapes);

  absl::Status Run(absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs,
                   const RunControl& control);
  const Graph& graph() const { return graph_; }
  size_t num_outputs() const { return graph_.fetches.size(); }
  void ReleaseMemory();

 private:
  absl::Status CheckFeeds(absl::Span<const Tensor> inputs) const;
  absl::Status RunStandIn(absl::Span<const Tensor> inputs,
                          absl::Span<Tensor> outputs,
                          const RunControl& control);

  const std::shared_ptr<Compiler> compiler_;
  const Graph graph_;
  PlanCache plans_;
  const std::unique_ptr<OtherShapes> other_shapes_;
};

// Whether `tensor` is one that may be fed there.
absl::Status CheckFeed(const Graph& graph, size_t position,
                       const Tensor& tensor);

class [[gnu::visibility("hidden")]] Model::Impl {
 public:
  static absl::StatusOr<Model> Create(std::shared_ptr<Engine::Impl> engine,
                                      std::unique_ptr<ModelSource> source,
                                      const LoadOptions& options);

  absl::StatusOr<ExtractRequest> Resolve(std::vector<std::string> inputs,
                                         absl::Span<const std::string> outputs,
                                         std::string_view signature) const;
  // The same request gives the same Callable, while it is among the recent
  // ones.
  absl::StatusOr<Callable> Prepare(const ExtractRequest& request);
  void ReleaseMemory();

  std::shared_ptr<Compiler> compiler;
  std::shared_ptr<const ModelSource> source;
  std::vector<Signature> signatures;

 private:
  std::shared_ptr<Callable::Impl> FindRecent(const ExtractRequest& request);
  absl::StatusOr<Callable> Compile(const ExtractRequest& request);

  std::mutex compile_mutex_;
  ForkSafeMutex mutex_;
  std::vector<std::pair<ExtractRequest, std::shared_ptr<Callable::Impl>>>
      recent_;
  std::vector<std::weak_ptr<Callable::Impl>> callables_;
};

class Internals {
 public:
  template <typename Handle>
  static auto& ImplOf(const Handle& handle) {
    return *handle.impl_;
  }
  template <typename Handle>
  static Handle HandleOf(std::shared_ptr<typename Handle::Impl> impl) {
    return Handle(std::move(impl));
  }
  static const std::atomic<bool>& FlagOf(const Cancellation& cancellation) {
    return cancellation.cancelled_;
  }

  static absl::StatusOr<Model> Load(const Engine& engine,
                                    std::unique_ptr<ModelSource> source,
                                    const LoadOptions& options = {}) {
    return Model::Impl::Create(engine.impl_, std::move(source), options);
  }
};

}  // namespace sluice

#endif  // RUNTIME_INTERNALS_H_
