#include "runtime/server/http/message.h"

#include "absl/strings/str_cat.h"
#include "runtime/server/inference.h"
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

HttpResponse TextResponse(absl::string_view body) {
  HttpResponse response;
  response.body.Append(body);
  if (!response.body.status().ok()) response.status = 429;
  return response;
}

HttpResponse ErrorResponse(int status, absl::string_view message) {
  HttpResponse response =
      TextResponse(absl::StrCat(R"({"error":)", JsonString(message), "}"));
  response.status = status;
  return response;
}

HttpResponse ErrorResponse(const absl::Status& error) {
  return ErrorResponse(HttpStatusOf(error.code()), MessageForClient(error));
}

HttpResponse BodyTooLarge(size_t limit) {
  return ErrorResponse(
      413, absl::StrCat("the body is above the limit of ", limit, " bytes"));
}

}  // namespace sluice::server
