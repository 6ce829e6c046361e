#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/strings/escaping.h"
#include "graph/base/fork.h"
#include "graph/base/status.h"
#include "runtime/boundary.h"
#include "runtime/model.h"
#include "runtime/serving/layout.h"
#include "runtime/serving/revival.h"
#include "sluice/serving.h"

namespace sluice {
namespace {

using serving::Fingerprint;

// A copy in progress can look like a whole model, so a poll acts only on what
// the poll before it saw too. Who calls Refresh knows that the copy is over.
enum class Patience { kNone, kUntilSettled };

// What is known of one model's folder.
struct Tracked {
  struct Attempt {
    Fingerprint files = 0;
    absl::Status result;
  };

  Service service;
  std::optional<int64_t> served;
  // For the served version and those above it.
  std::map<int64_t, Attempt> attempts;
  std::map<int64_t, Fingerprint> last_seen;
  bool was_missing = false;
};

// What each process has for itself.
struct Scanner {
  // Held while models load, so requests never take it.
  std::mutex scan_mutex;
  std::mutex stop_mutex;
  bool stopping = false;
  std::condition_variable stop;
  std::thread poller;
};

// A GraphDef that ends between two nodes is valid, but has other outputs.
absl::Status CheckNotCutOff(const std::string& path, const Model& model,
                            const Service& service) {
  const std::optional<ModelVersion> served = service.current();
  if (!served || !Internals::ImplOf(model).source->MayBeCutOff()) {
    return absl::OkStatus();
  }
  const std::vector<TensorSpec>& outputs = model.signatures()[0].outputs;
  for (const TensorSpec& output : served->model.signatures()[0].outputs) {
    if (std::ranges::count(outputs, output.name, &TensorSpec::name) > 0)
      continue;
    return absl::DataLossError(
        absl::StrCat(path,
                     " seems cut off: it lacks both the 'versions' field and "
                     "the served output '",
                     output.name, "'"));
  }
  return absl::OkStatus();
}

}  // namespace

class Repository::Impl {
 public:
  Impl(const Engine& engine, const std::string& folder,
       RepositoryOptions options)
      : engine_(engine), folder_(folder), options_(std::move(options)) {}

  ~Impl() {
    Scanner& own = scanner();
    std::unique_lock lock(own.stop_mutex);
    own.stopping = true;
    lock.unlock();
    own.stop.notify_one();
    if (own.poller.joinable()) own.poller.join();
  }

  absl::Status StartPolling() {
    if (options_.poll_interval == absl::InfiniteDuration()) {
      return absl::OkStatus();
    }
    try {
      scanner_->poller = std::thread(&Impl::Poll, this);
    } catch (const std::system_error& error) {
      return absl::ErrnoToStatus(error.code().value(), "cannot start a thread");
    }
    return absl::OkStatus();
  }

