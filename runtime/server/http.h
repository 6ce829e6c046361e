// A request and its answer, apart from how they travel.

#ifndef RUNTIME_SERVER_HTTP_H_
#define RUNTIME_SERVER_HTTP_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace sluice::server {

// Says how much of a body is JSON when binary tensors follow.
inline constexpr char kJsonLengthHeader[] = "Inference-Header-Content-Length";

struct HttpRequest {
  std::string method;
  std::string path;  // decoded
  std::string body;
  std::optional<std::string> json_length;
};

struct HttpResponse {
  std::string body;
  int status = 200;
  const char* content_type = "application/json";
  std::optional<size_t> json_length;
};

using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

// {"error": "..."}, which both protocols use.
HttpResponse ErrorResponse(int status, absl::string_view message);
HttpResponse ErrorResponse(const absl::Status& error);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_HTTP_H_
