// A request and its answer, apart from how they travel.

#ifndef RUNTIME_SERVER_HTTP_MESSAGE_H_
#define RUNTIME_SERVER_HTTP_MESSAGE_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "runtime/server/buffer.h"

namespace sluice::server {

// Says how much of a body is JSON when binary tensors follow.
inline constexpr char kJsonLengthHeader[] = "Inference-Header-Content-Length";

struct HttpRequest {
  std::string method;
  std::string path;  // decoded
  Buffer body;
  std::optional<std::string> json_length;
  bool is_compressed = false;  // with gzip or deflate
};

struct HttpResponse {
  Buffer body;
  int status = 200;
  const char* content_type = "application/json";
  std::optional<size_t> json_length;
};

// May be called on any thread.
using Reply = std::function<void(HttpResponse)>;

// Counts against no budget, so that a full server can still be watched.
HttpResponse TextResponse(absl::string_view body);

// {"error": "..."}, which both protocols use.
HttpResponse ErrorResponse(int status, absl::string_view message);
HttpResponse ErrorResponse(const absl::Status& error);

HttpResponse BodyTooLarge(size_t limit);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_HTTP_MESSAGE_H_
