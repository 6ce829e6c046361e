// <sluice/serving.h> for applications; see tensor.h.

#ifndef SLUICE_OVER_C_SERVING_H_
#define SLUICE_OVER_C_SERVING_H_

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sluice/c_api.h"
#include "sluice/serving.h"

namespace sluice {

class Service::Impl {
 public:
  static constexpr auto kFree = sluice_service_free;
  explicit Impl(over_c::Owned<sluice_service> owned)
      : handle(std::move(owned)) {}

  const over_c::Owned<sluice_service> handle;
};

class Repository::Impl {
 public:
  explicit Impl(over_c::Owned<sluice_repository> owned)
      : handle(std::move(owned)) {}

  const over_c::Owned<sluice_repository> handle;
};

namespace over_c {

// In C, 0 stands for the default and a negative number for none.
inline int64_t OrNone(int64_t amount) { return amount > 0 ? amount : -1; }

inline sluice_service_options ToC(const ServiceOptions& options) {
  sluice_service_options converted = {};
  converted.size = sizeof converted;
  converted.workers = options.workers;
  converted.max_queue = OrNone(options.max_queue);
  converted.memory_limit = options.memory_limit;
  converted.max_batch_size = OrNone(options.max_batch_size);
  converted.max_batch_delay_ns =
      OrNone(absl::ToInt64Nanoseconds(options.max_batch_delay));
  return converted;
}

inline Service NewService(const ServiceOptions& options) {
  const sluice_service_options converted = ToC(options);
  sluice_service* service = nullptr;
  Require(sluice_service_create(&converted, &service));
  return Internals::Adopt<Service>(service);
}

// Valid while this and the request live.
class RequestInC {
 public:
  explicit RequestInC(const Request& request) : outputs_(ToC(request.outputs)) {
    for (const NamedTensor& input : request.inputs) {
      inputs_.push_back({Text(input.name), lender_.Lend(input.tensor)});
    }
    request_.size = sizeof request_;
    request_.inputs = inputs_.data();
    request_.num_inputs = inputs_.size();
    request_.outputs = outputs_.data();
    request_.num_outputs = outputs_.size();
    request_.signature = Text(request.signature);
    request_.version = request.version ? &*request.version : nullptr;
    request_.deadline_ns = ToC(request.deadline);
    request_.cancellation = ToC(request.cancellation);
    if (request.trace == nullptr) return;
    request_.on_event = AddEvent;
    request_.event_context = request.trace;
    request_.dropped_events = &request.trace->dropped;
  }

  const sluice_request* get() const { return &request_; }

 private:
  Lender lender_;
  std::vector<sluice_named_tensor> inputs_;
  std::vector<sluice_string> outputs_;
  sluice_request request_ = {};
};

inline absl::StatusOr<Response> Take(sluice_status* error,
                                     sluice_response* response) {
  return Try([&]() -> absl::StatusOr<Response> {
    if (error != nullptr) return Take(error);
    return Response{response->version, TakeOutputs(response)};
  });
}

// Keeps a request's tensors until it is answered.
struct PendingRequest {
  static void Answer(void* context, sluice_status* error,
                     sluice_response* response) {
    const std::unique_ptr<PendingRequest> self(
        static_cast<PendingRequest*>(context));
    absl::StatusOr<Response> answer = Take(error, response);
    if (self->done) self->done(std::move(answer));
  }

  Request request;
  Service::Callback done;
};

inline Histogram FromC(const sluice_histogram& histogram) {
  return {{histogram.bounds, histogram.bounds + histogram.num_bounds},
          {histogram.counts, histogram.counts + histogram.num_bounds + 1},
          histogram.sum};
}

using OnLoad = decltype(RepositoryOptions::on_load);

inline void ReportLoad(void* on_load, sluice_string name, int64_t version,
                       const sluice_status* result) {
  (*static_cast<OnLoad*>(on_load))(FromC(name), version, FromC(result));
}

struct Listing {
  static void Add(void* context, sluice_string name, sluice_service* service,
                  const sluice_failure* failures, size_t count) {
    Listing& self = *static_cast<Listing*>(context);
    self.status.Update(Try([&] {
      RepositoryEntry entry{"", Internals::Adopt<Service>(service), {}};
      entry.name = FromC(name);
      for (const sluice_failure& failure : absl::MakeSpan(failures, count)) {
        entry.failures[failure.version] = FromC(failure.error);
      }
      self.entries.push_back(std::move(entry));
      return absl::OkStatus();
    }));
  }

