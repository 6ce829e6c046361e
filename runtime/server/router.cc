#include "runtime/server/router.h"

#include <optional>
#include <string>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "graph/base/status.h"
#include "runtime/server/protocols.h"
#include "runtime/serving/layout.h"

namespace sluice::server {
namespace {

// /API/models/NAME[/versions/VERSION]ACTION
struct ModelPath {
  std::string name;
  std::optional<absl::string_view> version;
  std::string route;  // API and ACTION, as in "v2/infer" and "v1:predict"
};

std::optional<ModelPath> ParseModelPath(absl::string_view path) {
  const bool v1 = absl::ConsumePrefix(&path, "/v1/models/");
  if (!v1 && !absl::ConsumePrefix(&path, "/v2/models/")) return std::nullopt;
  const auto take_word = [&] {
    const absl::string_view word =
        path.substr(0, path.find_first_of(v1 ? "/:" : "/"));
    path.remove_prefix(word.size());
    return word;
  };
  ModelPath parsed{std::string{take_word()}};
  if (absl::ConsumePrefix(&path, "/versions/")) parsed.version = take_word();
  parsed.route = absl::StrCat(v1 ? "v1" : "v2", path);
  return parsed;
}

}  // namespace

HttpResponse Router::Handle(const HttpRequest& request) {
  absl::StatusOr<HttpResponse> response = Route(request);
  return response.ok() ? *std::move(response)
                       : ErrorResponse(response.status());
}

absl::StatusOr<HttpResponse> Router::Route(const HttpRequest& request) {
  const absl::string_view path = absl::StripSuffix(request.path, "/");
  const std::optional<ModelPath> model = ParseModelPath(path);
  const absl::string_view route = model ? model->route : path;

  const bool runs = route == "v2/infer" || route == "v1:predict";
  if (runs && request.method != "POST") return ErrorResponse(405, "use POST");
  const absl::Status no_route = absl::NotFoundError(
      absl::StrCat("there is no route ", request.method, " ", path));
  if (!runs && request.method != "GET" && request.method != "HEAD") {
    return no_route;
  }

  if (route == "/metrics") return PrometheusMetrics(repository_);
  if (route == "/v2") {
    return HttpResponse{R"({"name":"sluice","version":")" SLUICE_VERSION
                        R"(","extensions":["binary_tensor_data"]})"};
  }
  if (route == "/v2/health/live") return HttpResponse{R"({"live":true})"};
  if (route == "/v2/health/ready") {
    RETURN_IF_ERROR(Readiness());
    return HttpResponse{R"({"ready":true})"};
  }
  if (!model) return no_route;

  ASSIGN_OR_RETURN(Service service, repository_.Find(model->name));
  Endpoint endpoint{model->name, std::nullopt, std::move(service),
                    absl::Now() + timeout_};
  if (model->version) {
    endpoint.version = serving::ParseVersion(*model->version);
    if (!endpoint.version) return Invalid("a version must be a number");
  }
  if (route == "v2") return open_inference::Metadata(endpoint);
  if (route == "v2/ready") return open_inference::Ready(endpoint);
  if (route == "v2/infer") return open_inference::Infer(endpoint, request);
  if (route == "v1") return tensorflow_serving::Status(endpoint, repository_);
  if (route == "v1/metadata") return tensorflow_serving::Metadata(endpoint);
  if (route == "v1:predict") {
    return tensorflow_serving::Predict(endpoint, request);
  }
  return no_route;
}

// Once ready, always ready: otherwise copying a new model into a shared
// repository would take every replica out of service at the same time.
absl::Status Router::Readiness() {
  if (was_ready_) return absl::OkStatus();
  for (const RepositoryEntry& entry : repository_.entries()) {
    RETURN_IF_ERROR(
        Endpoint({entry.name, std::nullopt, entry.service}).Served().status());
  }
  was_ready_ = true;
  return absl::OkStatus();
}

}  // namespace sluice::server
