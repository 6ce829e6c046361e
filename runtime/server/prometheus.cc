#include <prometheus/text_serializer.h>

#include <limits>
#include <utility>
#include <vector>

#include "runtime/server/json_text.h"
#include "runtime/server/protocols.h"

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

}  // namespace

// Labels come from the repository's folders, never from a request.
HttpResponse PrometheusMetrics(const Repository& repository) {
  MetricFamily requests{"sluice_requests_total",
                        "Requests that reached a model, by outcome.",
                        MetricType::Counter};
  MetricFamily queued{"sluice_queued_requests", "Requests that are waiting.",
                      MetricType::Gauge};
  MetricFamily version{"sluice_model_version", "The version that is served.",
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

  for (const auto& [name, service, failures] : repository.entries()) {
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
    if (const std::optional<ModelVersion> current = service.current()) {
      AddSeries(version, name).gauge.value = current->number;
    }
    AddSeries(broken, name).gauge.value = failures.size();
    AddSeries(latency, name).histogram = Cumulative(metrics.latency_seconds);
    AddSeries(wait, name).histogram = Cumulative(metrics.queue_seconds);
    AddSeries(batch, name).histogram = Cumulative(metrics.requests_per_run);
  }
  return {.body = prometheus::TextSerializer().Serialize(
              {requests, queued, version, broken, latency, wait, batch}),
          .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace sluice::server
