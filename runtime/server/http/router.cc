#include "runtime/server/http/router.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/strip.h"
#include "graph/base/status.h"
#include "runtime/server/descriptions.h"
#include "runtime/server/http/protocols.h"
#include "runtime/server/json/outline.h"
#include "runtime/server/json/proto_json.h"
#include "runtime/server/json_text.h"

namespace sluice::server {
namespace {

struct Path {
  // Of a model, the API and the action, as in "v2/infer" and "v1:predict".
  // Otherwise the whole path.
  std::string route;
  std::optional<absl::string_view> model;
  std::optional<absl::string_view> version;
};

// Takes /API/models/NAME[/versions/VERSION]ACTION apart.
Path ParsePath(absl::string_view path) {
  const bool v1 = absl::ConsumePrefix(&path, "/v1/models/");
  if (!v1 && !absl::ConsumePrefix(&path, "/v2/models/")) {
    return {std::string{path}};
  }
  const auto take_word = [&] {
    const absl::string_view word =
        path.substr(0, path.find_first_of(v1 ? "/:" : "/"));
    path.remove_prefix(word.size());
    return word;
  };
  Path parsed{.model = take_word()};
  if (absl::ConsumePrefix(&path, "/versions/")) parsed.version = take_word();
  parsed.route = absl::StrCat(v1 ? "v1" : "v2", path);
  return parsed;
}

using NewCall = std::shared_ptr<HttpCall> (*)(HttpCall::Parts);

NewCall CallFor(absl::string_view route) {
  if (route == "v2/infer") return NewInferCall;
  if (route == "v1:predict") return NewPredictCall;
  if (route == "v1:classify") return NewClassifyCall;
  if (route == "v1:regress") return NewRegressCall;
  return nullptr;
}

template <typename Message>
absl::StatusOr<HttpResponse> AsJson(const absl::StatusOr<Message>& message) {
  RETURN_IF_ERROR(message.status());
  return TextResponse(ProtoJson(*message));
}

absl::StatusOr<HttpResponse> RepositoryIndex(const Backend& backend,
                                             const Buffer& body) {
  std::optional<bool> only_ready;
  if (!body.empty()) {
    // This thread serves every connection.
    if (body.size() > 4096) return BodyTooLarge(4096);
    ASSIGN_OR_RETURN(const Json json,
                     Json::ParseObject(body.view(), body.budget()));
    ASSIGN_OR_RETURN(only_ready, json.OptionalBool("ready"));
  }
  const auto index = DescribeRepository(backend, only_ready.value_or(false));
  return TextResponse("[" + JsonList(index.models(), ProtoJson) + "]");
}

absl::Status NoRoute(const HttpRequest& request) {
  return absl::NotFoundError(
      absl::StrCat("there is no route ", request.method, " ",
                   absl::StripSuffix(request.path, "/")));
}

absl::StatusOr<HttpResponse> AskAboutModel(Backend& backend, const Path& path,
                                           const HttpRequest& request) {
  const std::string& route = path.route;
  const absl::Status found =
      backend.repository().Find(std::string{*path.model}).status();
  if (!found.ok()) {
    // A model of that name comes first.
    if (path.model != "stats" || path.version || route != "v2") return found;
    return AsJson(DescribeStatistics(backend, {}));
  }
  ASSIGN_OR_RETURN(const ModelAddress address,
                   ModelAddress::Parse(*path.model, path.version));
  if (route == "v1") return VersionStatus(backend, address);
  if (route == "v1/metadata") return SignatureMetadata(backend, address);
  if (route == "v2") return AsJson(DescribeModel(backend, address));
  if (route == "v2/config") return AsJson(DescribeConfig(backend, address));
  if (route == "v2/stats") return AsJson(DescribeStatistics(backend, address));
  if (route != "v2/ready") return NoRoute(request);
  RETURN_IF_ERROR(backend.Served(address).status());
  return TextResponse(absl::StrCat(R"({"name":)", JsonString(address.name),
                                   R"(,"ready":true})"));
}

// The routes that run no model.
absl::StatusOr<HttpResponse> Ask(Backend& backend, const Path& path,
                                 const HttpRequest& request) {
  const std::string& route = path.route;
  if (route == "/v2/repository/index") {
    return RepositoryIndex(backend, request.body);
  }
  if (request.method != "GET" && request.method != "HEAD") {
    return NoRoute(request);
  }
  if (path.model) return AskAboutModel(backend, path, request);
  if (route == "/metrics") return PrometheusMetrics(backend);
  if (route == "/v2") return TextResponse(ProtoJson(DescribeServer()));
  if (route == "/v2/health/live") return TextResponse(R"({"live":true})");
  if (route != "/v2/health/ready") return NoRoute(request);
  RETURN_IF_ERROR(backend.Readiness());
  return TextResponse(R"({"ready":true})");
}

}  // namespace

std::weak_ptr<Caller> Route(Backend& backend, HttpRequest request,
                            Reply reply) {
  const Path path = ParsePath(absl::StripSuffix(request.path, "/"));
  const NewCall new_call = path.model ? CallFor(path.route) : nullptr;
  if ((new_call != nullptr || path.route == "/v2/repository/index") &&
      request.method != "POST") {
    reply(ErrorResponse(405, "use POST"));
    return {};
  }
  if (new_call == nullptr) {
    absl::StatusOr<HttpResponse> answer = Ask(backend, path, request);
    reply(answer.ok() ? *std::move(answer) : ErrorResponse(answer.status()));
    return {};
  }
  absl::StatusOr<ModelAddress> address =
      ModelAddress::Parse(*path.model, path.version);
  if (!address.ok()) {
    reply(ErrorResponse(address.status()));
    return {};
  }
  const std::shared_ptr<HttpCall> call = new_call(
      {backend, *std::move(address), std::move(request), std::move(reply)});
  call->Start();
  return call;
}

}  // namespace sluice::server
