#include <prometheus/text_serializer.h>

#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "runtime/server/http/protocols.h"
#include "runtime/server/json_text.h"

namespace sluice::server {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;

ClientMetric& AddSeries(MetricFamily& family, const std::string& model) {
  return family.metric.emplace_back(ClientMetric{.label = {{"model", model}}});
}

ClientMetric::Histogram Cumulative(const Histogram& histogram) {
  ClientMetric::Histogram result{.sample_sum = histogram.sum};
  for (size_t i = 0; i < histogram.counts.size(); ++i) {
    result.sample_count += histogram.counts[i];
    result.bucket.push_back(
        {result.sample_count, i < histogram.bounds.size()
                                  ? histogram.bounds[i]
                                  : std::numeric_limits<double>::infinity()});
  }
  return result;
}

MetricFamily Gauge(const char* name, const char* help, size_t value) {
  return {
      name, help, MetricType::Gauge, {{.gauge = {static_cast<double>(value)}}}};
}

}  // namespace

// Labels come from the repository's folders, never from a request.
HttpResponse PrometheusMetrics(Backend& backend) {
  MetricFamily requests{"sluice_requests_total",
                        "Requests that reached a model, by outcome.",
                        MetricType::Counter};
  MetricFamily queued{"sluice_queued_requests", "Requests that are waiting.",
                      MetricType::Gauge};
  MetricFamily version{"sluice_model_version", "The version that is served.",
                       MetricType::Gauge};
  MetricFamily ready{"sluice_model_ready", "Whether a version is served.",
                     MetricType::Gauge};
  MetricFamily streams{"sluice_open_streams", "Streams that are open.",
                       MetricType::Gauge};
  MetricFamily broken{"sluice_broken_versions",
                      "Versions that should be served but failed to load.",
                      MetricType::Gauge};
  MetricFamily latency{"sluice_request_duration_seconds",
                       "Time to a successful answer, waiting included.",
                       MetricType::Histogram};
  MetricFamily wait{"sluice_queue_duration_seconds", "Time spent waiting.",
                    MetricType::Histogram};
  MetricFamily batch{"sluice_requests_per_run", "Requests that shared a run.",
                     MetricType::Histogram};

  std::map<std::string, int> open_streams = backend.streams().CountByModel();
  for (const auto& [name, service, failures] : backend.repository().entries()) {
    // One label that is not UTF-8 would fail the whole scrape.
    if (!ExactJsonString(name)) continue;
    const Metrics metrics = service.metrics();
    for (const auto& [outcome, count] :
         {std::pair{"succeeded", metrics.succeeded},
          {"rejected", metrics.rejected},
          {"expired", metrics.expired},
          {"cancelled", metrics.cancelled},
          {"failed", metrics.failed}}) {
      ClientMetric& series = AddSeries(requests, name);
      series.label.push_back({"outcome", outcome});
      series.counter.value = count;
    }
    AddSeries(queued, name).gauge.value = metrics.queued;
    const std::optional<ModelVersion> current = service.current();
    if (current) AddSeries(version, name).gauge.value = current->number;
    AddSeries(ready, name).gauge.value = current.has_value();
    AddSeries(streams, name).gauge.value = open_streams[name];
    AddSeries(broken, name).gauge.value = failures.size();
    AddSeries(latency, name).histogram = Cumulative(metrics.latency_seconds);
    AddSeries(wait, name).histogram = Cumulative(metrics.queue_seconds);
    AddSeries(batch, name).histogram = Cumulative(metrics.requests_per_run);
  }
  const MemoryBudget& memory = backend.budget();
  const MetricFamily refusals{
      "sluice_memory_refusals_total",
      "Times that the memory limit was in the way.",
      MetricType::Counter,
      {{.counter = {static_cast<double>(memory.refusals())}}}};
  HttpResponse response = TextResponse(prometheus::TextSerializer().Serialize(
      {requests, queued, version, ready, broken, streams, latency, wait, batch,
       Gauge("sluice_memory_used_bytes", "Held by runs, bodies and streams.",
             memory.used()),
       Gauge("sluice_memory_limit_bytes", "The most that they may hold.",
             memory.limit()),
       Gauge("sluice_stream_memory_bytes", "Held by the state of streams.",
             backend.streams().budget().used()),
       refusals}));
  response.content_type = "text/plain; version=0.0.4; charset=utf-8";
  return response;
}

}  // namespace sluice::server
