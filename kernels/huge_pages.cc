#include "kernels/huge_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "graph/base/fork.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
// Most weights are smaller than a huge page, so they share slabs. Only the
// part of a slab that is in use takes memory.
constexpr size_t kSlabBytes = 32 * kHugePage;
// A model with nothing larger is not worth a huge page.
constexpr size_t kSmallestBytes = size_t{48} << 10;

size_t RoundUp(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

class Slab {
 public:
  explicit Slab(size_t bytes)
      : size_(bytes + kHugePage),
        start_(mmap(nullptr, size_, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (start_ == MAP_FAILED) return;
    madvise(start_, size_, MADV_HUGEPAGE);  // Without them it only runs slower.
    free_ = start_;
    left_ = size_;
    std::align(kHugePage, bytes, free_, left_);
  }
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab() {
    if (start_ != MAP_FAILED) munmap(start_, size_);
  }

  // Null if there is no room.
  void* Take(size_t bytes) {
    if (bytes > left_) return nullptr;
    void* block = free_;
    free_ = static_cast<char*>(free_) + bytes;
    left_ -= bytes;
    return block;
  }

 private:
  size_t size_;
  void* start_;
  void* free_ = nullptr;
  size_t left_ = 0;
};

}  // namespace

absl::StatusOr<Tensor> AllocateInHugePages(DType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(size_t bytes, CheckedBytes(dtype, shape));
  if (bytes < kSmallestBytes) return AllocateTensor(dtype, shape);
  bytes = RoundUp(bytes, getpagesize());

  static ForkSafeMutex mutex;
  static auto* const newest = new std::weak_ptr<Slab>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<Slab> slab = newest->lock();
  void* block = slab ? slab->Take(bytes) : nullptr;
  if (block == nullptr) {
    *newest = slab = std::make_shared<Slab>(std::max(bytes, kSlabBytes));
    block = slab->Take(bytes);
  }
  if (block == nullptr) return AllocateTensor(dtype, shape);

  // The pages go back at once, as another model may keep the slab for long.
  // The deleter outlives weak references, so it lets go of the slab itself.
  auto release = [slab, bytes](void* pages) mutable {
    madvise(pages, bytes, MADV_DONTNEED);
    slab.reset();
  };
  Tensor tensor;
  TensorAccess::SetType(tensor, dtype, shape);
  TensorAccess::Bind(tensor, block, std::shared_ptr<void>(block, release));
  return tensor;
}

}  // namespace sluice
