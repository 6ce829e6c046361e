#include <cstdlib>
#include <filesystem>
#include <future>
#include <iostream>
#include <memory>
#include <string>
#include <utility>

#include "runtime/server/backend.h"
#include "runtime/server/grpc/methods.h"
#include "runtime/server/http/request_reader.h"
#include "runtime/server/http/router.h"
#include "runtime/server/json/scanner.h"
#include "tests/stress/fuzz/interfaces.h"

namespace sluice::stress {
namespace {

constexpr size_t kMaxRequestBytes = 1 << 20;

// Its repository is made in the working directory.
server::Backend* NewBackend() {
  namespace fs = std::filesystem;
  for (const std::string name : {"double", "echo", "weights"}) {
    const fs::path folder = fs::path("models") / name / "1";
    fs::create_directories(folder);
    fs::copy_file(fs::path(SLUICE_TEST_MODELS) / (name + ".pbtxt"),
                  folder / "model.pbtxt", fs::copy_options::overwrite_existing);
  }
  const Engine engine = server::NewBudgetedEngine({.threads = 1});
  return new server::Backend(
      engine, Repository::Open(engine, "models").value(),
      {.request_timeout = absl::Seconds(10),
       .max_request_bytes = kMaxRequestBytes,
       .memory = server::MemoryLimit(64 << 20),
       .streams = {
           16, absl::Seconds(1), {{"double", {.state = {{"x", "y"}}}}}}});
}

server::Backend& TheBackend() {
  static server::Backend* const backend = NewBackend();
  return *backend;
}

void Require(bool holds, absl::string_view otherwise) {
  if (holds) return;
  std::cerr << otherwise << "\n";
  std::abort();
}

// Calls `start` with a callback, and waits for what that gets.
template <typename Result, typename Start>
Result Await(Start start) {
  const auto promise = std::make_shared<std::promise<Result>>();
  start([promise](Result result) { promise->set_value(std::move(result)); });
  return promise->get_future().get();
}

void Check(const server::HttpResponse& response) {
  const absl::string_view body = response.body.view();
  Require(response.status != 500, body);
  if (absl::string_view(response.content_type).find("text/") == 0) return;
  const auto rest = server::ScanJson(
      body.substr(0, response.json_length.value_or(body.size())), nullptr,
      [](const server::JsonToken&) { return absl::OkStatus(); });
  Require(rest.ok() && rest->empty(), body);
}

}  // namespace

void FuzzHttp(absl::string_view bytes) {
  server::RequestReader reader(kMaxRequestBytes, &TheBackend().budget());
  const size_t piece =
      bytes.size() % 2 == 0 ? bytes.size() : 1 + bytes.size() % 23;
  std::string unparsed;
  for (size_t at = 0; !reader.is_complete() && !reader.refusal(); at += piece) {
    if (at >= bytes.size()) {
      reader.CutShort();
    } else {
      unparsed += std::string{bytes.substr(at, piece)};
      unparsed.erase(0, reader.Take(unparsed));
    }
  }
  if (const auto& refusal = reader.refusal()) return Check(*refusal);
  Check(Await<server::HttpResponse>([&](server::Reply reply) {
    Route(TheBackend(), std::move(reader.request()), std::move(reply));
  }));
}

void FuzzGrpc(absl::string_view message) {
  for (const char* method : {"ModelInfer", "ModelStreamInfer", "ModelConfig",
                             "ModelStatistics", "RepositoryIndex"}) {
    const grpc::Slice slice(message.data(), message.size());
    grpc::ByteBuffer request(&slice, 1);
    const auto response =
        Await<absl::StatusOr<grpc::ByteBuffer>>([&](server::Answer answer) {
          Invoke(TheBackend(),
                 absl::StrCat("/inference.GRPCInferenceService/", method),
                 request, absl::InfiniteFuture(), std::move(answer));
        });
    Require(!absl::IsInternal(response.status()), response.status().message());
  }
}

}  // namespace sluice::stress
