#ifndef RUNTIME_SERVER_HTTP_CALL_H_
#define RUNTIME_SERVER_HTTP_CALL_H_

#include <memory>

#include "absl/status/status.h"
#include "runtime/server/backend.h"
#include "runtime/server/http/message.h"
#include "runtime/server/inference.h"

namespace sluice::server {

// An HTTP request that runs a model. Each protocol decodes and encodes its own.
class HttpCall : public Caller, public std::enable_shared_from_this<HttpCall> {
 public:
  struct Parts {
    Backend& backend;
    ModelAddress model;
    HttpRequest request;
    Reply reply;
  };

  explicit HttpCall(Parts parts);

  // Returns at once.
  void Start();

 protected:
  // The body is freed afterwards, unless the request has binary data.
  virtual absl::Status Decode(const HttpRequest& http,
                              Inference& inference) = 0;

  absl::StatusOr<ModelVersion> Served() const {
    return parts_.backend.Served(parts_.model);
  }
  const ModelAddress& model() const { return parts_.model; }
  // For Encode to fill.
  HttpResponse& answer() { return answer_; }

 private:
  absl::Status Submit();
  void Deliver(const absl::Status& status) override;

  Parts parts_;
  const absl::Time deadline_;
  HttpResponse answer_;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_HTTP_CALL_H_
