#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/escaping.h"
#include "graph/status.h"
#include "runtime/serving/layout.h"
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

}  // namespace

class [[gnu::visibility("hidden")]] Repository::Impl {
 public:
  Impl(const Engine& engine, const std::string& folder,
       RepositoryOptions options)
      : engine_(engine), folder_(folder), options_(std::move(options)) {}

  ~Impl() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    lock.unlock();
    stop_.notify_one();
    if (poller_.joinable()) poller_.join();
  }

  absl::Status StartPolling() {
    if (options_.poll_interval == absl::InfiniteDuration()) {
      return absl::OkStatus();
    }
    try {
      poller_ = std::thread(&Impl::Poll, this);
    } catch (const std::system_error& error) {
      return absl::ErrnoToStatus(error.code().value(), "cannot start a thread");
    }
    return absl::OkStatus();
  }

  absl::Status Scan(Patience patience) {
    const std::lock_guard lock(scan_mutex_);
    ASSIGN_OR_RETURN(const std::vector<std::string> names,
                     serving::ListFolders(folder_));
    for (const std::string& name : names) {
      if (!tracked_.contains(name)) {
        tracked_.emplace(name, Tracked{Service(ServiceOptionsFor(name))});
      }
    }
    for (auto at = tracked_.begin(); at != tracked_.end();) {
      auto& [name, model] = *at;
      const bool missing = !std::ranges::binary_search(names, name);
      const bool was_missing = std::exchange(model.was_missing, missing);
      if (missing && (was_missing || patience == Patience::kNone)) {
        Hide(name);
        at = tracked_.erase(at);
        continue;
      }
      Update(name, model, patience);
      Show(name, model);
      ++at;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Service> Find(const std::string& name) const {
    const std::lock_guard lock(mutex_);
    if (const auto found = entries_.find(name); found != entries_.end()) {
      return found->second.service;
    }
    return absl::NotFoundError(absl::StrCat(
        "there is no model '", absl::Utf8SafeCHexEscape(name), "'"));
  }

  std::vector<RepositoryEntry> entries() const {
    std::vector<RepositoryEntry> entries;
    const std::lock_guard lock(mutex_);
    for (const auto& [name, entry] : entries_) entries.push_back(entry);
    return entries;
  }

 private:
  void Poll() {
    const auto interval = absl::ToChronoNanoseconds(std::clamp(
        options_.poll_interval, absl::Milliseconds(1), absl::Hours(24)));
    std::unique_lock lock(mutex_);
    while (!stop_.wait_for(lock, interval, [&] { return stopping_; })) {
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
    return service.Publish(model, version);
  }

  void Show(const std::string& name, const Tracked& model) {
    RepositoryEntry entry{name, model.service};
    for (const auto& [version, attempt] : model.attempts) {
      if (!attempt.result.ok()) entry.failures[version] = attempt.result;
    }
    const std::lock_guard lock(mutex_);
    entries_.insert_or_assign(name, std::move(entry));
  }

  void Hide(const std::string& name) {
    const std::lock_guard lock(mutex_);
    entries_.erase(name);
  }

  const Engine engine_;
  const std::string folder_;
  const RepositoryOptions options_;

  // Held while models load, so requests never take it.
  std::mutex scan_mutex_;
  std::map<std::string, Tracked> tracked_;

  mutable std::mutex mutex_;
  std::map<std::string, RepositoryEntry> entries_;
  bool stopping_ = false;
  std::condition_variable stop_;
  std::thread poller_;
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
