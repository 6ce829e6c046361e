#include "runtime/serving/job.h"

#include <algorithm>
#include <utility>

#include "graph/base/status.h"
#include "runtime/boundary.h"
#include "runtime/internals.h"
#include "runtime/signatures.h"
#include "scheduler/run/clock.h"

namespace sluice::serving {
namespace {

bool IsCancelled(const Request& request) {
  return request.cancellation != nullptr && request.cancellation->cancelled();
}

}  // namespace

Reply::~Reply() {
  if (callback_) callback_(OutOfMemory());
}

absl::StatusOr<Job> Job::Bind(Request request,
                              std::shared_ptr<const ModelVersion> version) {
  if (version == nullptr) {
    return absl::UnavailableError("no version of the model has been loaded");
  }
  if (request.version.value_or(version->number) != version->number) {
    return absl::NotFoundError(absl::StrCat("version ", *request.version,
                                            " is not served; version ",
                                            version->number, " is"));
  }
  ASSIGN_OR_RETURN(const Signature* signature,
                   SignatureNamed(version->model, request.signature));
  request.signature = signature->name;
  if (request.outputs.empty()) request.outputs = NamesOf(signature->outputs);
  std::ranges::sort(request.inputs, {}, &NamedTensor::name);
  return Job{std::move(request), std::move(version), WallTime()};
}

bool Job::IsWanted(absl::Time now) const {
  return now < request.deadline && !IsCancelled(request);
}

absl::Status Job::WhyUnwanted() const {
  return WithoutExceptions([&] {
    return IsCancelled(request)
               ? absl::CancelledError("the request was cancelled")
               : absl::DeadlineExceededError(
                     "the request's deadline has passed");
  });
}

bool Job::IsLike(const Job& other) const {
  if (call && other.call) {
    return &Internals::ImplOf(call->callable) ==
           &Internals::ImplOf(other.call->callable);
  }
  return version == other.version &&
         request.signature == other.request.signature &&
         request.outputs == other.request.outputs &&
         std::ranges::equal(request.inputs, other.request.inputs, {},
                            &NamedTensor::name, &NamedTensor::name);
}

absl::Status Job::Resolve() {
  if (call) return absl::OkStatus();
  std::vector<std::string> names;
  std::vector<Tensor> inputs;
  for (const auto& [name, tensor] : request.inputs) {
    names.push_back(name);
    inputs.push_back(tensor);
  }
  ASSIGN_OR_RETURN(
      Callable callable,
      version->model.Prepare(names, request.outputs, request.signature));
  call =
      std::make_shared<Call>(Call{std::move(callable), std::move(inputs),
                                  std::vector<Tensor>(request.outputs.size())});
  return absl::OkStatus();
}

RunOptions Job::options() const {
  return {request.deadline, request.cancellation, memory_limit, request.trace};
}

Response Job::TakeResponse() {
  Response response = {version->number};
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    response.outputs.push_back(
        {request.outputs[i], std::move(call->outputs[i])});
  }
  return response;
}

}  // namespace sluice::serving
