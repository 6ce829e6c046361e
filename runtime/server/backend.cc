#include "runtime/server/backend.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "graph/base/status.h"
#include "runtime/boundary.h"
#include "runtime/engine.h"
#include "runtime/internals.h"
#include "runtime/signatures.h"

namespace sluice::server {
namespace {

absl::StatusOr<ModelVersion> ServedBy(const Service& service,
                                      const ModelAddress& address) {
  std::optional<ModelVersion> current = service.current();
  if (!current) {
    return absl::UnavailableError(absl::StrCat(
        "no version of model '", address.name, "' has been loaded"));
  }
  if (address.version.value_or(current->number) != current->number) {
    return absl::NotFoundError(
        absl::StrCat("model '", address.name, "' is served in version ",
                     current->number, ", not ", *address.version));
  }
  return *std::move(current);
}

}  // namespace

Engine NewBudgetedEngine(const EngineOptions& options) {
  Engine engine(options);
  // Without a limit until the models have shown how much they leave.
  Internals::ImplOf(engine).budget =
      std::make_shared<MemoryBudget>("runs, bodies and streams", SIZE_MAX);
  return engine;
}

Backend::Backend(const Engine& engine, Repository repository,
                 BackendOptions options)
    : options_(std::move(options)),
      budget_(Internals::ImplOf(engine).budget),
      repository_(std::move(repository)),
      streams_(options_.streams, repository_, *budget_, workers_) {
  UpdateLimits();
  housekeeper_ = std::thread(&Backend::KeepHouse, this);
}

Backend::~Backend() {
  stop_.Notify();
  housekeeper_.join();
}

absl::StatusOr<ModelVersion> Backend::Served(
    const ModelAddress& address) const {
  ASSIGN_OR_RETURN(const Service service, repository_.Find(address.name));
  return ServedBy(service, address);
}

// One model is enough, so that a broken one does not keep the others from
// their traffic. And once ready, always ready: otherwise one change to a shared
// repository would take every replica out of service at the same time.
absl::Status Backend::Readiness() {
  if (was_ready_) return absl::OkStatus();
  absl::Status status;
  for (const RepositoryEntry& entry : repository_.entries()) {
    status = ServedBy(entry.service, {entry.name}).status();
    if (status.ok()) break;
  }
  if (status.ok()) was_ready_ = true;
  return status;
}

void Backend::Infer(Inference inference,
                    const std::shared_ptr<Caller>& caller) noexcept {
  const absl::Status submitted =
      WithoutExceptions([&] { return Submit(std::move(inference), caller); });
  if (!submitted.ok()) caller->Finish(submitted);
}

absl::Status Backend::Submit(Inference inference,
                             const std::shared_ptr<Caller>& caller) {
  auto& [address, request, sequence] = inference;
  request.cancellation = &caller->cancellation();
  if (!sequence.id.empty()) {
    // A later step goes on even if the model has left the repository.
    if (sequence.start) RETURN_IF_ERROR(Served(address).status());
    return streams_.Step(std::move(inference), caller);
  }
  if (sequence.start || sequence.end) {
    return Invalid("'sequence_", sequence.start ? "start" : "end",
                   "' needs a 'sequence_id' other than 0 and \"\"");
  }

  ASSIGN_OR_RETURN(const Service service, repository_.Find(address.name));
  ASSIGN_OR_RETURN(const ModelVersion served, ServedBy(service, address));
  ASSIGN_OR_RETURN(const Signature* signature,
                   SignatureNamed(served.model, request.signature));
  RETURN_IF_ERROR(CheckNames(request, *signature));
  request.version = address.version;
  service.RunAsync(std::move(request),
                   [caller](const absl::StatusOr<Response>& response) {
                     caller->Finish(response.ok() ? WithoutExceptions([&] {
                       return caller->Encode(*response);
                     })
                                                  : response.status());
                   });
  return absl::OkStatus();
}

void Backend::UpdateLimits() {
  const size_t limit = options_.memory.Update(budget_->used());
  budget_->set_limit(limit);
  streams_.budget().set_limit(
      options_.stream_memory > 0 ? options_.stream_memory : limit / 2);
}

void Backend::KeepHouse() {
  const absl::Duration period = std::clamp(
      streams_.idle_timeout() / 4, absl::Milliseconds(10), absl::Seconds(1));
  while (!stop_.WaitForNotificationWithTimeout(period)) {
    // What fails for want of memory is tried again in a moment.
    WithoutExceptions([&] {
      streams_.CloseIdle();
      UpdateLimits();
      return absl::OkStatus();
    }).IgnoreError();
  }
}

}  // namespace sluice::server
