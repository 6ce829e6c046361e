// What the Open Inference Protocol says about the server and its models. gRPC
// sends these messages as they are, and HTTP as JSON.

#ifndef RUNTIME_SERVER_DESCRIPTIONS_H_
#define RUNTIME_SERVER_DESCRIPTIONS_H_

#include "absl/status/statusor.h"
#include "runtime/server/backend.h"
#include "runtime/server/inference.h"
#include "runtime/server/open_inference.pb.h"

namespace sluice::server {

inference::ServerMetadataResponse DescribeServer();

absl::StatusOr<inference::ModelMetadataResponse> DescribeModel(
    const Backend& backend, const ModelAddress& address);

absl::StatusOr<inference::ModelConfig> DescribeConfig(
    Backend& backend, const ModelAddress& address);

// Of every model that is served, if the address has no name.
absl::StatusOr<inference::ModelStatisticsResponse> DescribeStatistics(
    const Backend& backend, const ModelAddress& address);

inference::RepositoryIndexResponse DescribeRepository(const Backend& backend,
                                                      bool only_ready);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_DESCRIPTIONS_H_
