// Serving: asynchronous runs, batching in lockstep, hot version swaps and
// metrics.
//
//   auto repository = sluice::Repository::Open(engine, "models");
//   absl::StatusOr<sluice::Service> ranker = repository->Find("ranker");
//   ranker->RunAsync({.inputs = {{"x", x}}}, [](auto response) { ... });
//
// Service and Repository are handles like Model: copies share one thing, and
// every method may be called from any number of threads at once.

#ifndef SLUICE_SERVING_H_
#define SLUICE_SERVING_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "sluice/sluice.h"

namespace sluice {

struct ServiceOptions {
  // Threads that take requests. 0 stands for the number of processors or, in a
  // Repository, the engine's threads.
  int workers = 0;
  // Requests that may wait. One more is refused with ResourceExhausted.
  int max_queue = 1024;
  // For each run; see RunOptions.
  size_t memory_limit = 0;

  // Requests that one worker may run in lockstep, sharing each pass over the
  // weights. Each gets the very results that it would get alone.
  int max_batch_size = 32;
  // How far into such a pass they still wait for a newcomer to catch up.
  absl::Duration max_batch_delay = absl::Milliseconds(2);
};

struct Request {
  // What they borrow must stay valid until the callback is called.
  std::vector<NamedTensor> inputs;
  // By default, those of the signature.
  std::vector<std::string> outputs;
  std::string signature;
  // If set, any other version answers NotFound.
  std::optional<int64_t> version;
  // Waiting counts towards it.
  absl::Time deadline = absl::InfiniteFuture();
  // Must stay valid until the callback is called.
  const Cancellation* cancellation = nullptr;
  // As in RunOptions, and valid for as long.
  Trace* trace = nullptr;
};

struct Response {
  // The one version that computed all outputs.
  int64_t version = 0;
  std::vector<NamedTensor> outputs;
};

struct Histogram {
  // counts[i] values were at most bounds[i] and above the bound before it. The
  // last count, which has no bound, holds the rest.
  std::vector<double> bounds;
  std::vector<int64_t> counts;
  double sum = 0;
};

// Over all versions. A request is counted before its callback is called.
struct Metrics {
  int64_t succeeded = 0;
  int64_t rejected = 0;  // by a full queue
  int64_t expired = 0;
  int64_t cancelled = 0;
  int64_t failed = 0;         // in any other way
  int64_t queued = 0;         // at this moment
  Histogram latency_seconds;  // of successful requests, waiting included
  Histogram queue_seconds;
  Histogram requests_per_run;  // that started or joined one together
};

struct ModelVersion {
  int64_t number = 0;
  Model model;
};

// One model, in its current version, behind a bounded queue. Destroying the
// last handle waits for the requests that were accepted.
class Service {
 public:
  using Callback = std::function<void(absl::StatusOr<Response>)>;

  // Answers Unavailable until a model is published.
  explicit Service(const ServiceOptions& options = {});

  // Compiles and warms `model` while the current version serves, then gives it
  // all later requests. Earlier ones finish on the old version, which is then
  // freed. After an error nothing has changed.
  absl::Status Publish(const Model& model, int64_t version = 1) const;
  std::optional<ModelVersion> current() const;

  // Calls `done` exactly once: on this thread if the request is refused, else
  // on one of the service's. It must not throw, or wait for another request.
  void RunAsync(Request request, Callback done) const;
  // The same, but waits.
  absl::StatusOr<Response> Run(Request request) const;

  // Its steps are requests. It stays with the version that is current now.
  absl::StatusOr<Stream> NewStream(const StreamOptions& options = {}) const;

  Metrics metrics() const;

 private:
  friend class Internals;
  class Impl;
  explicit Service(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

struct RepositoryOptions {
  // How often to look for changes. With InfiniteDuration only Refresh does.
  absl::Duration poll_interval = absl::Seconds(1);
  LoadOptions load;
  // For the models that `services` does not name.
  ServiceOptions service;
  std::map<std::string, ServiceOptions> services;
  // Hears of each attempt to load a version. It must not call Refresh or
  // destroy the repository.
  std::function<void(const std::string& name, int64_t version,
                     const absl::Status& result)>
      on_load;
};

struct RepositoryEntry {
  std::string name;
  Service service;
  // Why the versions that should have replaced the current one did not.
  std::map<int64_t, absl::Status> failures;
};

// Serves the highest version that loads of each model in a folder, laid out as
// NAME/VERSION/ with a SavedModel, model.onnx or model.pb inside.
class Repository {
 public:
  // Returns once what is there has been loaded, or has failed to.
  static absl::StatusOr<Repository> Open(const Engine& engine,
                                         const std::string& folder,
                                         RepositoryOptions options = {});

  // Looks for changes now. It fails only if the folder cannot be listed.
  absl::Status Refresh() const;

  // The service follows the model from version to version.
  absl::StatusOr<Service> Find(const std::string& name) const;
  // Sorted by name.
  std::vector<RepositoryEntry> entries() const;

 private:
  class Impl;
  explicit Repository(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

}  // namespace sluice

#ifndef SLUICE_INSIDE_LIBRARY
#include "sluice/over_c/serving.h"
#endif

#endif  // SLUICE_SERVING_H_
