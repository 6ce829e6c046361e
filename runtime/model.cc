#include "runtime/model.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "runtime/boundary.h"
#include "runtime/machine.h"

namespace sluice {
namespace {

constexpr size_t kMostRecentCallables = 16;

std::vector<TensorSpec> SpecsOf(
    const std::vector<SourceSignature::Entry>& entries) {
  std::vector<TensorSpec> specs;
  for (const SourceSignature::Entry& entry : entries) {
    specs.push_back({entry.name, entry.type.dtype, std::nullopt, entry.optional,
                     entry.dim_names, entry.labels, entry.container});
    if (entry.type.ranked) specs.back().shape = entry.type.shape();
    specs.back().dim_names.resize(entry.type.dims.size());
  }
  return specs;
}

// Null if there is nothing to run.
absl::StatusOr<std::shared_ptr<Callable::Impl>> CompileInitializer(
    const Model::Impl& model) {
  ASSIGN_OR_RETURN(Extraction extraction, model.source->ExtractInitializer());
  if (extraction.graph.nodes.empty() && extraction.unsupported_ops.empty()) {
    return nullptr;
  }
  return Callable::Impl::Create(model.compiler, std::move(extraction));
}

absl::Status Initialize(const Model::Impl& model) {
  ASSIGN_OR_RETURN(const auto callable,
                   Compiling([&] { return CompileInitializer(model); }));
  if (callable == nullptr) return absl::OkStatus();
  std::vector<Tensor> unused(callable->num_outputs());
  return callable->Run({}, absl::MakeSpan(unused), {});
}

}  // namespace

absl::StatusOr<Model> Model::Impl::Create(std::shared_ptr<Engine::Impl> engine,
                                          std::unique_ptr<ModelSource> source,
                                          const LoadOptions& options) {
  auto model = std::make_shared<Impl>();
  model->compiler = std::make_shared<Compiler>();
  model->compiler->engine = std::move(engine);
  model->compiler->optimize = options.optimize;
  model->source = std::move(source);
  model->metadata = model->source->metadata();
  for (const SourceSignature& signature : model->source->signatures()) {
    model->signatures.push_back(
        {signature.name, SpecsOf(signature.inputs), SpecsOf(signature.outputs),
         signature.method, signature.input_tensors, signature.output_tensors});
  }
  RETURN_IF_ERROR(
      WithContext(Initialize(*model), "while initialising the model"));
  return Internals::HandleOf<Model>(std::move(model));
}

absl::StatusOr<ExtractRequest> Model::Impl::Resolve(
    std::vector<std::string> inputs, absl::Span<const std::string> outputs,
    std::string_view signature) const {
  const auto chosen =
      signature.empty()
          ? signatures.begin()
          : std::ranges::find(signatures, signature, &Signature::name);
  if (chosen == signatures.end()) {
    std::vector<std::string> known;
    for (const Signature& other : signatures) {
      if (!other.name.empty()) known.push_back(other.name);
    }
    return UnknownName("signature", std::string(signature), known);
  }
  absl::flat_hash_set<absl::string_view> seen;
  for (const std::string& input : inputs) {
    if (!seen.insert(input).second)
      return Invalid("input '", input, "' is given twice");
  }
  ExtractRequest request{
      chosen->name, std::move(inputs), {outputs.begin(), outputs.end()}};
  if (outputs.empty()) {
    for (const TensorSpec& output : chosen->outputs)
      request.fetches.push_back(output.name);
  }
  return request;
}

std::shared_ptr<Callable::Impl> Model::Impl::FindRecent(
    const ExtractRequest& request, size_t num_states) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(recent_, [&](const auto& entry) {
    return entry.second->growing_axes().size() == num_states &&
           entry.first.feeds == request.feeds &&
           entry.first.fetches == request.fetches &&
           entry.first.signature == request.signature;
  });
  if (found == recent_.end()) return nullptr;
  std::rotate(recent_.begin(), found, found + 1);
  return recent_.front().second;
}

