#include <algorithm>
#include <future>
#include <mutex>
#include <utility>

#include "graph/base/fork.h"
#include "graph/base/status.h"
#include "graph/ops/control/assertion.h"
#include "runtime/boundary.h"
#include "runtime/machine.h"
#include "runtime/model.h"
#include "runtime/serving/dispatcher.h"
#include "runtime/serving/pinned_version.h"
#include "runtime/serving/revival.h"
#include "runtime/signatures.h"
#include "runtime/stream.h"
#include "scheduler/run/clock.h"
#include "sluice/serving.h"

namespace sluice {
namespace {

// Made-up inputs may send a model into an endless loop.
constexpr absl::Duration kWarmUpLimit = absl::Seconds(2);

bool KeepsState(const Callable& callable) {
  return std::ranges::any_of(
      Internals::ImplOf(callable).graph().nodes, [](const Node& node) {
        return node.op->is(Op::kStateful) && node.op != &ops::kAssert &&
               node.op != &ops::kFail;
      });
}

// Compiles a signature and, if that leaves no mark on the model, runs it once,
// which packs its weights. Made-up inputs may well fail, so the run's outcome
// says nothing about the model.
absl::Status Warm(const Model& model, const Signature& signature,
                  size_t memory_limit) {
  if (signature.outputs.empty()) return Invalid("the model has no outputs");
  std::vector<NamedTensor> inputs;
  for (const TensorSpec& spec : signature.inputs) {
    if (spec.optional) continue;
    inputs.push_back({spec.name, MakeUpInput(spec).value_or(Tensor())});
  }
  // In the order of Job::Bind, so that requests find what is prepared here.
  std::ranges::sort(inputs, {}, &NamedTensor::name);
  std::vector<std::string> input_names;
  for (const NamedTensor& input : inputs) input_names.push_back(input.name);
  const std::vector<std::string> outputs = NamesOf(signature.outputs);

  ASSIGN_OR_RETURN(const Callable callable,
                   model.Prepare(input_names, outputs, signature.name));
  if (!KeepsState(callable)) {
    const RunOptions options{.deadline = WallTime() + kWarmUpLimit,
                             .memory_limit = memory_limit};
    model.Run(inputs, outputs, options, signature.name).IgnoreError();
  }
  return absl::OkStatus();
}

// Waits for what `submit` passes to its callback.
absl::StatusOr<Response> Await(
    absl::FunctionRef<void(Service::Callback)> submit) {
  // Shared, since set_value may still be returning when get does.
  auto promise = std::make_shared<std::promise<absl::StatusOr<Response>>>();
  auto response = promise->get_future();
  submit([promise](absl::StatusOr<Response> result) {
    promise->set_value(std::move(result));
  });
  return response.get();
}

void Retire(const ModelVersion* version) {
  delete version;
  ReturnFreedMemory();
}

}  // namespace

class Service::Impl {
 public:
  explicit Impl(const ServiceOptions& options) : options_(options) {}
  ~Impl() { dispatcher().Shutdown(); }

  size_t memory_limit() const { return options_.memory_limit; }

  serving::Dispatcher& dispatcher() const {
    serving::Revival::RunIfForked();
    return *dispatcher_;
  }

  std::shared_ptr<const ModelVersion> current() const {
    serving::Revival::RunIfForked();
    const std::lock_guard lock(mutex_);
    return current_;
  }

  // Returns the old version, to be freed outside the lock.
  std::shared_ptr<const ModelVersion> Exchange(
      std::shared_ptr<const ModelVersion> version) {
    const std::lock_guard lock(mutex_);
    return std::exchange(current_, std::move(version));
  }

 private:
  std::shared_ptr<serving::Dispatcher> NewDispatcher() const {
    return std::make_shared<serving::Dispatcher>(options_);
  }

  const ServiceOptions options_;
  mutable ForkSafeMutex mutex_;
  std::shared_ptr<const ModelVersion> current_;
  std::shared_ptr<serving::Dispatcher> dispatcher_ = NewDispatcher();
  // The old one's requests are the parent's to answer. If it had threads, their
  // references keep it from being destroyed.
  serving::Revival revival_{[this] { dispatcher_ = NewDispatcher(); }};
};

Service::Service(const ServiceOptions& options) {
  ServiceOptions filled = options;
  if (filled.workers <= 0) filled.workers = UsableProcessors();
  impl_ = std::make_shared<Impl>(filled);
}

absl::Status Service::Publish(const Model& model, int64_t version) const {
  const absl::Span<const Signature> signatures = model.signatures();
  RETURN_IF_ERROR(Warm(model, signatures[0], impl_->memory_limit()));
  // SavedModels often carry further signatures that nobody calls.
  for (const Signature& signature : signatures.subspan(1)) {
    Warm(model, signature, impl_->memory_limit()).IgnoreError();
  }
  impl_->Exchange({new ModelVersion{version, model}, Retire});
  return absl::OkStatus();
}

std::optional<ModelVersion> Service::current() const {
  const std::shared_ptr<const ModelVersion> version = impl_->current();
  return version ? std::optional(*version) : std::nullopt;
}

void Service::RunAsync(Request request, Callback done) const {
  impl_->dispatcher().Submit(
      serving::Job::Bind(std::move(request), impl_->current()),
      done ? std::move(done) : [](const absl::StatusOr<Response>&) {});
}

absl::StatusOr<Response> Service::Run(Request request) const {
  return Await(
      [&](Callback done) { RunAsync(std::move(request), std::move(done)); });
}

absl::StatusOr<Stream> Service::NewStream(const StreamOptions& options) const {
  ASSIGN_OR_RETURN(const auto pinned, serving::PinnedVersion::Of(*this));
  const auto run = [pinned](Call& call, const RunOptions& step) {
    return Await([&](Callback done) {
             pinned.RunAsync(call, step, std::move(done));
           })
        .status();
  };
  return WithoutExceptions([&] {
    return Stream::Impl::Create(pinned.version->model, options, run);
  });
}

Metrics Service::metrics() const { return impl_->dispatcher().metrics(); }

namespace serving {

absl::StatusOr<PinnedVersion> PinnedVersion::Of(const Service& service) {
  std::shared_ptr version = Internals::ImplOf(service).current();
  if (version == nullptr) return Job::Bind({}, nullptr).status();
  return PinnedVersion{service, std::move(version)};
}

void PinnedVersion::RunAsync(Call& call, const RunOptions& options,
                             Service::Callback done) const {
  Job job = {.request = {.deadline = options.deadline,
                         .cancellation = options.cancellation,
                         .trace = options.trace},
             .version = version,
             .arrival = WallTime(),
             .memory_limit = options.memory_limit,
             .call = {std::shared_ptr<void>(), &call}};
  Internals::ImplOf(service).dispatcher().Submit(std::move(job),
                                                 std::move(done));
}

}  // namespace serving

}  // namespace sluice
