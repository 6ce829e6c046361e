// The answers to the routes that concern models.

#ifndef RUNTIME_SERVER_PROTOCOLS_H_
#define RUNTIME_SERVER_PROTOCOLS_H_

#include "absl/status/statusor.h"
#include "runtime/server/endpoint.h"
#include "runtime/server/http.h"
#include "sluice/serving.h"

namespace sluice::server {

// The Open Inference Protocol (KServe v2) with the binary tensor extension.
namespace open_inference {
absl::StatusOr<HttpResponse> Ready(const Endpoint& endpoint);
absl::StatusOr<HttpResponse> Metadata(const Endpoint& endpoint);
absl::StatusOr<HttpResponse> Infer(const Endpoint& endpoint,
                                   const HttpRequest& http);
}  // namespace open_inference

// TensorFlow Serving's REST API.
namespace tensorflow_serving {
absl::StatusOr<HttpResponse> Status(const Endpoint& endpoint,
                                    const Repository& repository);
absl::StatusOr<HttpResponse> Metadata(const Endpoint& endpoint);
absl::StatusOr<HttpResponse> Predict(const Endpoint& endpoint,
                                     const HttpRequest& http);
}  // namespace tensorflow_serving

HttpResponse PrometheusMetrics(const Repository& repository);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_PROTOCOLS_H_
