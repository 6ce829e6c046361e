#include "runtime/server/descriptions.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>

#include "graph/base/status.h"
#include "runtime/server/json_text.h"
#include "runtime/server/protocol_types.h"

namespace sluice::server {
namespace {

constexpr char kPlatform[] = "sluice";

using Statistics = inference::ModelStatisticsResponse;

// The protocol has no way to say that a rank is unknown.
void SetDims(const TensorSpec& spec,
             google::protobuf::RepeatedField<int64_t>& dims) {
  for (const int64_t dim : spec.shape.value_or(Shape{-1})) dims.Add(dim);
}

void SetMetadata(const TensorSpec& spec,
                 inference::ModelMetadataResponse::TensorMetadata& tensor) {
  tensor.set_name(AsUtf8(spec.name));
  tensor.set_datatype(ProtocolTypeOf(spec.dtype).open_inference);
  SetDims(spec, *tensor.mutable_shape());
  for (const std::string& label : spec.labels) {
    tensor.mutable_parameters()->add_labels(AsUtf8(label));
  }
}

template <typename Message>
void SetTypeAndDims(const TensorSpec& spec, Message& message) {
  inference::DataType type = inference::TYPE_STRING;
  if (spec.dtype != DType::kString) {
    inference::DataType_Parse(
        absl::StrCat("TYPE_", ProtocolTypeOf(spec.dtype).open_inference),
        &type);
  }
  message.set_data_type(type);
  SetDims(spec, *message.mutable_dims());
}

uint64_t CountOf(const Histogram& histogram) {
  return std::reduce(histogram.counts.begin(), histogram.counts.end());
}

void SetDuration(uint64_t count, double seconds,
                 Statistics::Duration& duration) {
  duration.set_count(count);
  duration.set_ns(static_cast<uint64_t>(std::max(seconds, 0.0) * 1e9));
}

void SetStatistics(const Metrics& metrics, Statistics::ModelStatistics& model) {
  model.set_inference_count(metrics.succeeded);
  model.set_execution_count(CountOf(metrics.requests_per_run));
  Statistics::InferStatistics& times = *model.mutable_inference_stats();
  const double total = metrics.latency_seconds.sum;
  const double queued = metrics.queue_seconds.sum;
  SetDuration(metrics.succeeded, total, *times.mutable_success());
  SetDuration(
      metrics.rejected + metrics.expired + metrics.cancelled + metrics.failed,
      0, *times.mutable_fail());
  SetDuration(CountOf(metrics.queue_seconds), queued, *times.mutable_queue());
  SetDuration(metrics.succeeded, total - queued,
              *times.mutable_compute_infer());
  // Nothing is copied to a device or back.
  SetDuration(metrics.succeeded, 0, *times.mutable_compute_input());
  SetDuration(metrics.succeeded, 0, *times.mutable_compute_output());
}

}  // namespace

inference::ServerMetadataResponse DescribeServer() {
  inference::ServerMetadataResponse server;
  server.set_name(kPlatform);
  server.set_version(SLUICE_VERSION);
  for (const char* extension :
       {"binary_tensor_data", "model_configuration", "sequence",
        "sequence(string_id)", "statistics"}) {
    server.add_extensions(extension);
  }
  return server;
}

absl::StatusOr<inference::ModelMetadataResponse> DescribeModel(
    const Backend& backend, const ModelAddress& address) {
  ASSIGN_OR_RETURN(const ModelVersion served, backend.Served(address));
  const Signature& signature = served.model.signatures()[0];
  inference::ModelMetadataResponse model;
  model.set_name(AsUtf8(address.name));
  model.add_versions(absl::StrCat(served.number));
  model.set_platform(kPlatform);
  for (const TensorSpec& spec : signature.inputs) {
    SetMetadata(spec, *model.add_inputs());
  }
  for (const TensorSpec& spec : signature.outputs) {
    SetMetadata(spec, *model.add_outputs());
  }
  return model;
}

// max_batch_size stays 0, which says that the dims have every axis. Batching
// is the server's own affair.
absl::StatusOr<inference::ModelConfig> DescribeConfig(
    Backend& backend, const ModelAddress& address) {
  ASSIGN_OR_RETURN(const ModelVersion served, backend.Served(address));
  const Signature& signature = served.model.signatures()[0];
  inference::ModelConfig config;
  config.set_name(AsUtf8(address.name));
  config.set_platform(kPlatform);
  config.set_backend(kPlatform);
  for (const TensorSpec& spec : signature.inputs) {
    inference::ModelConfig::Input& input = *config.add_input();
    input.set_name(AsUtf8(spec.name));
    input.set_optional(spec.optional);
    SetTypeAndDims(spec, input);
  }
  for (const TensorSpec& spec : signature.outputs) {
    inference::ModelConfig::Output& output = *config.add_output();
    output.set_name(AsUtf8(spec.name));
    SetTypeAndDims(spec, output);
    if (spec.labels.empty()) continue;
    (*config.mutable_parameters())["labels"].set_string_value(
        "[" + JsonList(spec.labels, JsonString) + "]");
  }

  const absl::StatusOr<StatePairs> state =
      backend.streams().PairsOf(address.name, served.model);
  if (!state.ok()) return config;
  auto& sequences = *config.mutable_sequence_batching();
  sequences.set_max_sequence_idle_microseconds(
      absl::ToInt64Microseconds(backend.streams().idle_timeout()));
  for (const auto& pair : state->pairs) {
    auto& described = *sequences.add_state();
    described.set_input_name(AsUtf8(pair.input->name));
    described.set_output_name(AsUtf8(pair.output->name));
    SetTypeAndDims(*pair.input, described);
  }
  return config;
}

absl::StatusOr<Statistics> DescribeStatistics(const Backend& backend,
                                              const ModelAddress& address) {
  if (!address.name.empty()) RETURN_IF_ERROR(backend.Served(address).status());
  Statistics statistics;
  for (const RepositoryEntry& entry : backend.repository().entries()) {
    if (!address.name.empty() && entry.name != address.name) continue;
    const std::optional<ModelVersion> current = entry.service.current();
    if (!current) continue;
    Statistics::ModelStatistics& model = *statistics.add_model_stats();
    model.set_name(AsUtf8(entry.name));
    model.set_version(absl::StrCat(current->number));
    SetStatistics(entry.service.metrics(), model);
  }
  return statistics;
}

inference::RepositoryIndexResponse DescribeRepository(const Backend& backend,
                                                      bool only_ready) {
  inference::RepositoryIndexResponse index;
  for (const RepositoryEntry& entry : backend.repository().entries()) {
    const auto add = [&](const std::string& version,
                         const absl::Status& status) {
      if (only_ready && !status.ok()) return;
      auto& model = *index.add_models();
      model.set_name(AsUtf8(entry.name));
      model.set_version(version);
      model.set_state(status.ok() ? "READY" : "UNAVAILABLE");
      model.set_reason(AsUtf8(status.message()));
    };
    const std::optional<ModelVersion> current = entry.service.current();
    if (current) add(absl::StrCat(current->number), absl::OkStatus());
    for (const auto& [version, failure] : entry.failures) {
      add(absl::StrCat(version), failure);
    }
    if (!current && entry.failures.empty()) {
      add("", absl::NotFoundError("it has no version"));
    }
  }
  return index;
}

}  // namespace sluice::server
