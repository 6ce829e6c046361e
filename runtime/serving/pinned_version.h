#ifndef RUNTIME_SERVING_PINNED_VERSION_H_
#define RUNTIME_SERVING_PINNED_VERSION_H_

#include <memory>

#include "runtime/callable.h"
#include "sluice/serving.h"

namespace sluice::serving {

// One version of a service's model, which still runs calls through that
// service's queue after it has been replaced. A stream stays with one.
struct PinnedVersion {
  // The current one.
  static absl::StatusOr<PinnedVersion> Of(const Service& service);

  // As Service::RunAsync, but the outputs are left in `call`, which must last
  // until `done` is called.
  void RunAsync(Call& call, const RunOptions& options,
                Service::Callback done) const;

  Service service;
  std::shared_ptr<const ModelVersion> version;
};

}  // namespace sluice::serving

#endif  // RUNTIME_SERVING_PINNED_VERSION_H_