  std::vector<RepositoryEntry> entries;
  absl::Status status;
};

}  // namespace over_c

inline Service::Service(const ServiceOptions& options)
    : Service(over_c::NewService(options)) {}

inline absl::Status Service::Publish(const Model& model,
                                     int64_t version) const {
  return over_c::Take(sluice_service_publish(
      impl_->handle.get(), Internals::HandleOf(model), version));
}

inline std::optional<ModelVersion> Service::current() const {
  int64_t version = 0;
  sluice_model* model = nullptr;
  over_c::Require(
      sluice_service_current(impl_->handle.get(), &version, &model));
  if (model == nullptr) return std::nullopt;
  return ModelVersion{version, Internals::Adopt<Model>(model)};
}

inline void Service::RunAsync(Request request, Callback done) const {
  std::unique_ptr<over_c::PendingRequest> pending(
      new over_c::PendingRequest{std::move(request), std::move(done)});
  const over_c::RequestInC converted(pending->request);
  sluice_service_run_async(impl_->handle.get(), converted.get(),
                           over_c::PendingRequest::Answer, pending.release());
}

inline absl::StatusOr<Response> Service::Run(Request request) const {
  sluice_response* response = nullptr;
  sluice_status* error = sluice_service_run(
      impl_->handle.get(), over_c::RequestInC(request).get(), &response);
  return over_c::Take(error, response);
}

inline absl::StatusOr<Stream> Service::NewStream(
    const StreamOptions& options) const {
  return over_c::NewStream(options, [&](auto... rest) {
    return sluice_service_new_stream(impl_->handle.get(), rest...);
  });
}

inline Metrics Service::metrics() const {
  sluice_metrics* made = nullptr;
  over_c::Require(sluice_service_metrics(impl_->handle.get(), &made));
  const over_c::Owned<sluice_metrics> metrics(made, sluice_metrics_free);
  return {metrics->succeeded,
          metrics->rejected,
          metrics->expired,
          metrics->cancelled,
          metrics->failed,
          metrics->queued,
          over_c::FromC(metrics->latency_seconds),
          over_c::FromC(metrics->queue_seconds),
          over_c::FromC(metrics->requests_per_run)};
}

inline Repository::Repository(std::shared_ptr<Impl> impl)
    : impl_(std::move(impl)) {}

inline absl::StatusOr<Repository> Repository::Open(const Engine& engine,
                                                   const std::string& folder,
                                                   RepositoryOptions options) {
  const sluice_service_options service = over_c::ToC(options.service);
  std::deque<sluice_service_options> own;
  std::vector<sluice_named_service_options> services;
  for (const auto& [name, each] : options.services) {
    services.push_back(
        {over_c::Text(name), &own.emplace_back(over_c::ToC(each))});
  }
  over_c::LoadOptionsInC load(options.load);
  sluice_repository_options converted = {};
  converted.size = sizeof converted;
  converted.poll_interval_ns =
      options.poll_interval == absl::InfiniteDuration()
          ? -1
          : std::max<int64_t>(absl::ToInt64Nanoseconds(options.poll_interval),
                              1);
  converted.service = &service;
  converted.services = services.data();
  converted.num_services = services.size();
  if (options.on_load) {
    converted.on_load = over_c::ReportLoad;
    converted.context = new over_c::OnLoad(std::move(options.on_load));
    converted.release = over_c::Delete<over_c::OnLoad>;
  }
  converted.load = load.HandOver();
  sluice_repository* opened = nullptr;
  sluice_status* error = sluice_repository_open(
      Internals::HandleOf(engine), over_c::Text(folder), &converted, &opened);
  if (error != nullptr) return over_c::Take(error);
  return Repository(std::make_shared<Impl>(
      over_c::Owned<sluice_repository>(opened, sluice_repository_free)));
}

inline absl::Status Repository::Refresh() const {
  return over_c::Take(sluice_repository_refresh(impl_->handle.get()));
}

inline absl::StatusOr<Service> Repository::Find(const std::string& name) const {
  sluice_service* service = nullptr;
  sluice_status* error =
      sluice_repository_find(impl_->handle.get(), over_c::Text(name), &service);
  if (error != nullptr) return over_c::Take(error);
  return Internals::Adopt<Service>(service);
}

inline std::vector<RepositoryEntry> Repository::entries() const {
  over_c::Listing listing;
  over_c::Require(sluice_repository_list(impl_->handle.get(),
                                         over_c::Listing::Add, &listing));
  if (!listing.status.ok()) over_c::OutOfMemory();
  return std::move(listing.entries);
}

}  // namespace sluice

#endif  // SLUICE_OVER_C_SERVING_H_
