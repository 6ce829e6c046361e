#include "runtime/server/http.h"

#include "absl/strings/str_cat.h"
#include "runtime/server/json_text.h"

namespace sluice::server {
namespace {

int HttpStatusOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kOutOfRange:
    case absl::StatusCode::kUnimplemented:
      return 400;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kResourceExhausted:
      return 429;
    case absl::StatusCode::kUnavailable:
      return 503;
    case absl::StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace

HttpResponse ErrorResponse(int status, absl::string_view message) {
  // A message may quote a name from the request, which can be of any length.
  constexpr size_t kLongest = 4096;
  return {absl::StrCat(R"({"error":)", JsonString(message.substr(0, kLongest)),
                       "}"),
          status};
}

HttpResponse ErrorResponse(const absl::Status& error) {
  return ErrorResponse(HttpStatusOf(error.code()), error.message());
}

}  // namespace sluice::server
