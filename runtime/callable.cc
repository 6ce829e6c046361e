#include "runtime/callable.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/ops/state/variable.h"
#include "graph/passes/grow_state.h"
#include "graph/passes/prune.h"
#include "runtime/boundary.h"
#include "runtime/internals.h"
#include "runtime/tracer.h"

namespace sluice {

absl::Status CheckFeed(const Graph& graph, size_t position,
                       const Tensor& tensor) {
  const NamedOutput& feed = graph.feeds[position];
  return CheckFeed(feed.name, graph.info(feed.output), tensor);
}

absl::Status CheckFeed(const std::string& name, const TensorInfo& declared,
                       const Tensor& tensor) {
  if (tensor.dtype() == DType::kUnknown || tensor.dtype() == DType::kObject ||
      (tensor.data() == nullptr && tensor.size() > 0)) {
    return Invalid("input '", name, "' holds no tensor");
  }
  if (!Admits(declared, tensor)) {
    return Invalid("input '", name, "' must be ", declared.ToString(),
                   ", but is ", tensor.TypeString());
  }
  // No element has more than 32 bytes, so most tensors need no closer look.
  if (tensor.size() >= 0 && tensor.size() <= kMaxTensorBytes / 32 &&
      tensor.rank() <= kMaxRank) {
    return absl::OkStatus();
  }
  const absl::Status valid =
      CheckedBytes(tensor.dtype(), tensor.shape()).status();
  return valid.ok() ? valid
                    : WithContext(valid, absl::StrCat("input '", name, "'"));
}

absl::StatusOr<std::shared_ptr<Callable::Impl>> Callable::Impl::Create(
    std::shared_ptr<Compiler> compiler, Extraction extraction,
    DimNames dim_names, std::unique_ptr<OtherShapes> other_shapes,
    size_t num_states) {
  if (!extraction.unsupported_ops.empty()) {
    return Unsupported("the model needs ops that Sluice does not support: ",
                       absl::StrJoin(extraction.unsupported_ops, ", "));
  }
  // A stand-in would not know of another layout.
  std::vector<int> axes = other_shapes
                              ? std::vector(num_states, kDoesNotGrow)
                              : GrowStateInPlace(extraction.graph, num_states);
  for (size_t i = 0; i < num_states; ++i) {
    auto& names = dim_names[dim_names.size() - num_states + i];
    if (axes[i] > 0 && axes[i] < std::ssize(names)) {
      std::rotate(names.begin(), names.begin() + axes[i],
                  names.begin() + axes[i] + 1);
    }
  }
  Prune(extraction.graph);
  auto callable =
      std::make_shared<Impl>(std::move(compiler), std::move(extraction.graph),
                             std::move(dim_names), std::move(other_shapes));
  const Graph& graph = callable->graph();
  callable->growing_axes_ = std::move(axes);
  callable->writes_variables_ =
      std::ranges::any_of(graph.nodes, [](const Node& node) {
        return node.op == &ops::kAssignVariable ||
               node.op == &ops::kUpdateVariable;
      });
  const auto is_typed = [&](const NamedOutput& feed) {
    return graph.info(feed.output).ranked &&
           graph.info(feed.output).dtype != DType::kUnknown;
  };
  // Otherwise only a request tells the ranks and dtypes that a plan is for.
  RETURN_IF_ERROR(std::ranges::all_of(graph.feeds, is_typed)
                      ? callable->plans_.PlanAhead()
                      : AnalyzeFrames(graph).status());
  return callable;
}

Callable::Impl::Impl(std::shared_ptr<Compiler> compiler, Graph graph,
                     DimNames dim_names,
                     std::unique_ptr<OtherShapes> other_shapes)
    : compiler_(std::move(compiler)),
      graph_(std::move(graph)),
      dim_names_(std::move(dim_names)),
      plans_(
          [this](absl::Span<const Tensor> example) {
            return compiler_->PlanFor(graph_, dim_names_, example);
          },
          *compiler_->engine),
      other_shapes_(std::move(other_shapes)) {}

absl::Status Callable::Impl::Run(absl::Span<const Tensor> inputs,
                                 absl::Span<Tensor> outputs,
                                 const RunControl& control) {
  if (inputs.size() != graph_.feeds.size() ||
      outputs.size() != graph_.fetches.size()) {
    return Invalid("prepared for ", graph_.feeds.size(), " inputs and ",
                   graph_.fetches.size(), " outputs, but given ", inputs.size(),
                   " and ", outputs.size());
  }
  if (other_shapes_ && OtherShapes::AreNeeded(graph_, inputs)) {
    return RunStandIn(inputs, outputs, control);
  }
  RETURN_IF_ERROR(CheckFeeds(inputs));
  return plans_.Run(inputs, outputs, control);
}

RunControl Callable::Impl::ControlOf(const RunOptions& options,
                                     std::optional<Tracer>& tracer) const {
  RunControl control{.deadline = options.deadline,
                     .memory_limit = options.memory_limit,
                     .num_states = growing_axes_.size()};
  if (options.cancellation)
    control.cancelled = &Internals::FlagOf(*options.cancellation);
  if (options.trace) control.observer = &tracer.emplace(*options.trace);
  return control;
}

bool Callable::Impl::MayShare(absl::Span<const Tensor> inputs) const {
  return !writes_variables_ &&
         !(other_shapes_ && OtherShapes::AreNeeded(graph_, inputs));
}

absl::StatusOr<Plans::Loan> Callable::Impl::Borrow(
    absl::Span<const Tensor> inputs, const RunControl& control) {
  RETURN_IF_ERROR(CheckFeeds(inputs));
  return plans_.Lend(inputs, control);
}

absl::Status Callable::Impl::CheckFeeds(absl::Span<const Tensor> inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i)
    RETURN_IF_ERROR(CheckFeed(graph_, i, inputs[i]));
  return absl::OkStatus();
}

absl::Status Callable::Impl::RunStandIn(absl::Span<const Tensor> inputs,
                                        absl::Span<Tensor> outputs,
                                        const RunControl& control) {
  const OtherShapes::StandIn stand_in = other_shapes_->For(inputs);
  absl::Status status = stand_in.ok()
                            ? (*stand_in)->Run(inputs, outputs, control)
                            : stand_in.status();
  if (status.ok()) return status;
  // The mismatch is the likeliest cause.
  return WithContext(status, CheckFeeds(inputs).message());
}

void Callable::Impl::ReleaseMemory() {
  plans_.DropExecutors();
  if (other_shapes_) other_shapes_->Clear();
}

Callable::Callable(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

// Flattened, because the calls on the way show in a small run.
[[gnu::flatten]] absl::Status Callable::Run(absl::Span<const Tensor> inputs,
                                            absl::Span<Tensor> outputs,
                                            const RunOptions& options) const {
  return Contained([&] {
    std::optional<Tracer> tracer;
    return impl_->Run(inputs, outputs, impl_->ControlOf(options, tracer));
  });
}

}  // namespace sluice
