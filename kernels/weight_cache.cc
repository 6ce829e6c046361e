#include "kernels/weight_cache.h"

#include <algorithm>
#include <utility>

#include "graph/tensor/pageable.h"

namespace sluice {
namespace {

constexpr size_t kLargestKnownByContents = 16 << 10;

}  // namespace

bool WeightCache::Entry::Expired() const {
  if (owners.empty()) return Unused();
  return std::ranges::any_of(owners, &std::weak_ptr<const void>::expired);
}

absl::StatusOr<Tensor> WeightCache::FindOrPack(
    absl::Span<const Tensor* const> sources, absl::string_view layout,
    PrepareContext::Pack pack) {
  std::string key(layout);
  Entry fresh;
  for (const Tensor* source : sources) {
    key += '|';
    if (source == nullptr) continue;
    key += source->TypeString();
    if (IsPlain(source->dtype()) &&
        source->bytes() <= kLargestKnownByContents) {
      key.append(source->data<char>(), source->bytes());
    } else if (const auto& owner = TensorAccess::Owner(*source)) {
      absl::StrAppend(&key, reinterpret_cast<uintptr_t>(source->data()));
      fresh.owners.push_back(owner);
    } else {
      return pack();  // Nothing would tell when the address is reused.
    }
  }

  // Packing under the lock keeps two planners from making two copies.
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found != entries_.end() &&
      (fresh.owners.empty() || !found->second.Expired())) {
    return found->second.packed;
  }
  ASSIGN_OR_RETURN(fresh.packed, pack());
  for (const Tensor* source : sources) {
    if (source != nullptr && pages_out_) PageOut(*source);
  }
  if (entries_.size() > 2 * size_after_sweep_) {
    std::erase_if(entries_, [](auto& entry) { return entry.second.Expired(); });
    size_after_sweep_ = entries_.size();
  }
  return (entries_[key] = std::move(fresh)).packed;
}

void WeightCache::Trim() {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [](auto& entry) { return entry.second.Unused(); });
}

}  // namespace sluice
