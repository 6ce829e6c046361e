// What the two protocols share: a model that a URL names, and the checks on
// what a request names in it.

#ifndef RUNTIME_SERVER_ENDPOINT_H_
#define RUNTIME_SERVER_ENDPOINT_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sluice/serving.h"

namespace sluice::server {

struct Endpoint {
  // The version that is served, if it is the one asked for.
  absl::StatusOr<ModelVersion> Served() const;

  // Adds the version and the deadline to the request, and runs it.
  absl::StatusOr<Response> Run(Request request) const;

  std::string name;
  std::optional<int64_t> version;
  Service service;
  absl::Time deadline;
};

// Clients reach only what a signature declares. Any other name would show them
// the weights, or have the server compile without end.
absl::StatusOr<const TensorSpec*> SpecNamed(absl::Span<const TensorSpec> specs,
                                            absl::string_view name,
                                            const char* role);

// What each protocol calls a dtype.
struct ProtocolType {
  DType dtype;
  const char* open_inference;
  const char* tensorflow;
};
absl::Span<const ProtocolType> ProtocolTypes();
const ProtocolType& ProtocolTypeOf(DType dtype);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_ENDPOINT_H_
