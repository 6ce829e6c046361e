// Services and repositories.

#include "sluice/serving.h"

#include "runtime/c/support.h"

struct sluice_service {
  sluice::Service service;
};

struct sluice_repository {
  sluice::Repository repository;
};

namespace sluice::c {
namespace {

struct OwnedResponse : sluice_response {
  explicit OwnedResponse(Response response)
      : tensors(std::move(response.outputs)) {
    version = response.version;
    outputs = tensors.data();
    num_outputs = tensors.size();
  }

  NamedTensors tensors;
};

sluice_histogram View(const Histogram& histogram) {
  return {histogram.bounds.data(), histogram.bounds.size(),
          histogram.counts.data(), histogram.sum};
}

struct OwnedMetrics : sluice_metrics {
  explicit OwnedMetrics(Metrics metrics) : own(std::move(metrics)) {
    static_cast<sluice_metrics&>(*this) = {own.succeeded,
                                           own.rejected,
                                           own.expired,
                                           own.cancelled,
                                           own.failed,
                                           own.queued,
                                           View(own.latency_seconds),
                                           View(own.queue_seconds),
                                           View(own.requests_per_run)};
  }

  const Metrics own;
};

absl::StatusOr<ServiceOptions> ServiceOptionsOf(
    const sluice_service_options* options) {
  sluice_service_options given;
  RETURN_IF_ERROR(Read(options, given));
  ServiceOptions converted{.workers = Count(given.workers),
                           .memory_limit = given.memory_limit};
  if (given.max_batch_size != 0)
    converted.max_batch_size = Count(given.max_batch_size);
  if (given.max_queue != 0) converted.max_queue = Count(given.max_queue);
  if (given.max_batch_delay_ns != 0) {
    converted.max_batch_delay =
        absl::Nanoseconds(std::max<int64_t>(given.max_batch_delay_ns, 0));
  }
  return converted;
}

// A request's trace, if it wants one, and who hears of it.
struct Traced {
  void Report() const {
    if (trace) c::Report(*trace, listener);
  }

  std::shared_ptr<Trace> trace;
  sluice_run_options listener = {};
};

absl::StatusOr<Request> RequestOf(const sluice_request* request,
                                  Traced& traced) {
  sluice_request given;
  RETURN_IF_ERROR(Read(request, given));
  if (given.on_event != nullptr) {
    traced = {std::make_shared<Trace>(),
              {.on_event = given.on_event,
               .event_context = given.event_context,
               .dropped_events = given.dropped_events}};
  }
  Request converted{.inputs = FromC(given.inputs, given.num_inputs),
                    .outputs = FromC(given.outputs, given.num_outputs),
                    .signature = FromC(given.signature),
                    .deadline = DeadlineOf(given.deadline_ns),
                    .cancellation = FromC(given.cancellation),
                    .trace = traced.trace.get()};
  if (given.version != nullptr) converted.version = *given.version;
  return converted;
}

absl::StatusOr<RepositoryOptions> RepositoryOptionsOf(
    const sluice_repository_options* options) {
  sluice_repository_options given;
  const absl::Status readable = Read(options, given);
  const std::shared_ptr<void> context = Hold(given.context, given.release);
  RepositoryOptions converted;
  ASSIGN_OR_RETURN(converted.load, FromC(given.load));
  RETURN_IF_ERROR(readable);
  ASSIGN_OR_RETURN(converted.service, ServiceOptionsOf(given.service));
  for (const sluice_named_service_options& own :
       absl::MakeSpan(given.services, given.num_services)) {
    ASSIGN_OR_RETURN(converted.services[FromC(own.name)],
                     ServiceOptionsOf(own.options));
  }
  if (given.poll_interval_ns != 0) {
    converted.poll_interval = given.poll_interval_ns < 0
                                  ? absl::InfiniteDuration()
                                  : absl::Nanoseconds(given.poll_interval_ns);
  }
  if (given.on_load == nullptr) return converted;
  converted.on_load = [on_load = given.on_load, context](
                          const std::string& name, int64_t version,
                          const absl::Status& result) {
    sluice_status* status = ToC(result);
    on_load(context.get(), ToC(name), version, status);
    sluice_status_free(status);
  };
  return converted;
}

absl::Status Deliver(absl::StatusOr<Response> answer,
                     sluice_response** response) {
  RETURN_IF_ERROR(answer.status());
  *response = new OwnedResponse(*std::move(answer));
  return absl::OkStatus();
}

}  // namespace

std::vector<NamedTensor> FromC(const sluice_named_tensor* tensors,
                               size_t count) {
  std::vector<NamedTensor> converted;
  for (const sluice_named_tensor& each : absl::MakeSpan(tensors, count)) {
    converted.push_back({FromC(each.name), FromC(each.tensor)});
  }
  return converted;
}

sluice_response* NewResponse(int64_t version,
                             std::vector<NamedTensor> outputs) {
  return new OwnedResponse({version, std::move(outputs)});
}

}  // namespace sluice::c

namespace c = sluice::c;