absl::StatusOr<Callable> Model::Impl::Prepare(const ExtractRequest& request,
                                              size_t num_states) {
  if (auto callable = FindRecent(request, num_states))
    return Internals::HandleOf<Callable>(std::move(callable));
  return Compiling([&] { return Compile(request, num_states); });
}

absl::StatusOr<Callable> Model::Impl::Compile(const ExtractRequest& request,
                                              size_t num_states) {
  const std::lock_guard compiling(compile_mutex_);
  std::shared_ptr<Callable::Impl> callable = FindRecent(request, num_states);
  if (callable == nullptr) {
    ASSIGN_OR_RETURN(Extraction extraction, source->Extract(request));
    auto other_shapes =
        source->EnforcesShapes()
            ? nullptr
            : std::make_unique<OtherShapes>(compiler, source, request);
    ASSIGN_OR_RETURN(
        callable, Callable::Impl::Create(compiler, std::move(extraction),
                                         DimNamesOf(request),
                                         std::move(other_shapes), num_states));
    ReturnFreedMemory();  // what the weights took before they were packed
    const std::lock_guard lock(mutex_);
    if (recent_.size() == kMostRecentCallables) recent_.pop_back();
    recent_.emplace(recent_.begin(), request, callable);
    std::erase_if(callables_,
                  [](const auto& other) { return other.expired(); });
    callables_.push_back(callable);
  }
  return Internals::HandleOf<Callable>(std::move(callable));
}

DimNames Model::Impl::DimNamesOf(const ExtractRequest& request) const {
  const std::vector<TensorSpec>& inputs =
      std::ranges::find(signatures, request.signature, &Signature::name)
          ->inputs;
  absl::flat_hash_map<absl::string_view, const TensorSpec*> specs;
  for (const TensorSpec& input : inputs) specs[input.name] = &input;
  DimNames names(request.feeds.size());
  for (size_t i = 0; i < names.size(); ++i) {
    if (const auto spec = specs.find(request.feeds[i]); spec != specs.end()) {
      names[i] = spec->second->dim_names;
    }
  }
  return names;
}

void Model::Impl::ReleaseMemory() {
  const std::lock_guard lock(mutex_);
  for (const std::weak_ptr<Callable::Impl>& weak : callables_) {
    if (const auto callable = weak.lock()) callable->ReleaseMemory();
  }
}

Model::Model(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

absl::Span<const Signature> Model::signatures() const {
  return impl_->signatures;
}

const std::map<std::string, std::string>& Model::metadata() const {
  return impl_->metadata;
}

absl::StatusOr<Callable> Model::Prepare(absl::Span<const std::string> inputs,
                                        absl::Span<const std::string> outputs,
                                        std::string_view signature) const {
  return Contained([&]() -> absl::StatusOr<Callable> {
    ASSIGN_OR_RETURN(
        const ExtractRequest request,
        impl_->Resolve({inputs.begin(), inputs.end()}, outputs, signature));
    return impl_->Prepare(request);
  });
}

absl::StatusOr<std::vector<Tensor>> Model::Run(
    absl::Span<const NamedTensor> inputs, absl::Span<const std::string> outputs,
    const RunOptions& options, std::string_view signature) const {
  return Contained([&]() -> absl::StatusOr<std::vector<Tensor>> {
    std::vector<std::string> names;
    std::vector<Tensor> feeds;
    for (const NamedTensor& input : inputs) {
      names.push_back(input.name);
      feeds.push_back(input.tensor);
    }
    ASSIGN_OR_RETURN(const Callable callable,
                     Prepare(names, outputs, signature));
    std::vector<Tensor> results(Internals::ImplOf(callable).num_outputs());
    RETURN_IF_ERROR(callable.Run(feeds, absl::MakeSpan(results), options));
    return results;
  });
}

void Model::ReleaseMemory() const {
  impl_->ReleaseMemory();
  ReturnFreedMemory();
}

}  // namespace sluice
