#ifndef KERNELS_WEIGHT_CACHE_H_
#define KERNELS_WEIGHT_CACHE_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "kernels/kernel.h"

namespace sluice {

// A model's packed weights, shared by all its plans. Thread-safe; callers hold
// a ForkShield.
//
// Large sources are known by their address, and an entry lasts as long as they
// do. Small ones, such as folded batch norm scales, are made anew for each
// Callable and so are known by their contents.
class WeightCache {
 public:
  // From now on a source goes to a temporary file once it is packed; see
  // graph/tensor/pageable.h. Call it before the cache is shared.
  void EnablePageOut() { pages_out_ = true; }

  absl::StatusOr<Tensor> FindOrPack(absl::Span<const Tensor* const> sources,
                                    absl::string_view layout,
                                    PrepareContext::Pack pack);

  // Forgets what no kernel holds now.
  void Trim();

 private:
  struct Entry {
    bool Expired() const;
    bool Unused() const { return TensorAccess::Owner(packed).use_count() <= 1; }

    std::vector<std::weak_ptr<const void>> owners;
    Tensor packed;
  };

  bool pages_out_ = false;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  size_t size_after_sweep_ = 0;
};

}  // namespace sluice

#endif  // KERNELS_WEIGHT_CACHE_H_