sluice_status* sluice_service_create(const sluice_service_options* options,
                                     sluice_service** service) {
  *service = nullptr;
  return c::Try([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const sluice::ServiceOptions converted,
                     c::ServiceOptionsOf(options));
    *service = new sluice_service{sluice::Service(converted)};
    return absl::OkStatus();
  });
}

sluice_status* sluice_service_publish(const sluice_service* service,
                                      const sluice_model* model,
                                      int64_t version) {
  return c::Try(
      [&] { return service->service.Publish(c::ModelOf(model), version); });
}

sluice_status* sluice_service_current(const sluice_service* service,
                                      int64_t* version, sluice_model** model) {
  *model = nullptr;
  return c::Try([&] {
    if (const auto current = service->service.current()) {
      *version = current->number;
      *model = c::NewHandle(current->model);
    }
    return absl::OkStatus();
  });
}

void sluice_service_free(sluice_service* service) { delete service; }

sluice_status* sluice_service_run(const sluice_service* service,
                                  const sluice_request* request,
                                  sluice_response** response) {
  *response = nullptr;
  return c::Try([&]() -> absl::Status {
    c::Traced traced;
    ASSIGN_OR_RETURN(sluice::Request converted, c::RequestOf(request, traced));
    auto answer = service->service.Run(std::move(converted));
    traced.Report();
    return c::Deliver(std::move(answer), response);
  });
}

void sluice_service_run_async(
    const sluice_service* service, const sluice_request* request,
    void (*done)(void*, sluice_status*, sluice_response*), void* context) {
  sluice_status* refusal = c::Try([&]() -> absl::Status {
    c::Traced traced;
    ASSIGN_OR_RETURN(sluice::Request converted, c::RequestOf(request, traced));
    const auto answer = [=](absl::StatusOr<sluice::Response> result) {
      traced.Report();
      sluice_response* response = nullptr;
      sluice_status* error =
          c::Try([&] { return c::Deliver(std::move(result), &response); });
      done(context, error, response);
    };
    service->service.RunAsync(std::move(converted), answer);
    return absl::OkStatus();
  });
  if (refusal != nullptr) done(context, refusal, nullptr);
}

sluice_status* sluice_service_new_stream(const sluice_service* service,
                                         const sluice_stream_options* options,
                                         sluice_stream** stream) {
  return c::NewStream(options, stream,
                      [&](const sluice::StreamOptions& converted) {
                        return service->service.NewStream(converted);
                      });
}

void sluice_response_free(sluice_response* response) {
  delete static_cast<c::OwnedResponse*>(response);
}

sluice_status* sluice_service_metrics(const sluice_service* service,
                                      sluice_metrics** metrics) {
  *metrics = nullptr;
  return c::Try([&] {
    *metrics = new c::OwnedMetrics(service->service.metrics());
    return absl::OkStatus();
  });
}

void sluice_metrics_free(sluice_metrics* metrics) {
  delete static_cast<c::OwnedMetrics*>(metrics);
}

sluice_status* sluice_repository_open(const sluice_engine* engine,
                                      sluice_string folder,
                                      const sluice_repository_options* options,
                                      sluice_repository** repository) {
  *repository = nullptr;
  return c::Try([&]() -> absl::Status {
    ASSIGN_OR_RETURN(sluice::RepositoryOptions converted,
                     c::RepositoryOptionsOf(options));
    ASSIGN_OR_RETURN(sluice::Repository opened,
                     sluice::Repository::Open(engine->engine, c::FromC(folder),
                                              std::move(converted)));
    *repository = new sluice_repository{std::move(opened)};
    return absl::OkStatus();
  });
}

sluice_status* sluice_repository_refresh(const sluice_repository* repository) {
  return c::Try([&] { return repository->repository.Refresh(); });
}

sluice_status* sluice_repository_find(const sluice_repository* repository,
                                      sluice_string name,
                                      sluice_service** service) {
  *service = nullptr;
  return c::Try([&]() -> absl::Status {
    ASSIGN_OR_RETURN(sluice::Service found,
                     repository->repository.Find(c::FromC(name)));
    *service = new sluice_service{std::move(found)};
    return absl::OkStatus();
  });
}

void sluice_repository_free(sluice_repository* repository) {
  delete repository;
}

sluice_status* sluice_repository_list(const sluice_repository* repository,
                                      void (*visit)(void*, sluice_string,
                                                    sluice_service*,
                                                    const sluice_failure*,
                                                    size_t),
                                      void* context) {
  return c::Try([&] {
    for (const sluice::RepositoryEntry& entry :
         repository->repository.entries()) {
      std::vector<sluice_status> errors;
      std::vector<sluice_failure> failures;
      errors.reserve(entry.failures.size());
      for (const auto& [version, error] : entry.failures) {
        errors.push_back({static_cast<sluice_code>(error.code()),
                          absl::StrCat(error.message())});
        failures.push_back({version, &errors.back()});
      }
      visit(context, c::ToC(entry.name), new sluice_service{entry.service},
            failures.data(), failures.size());
    }
    return absl::OkStatus();
  });
}
