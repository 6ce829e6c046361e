#include "runtime/server/http/call.h"

#include <utility>

#include "absl/time/clock.h"
#include "graph/base/status.h"
#include "runtime/boundary.h"
#include "runtime/server/http/inflate.h"

namespace sluice::server {
namespace {

// Up to here, decoding keeps the other connections waiting for a millisecond.
constexpr size_t kMaxInlineBytes = 64 << 10;

}  // namespace

HttpCall::HttpCall(Parts parts)
    : Caller(parts.backend.budget()),
      parts_(std::move(parts)),
      deadline_(absl::Now() + parts_.backend.request_timeout()),
      answer_{Buffer(&parts_.backend.budget())} {}

void HttpCall::Start() {
  const auto submit = [call = shared_from_this()] {
    const absl::Status submitted =
        WithoutExceptions([&] { return call->Submit(); });
    if (!submitted.ok()) call->Finish(submitted);
  };
  const HttpRequest& http = parts_.request;
  if (http.is_compressed || http.body.size() > kMaxInlineBytes) {
    parts_.backend.workers().Offload(submit);
  } else {
    submit();
  }
}

absl::Status HttpCall::Submit() {
  HttpRequest& http = parts_.request;
  if (http.is_compressed) {
    const size_t limit = parts_.backend.max_request_bytes();
    ASSIGN_OR_RETURN(http.body, Inflate(http.body, limit));
    if (http.body.size() > limit) {
      answer_ = BodyTooLarge(limit);
      Finish(absl::OkStatus());
      return absl::OkStatus();
    }
  }
  Inference inference{parts_.model, {.deadline = deadline_}};
  if (const absl::Status decoded = Decode(http, inference); !decoded.ok()) {
    // That the model is not there matters more.
    RETURN_IF_ERROR(Served().status());
    return decoded;
  }
  if (!http.json_length) http.body.Free();
  parts_.backend.Infer(std::move(inference), shared_from_this());
  return absl::OkStatus();
}

void HttpCall::Deliver(const absl::Status& status) {
  parts_.reply(status.ok() ? std::move(answer_) : ErrorResponse(status));
}

}  // namespace sluice::server
