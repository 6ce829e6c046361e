// What the routes do.

#ifndef RUNTIME_SERVER_HTTP_PROTOCOLS_H_
#define RUNTIME_SERVER_HTTP_PROTOCOLS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "runtime/server/backend.h"
#include "runtime/server/http/call.h"
#include "runtime/server/http/message.h"
#include "runtime/server/json/outline.h"

namespace sluice::server {

// The Open Inference Protocol, with Triton's binary tensors and sequences.
std::shared_ptr<HttpCall> NewInferCall(HttpCall::Parts parts);

// TensorFlow Serving's REST API.
std::shared_ptr<HttpCall> NewPredictCall(HttpCall::Parts parts);
std::shared_ptr<HttpCall> NewClassifyCall(HttpCall::Parts parts);
std::shared_ptr<HttpCall> NewRegressCall(HttpCall::Parts parts);
absl::StatusOr<HttpResponse> VersionStatus(const Backend& backend,
                                           const ModelAddress& address);
absl::StatusOr<HttpResponse> SignatureMetadata(const Backend& backend,
                                               const ModelAddress& address);
// The signature that "signature_name" in a request's body asks for.
absl::StatusOr<const Signature*> RequestedSignature(const Model& model,
                                                    const Json& body);

HttpResponse PrometheusMetrics(Backend& backend);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_HTTP_PROTOCOLS_H_