  absl::Status Scan(Patience patience) {
    const std::lock_guard scanning(scanner().scan_mutex);
    ASSIGN_OR_RETURN(const std::vector<std::string> names,
                     serving::ListFolders(folder_));
    std::map<std::string, Tracked> models = Snapshot();
    for (const std::string& name : names) {
      if (!models.contains(name)) {
        models.emplace(name, Tracked{Service(ServiceOptionsFor(name))});
      }
    }
    for (auto& [name, model] : models) {
      const bool missing = !std::ranges::binary_search(names, name);
      const bool was_missing = std::exchange(model.was_missing, missing);
      if (missing && (was_missing || patience == Patience::kNone)) {
        const std::lock_guard lock(mutex_);
        tracked_.erase(name);
        continue;
      }
      Update(name, model, patience);
      const std::lock_guard lock(mutex_);
      tracked_.insert_or_assign(name, model);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Service> Find(const std::string& name) const {
    serving::Revival::RunIfForked();
    const std::lock_guard lock(mutex_);
    if (const auto found = tracked_.find(name); found != tracked_.end()) {
      return found->second.service;
    }
    return absl::NotFoundError(absl::StrCat(
        "there is no model '", absl::Utf8SafeCHexEscape(name), "'"));
  }

  std::vector<RepositoryEntry> entries() const {
    std::vector<RepositoryEntry> entries;
    for (const auto& [name, model] : Snapshot()) {
      entries.push_back({name, model.service});
      for (const auto& [version, attempt] : model.attempts) {
        if (!attempt.result.ok())
          entries.back().failures[version] = attempt.result;
      }
    }
    return entries;
  }

 private:
  Scanner& scanner() const {
    serving::Revival::RunIfForked();
    return *scanner_;
  }

  std::map<std::string, Tracked> Snapshot() const {
    serving::Revival::RunIfForked();
    const std::lock_guard lock(mutex_);
    return tracked_;
  }

  void Revive() {
    std::ignore = scanner_.release();  // It may be locked, or waited on.
    scanner_ = std::make_unique<Scanner>();
    // Without a poller, what is loaded keeps serving.
    StartPolling().IgnoreError();
  }

  void Poll() {
    const auto interval = absl::ToChronoNanoseconds(std::clamp(
        options_.poll_interval, absl::Milliseconds(1), absl::Hours(24)));
    Scanner& own = scanner();
    std::unique_lock lock(own.stop_mutex);
    while (!own.stop.wait_for(lock, interval, [&] { return own.stopping; })) {
      lock.unlock();
      // While the folder cannot be listed, what is loaded keeps serving.
      Scan(Patience::kUntilSettled).IgnoreError();
      lock.lock();
    }
  }

  ServiceOptions ServiceOptionsFor(const std::string& name) const {
    const auto own = options_.services.find(name);
    ServiceOptions options =
        own == options_.services.end() ? options_.service : own->second;
    if (options.workers <= 0) options.workers = engine_.threads();
    return options;
  }

  // Goes down the versions until one is served. It never passes the served one
  // while that one's folder exists, whatever has become of its files.
  void Update(const std::string& name, Tracked& model, Patience patience) {
    std::map<int64_t, Tracked::Attempt> attempts;
    std::map<int64_t, Fingerprint> seen;
    for (const auto& [version, path] :
         serving::ListVersions(absl::StrCat(folder_, "/", name))) {
      const Fingerprint files = seen[version] = serving::FingerprintOf(path);
      attempts.insert(model.attempts.extract(version));
      const bool tried =
          attempts.contains(version) && attempts[version].files == files &&
          (!attempts[version].result.ok() || version == model.served);
      const bool settled =
          patience == Patience::kNone || (model.last_seen.contains(version) &&
                                          model.last_seen[version] == files);
      if (!tried && settled) {
        const absl::Status result = Load(version, path, files, model.service);
        attempts[version] = {files, result};
        if (result.ok()) model.served = version;
        if (options_.on_load) options_.on_load(name, version, result);
      }
      if (version == model.served) break;
    }
    model.attempts = std::move(attempts);
    model.last_seen = std::move(seen);
  }

  absl::Status Load(int64_t version, const std::string& folder,
                    Fingerprint files, const Service& service) const {
    ASSIGN_OR_RETURN(const std::string path, serving::ModelPath(folder));
    ASSIGN_OR_RETURN(const Model model, engine_.Load(path, options_.load));
    if (serving::FingerprintOf(folder) != files) {
      return absl::AbortedError(folder + " changed while it was read");
    }
    RETURN_IF_ERROR(CheckNotCutOff(path, model, service));
    return service.Publish(model, version);
  }

  const Engine engine_;
  const std::string folder_;
  const RepositoryOptions options_;

  // A scan works on copies, so that a fork at any moment finds this in order.
  mutable ForkSafeMutex mutex_;
  std::map<std::string, Tracked> tracked_;

  std::unique_ptr<Scanner> scanner_ = std::make_unique<Scanner>();
  serving::Revival revival_{[this] { Revive(); }};
};

Repository::Repository(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

absl::StatusOr<Repository> Repository::Open(const Engine& engine,
                                            const std::string& folder,
                                            RepositoryOptions options) {
  auto impl = std::make_shared<Impl>(engine, folder, std::move(options));
  RETURN_IF_ERROR(impl->Scan(Patience::kNone));
  RETURN_IF_ERROR(impl->StartPolling());
  return Repository(std::move(impl));
}

absl::Status Repository::Refresh() const {
  return impl_->Scan(Patience::kNone);
}

absl::StatusOr<Service> Repository::Find(const std::string& name) const {
  return impl_->Find(name);
}

std::vector<RepositoryEntry> Repository::entries() const {
  return impl_->entries();
}

}  // namespace sluice
