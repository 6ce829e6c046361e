#include "scheduler/run/buffer_pool.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <utility>

#include "graph/base/status.h"
#include "scheduler/run/large_blocks.h"
#include "scheduler/run/spin_lock.h"
#include "scheduler/size_class.h"

namespace sluice {
namespace {

constexpr std::align_val_t kAlignment{kTensorAlignment};
// A block starts with the shared_ptr's own bookkeeping, and the elements
// follow.
constexpr size_t kHeaderBytes = kTensorAlignment;
// A growing tensor leaves a block behind in every class, so idle blocks may add
// up to this much more than the peak.
constexpr size_t kIdleSlackBytes = 16 << 20;

// From here on, blocks are cut to measure.
constexpr size_t kLeastLargeBytes = 256 << 10;

size_t ClassIndex(size_t class_size) {
  const int octave = std::bit_width(class_size) - 1;
  return 4 * octave + (class_size >> (octave - 2) & 3);
}

}  // namespace

// Deletes itself once the pool and all its tensors are gone.
class BufferPool::Store {
 public:
  Store(size_t& peak, MemoryBudget* budget) : peak_(peak), lease_(budget) {}

  absl::Status Charge(size_t bytes) {
    const std::lock_guard lock(mutex_);
    return ChargeLocked(bytes);
  }

  void Refund(size_t bytes) {
    const std::lock_guard lock(mutex_);
    used_ -= bytes;
  }

  absl::StatusOr<void*> Take(size_t size) {
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(ChargeLocked(size));
    if (void* block =
            size >= kLeastLargeBytes ? TakeLarge(size) : TakeSmall(size)) {
      return block;
    }
    used_ -= size;
    return absl::ResourceExhaustedError(
        absl::StrCat("no memory for ", size, " bytes"));
  }

  void Return(void* block, size_t size) {
    std::unique_lock lock(mutex_);
    if (size >= kLeastLargeBytes) {
      large_.Return(block, size);
    } else {
      IdleBlock*& first = idle_[ClassIndex(size)];
      first = new (block) IdleBlock{first};
      idle_bytes_ += size;
    }
    used_ -= size;
    DeleteIfOrphaned(lock);
  }

  void Orphan() {
    std::unique_lock lock(mutex_);
    orphaned_ = true;
    lease_.ShrinkTo(0);
    DeleteIfOrphaned(lock);
  }

  void Trim() {
    const std::lock_guard lock(mutex_);
    FreeIdle();
    large_.FreeIdle();
    lease_.ShrinkTo(used_);
  }

  size_t limit = 0;

 private:
  struct IdleBlock {
    IdleBlock* next;
  };

  absl::Status ChargeLocked(size_t bytes) {
    if (limit != 0 && used_ + bytes > limit) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "the run needs more than its memory limit of ", limit, " bytes"));
    }
    RETURN_IF_ERROR(lease_.GrowTo(used_ + bytes));
    used_ += bytes;
    peak_ = std::max(peak_, used_);
    return absl::OkStatus();
  }

  void* TakeSmall(size_t size) {
    if (IdleBlock*& first = idle_[ClassIndex(size)]; first != nullptr) {
      idle_bytes_ -= size;
      return std::exchange(first, first->next);
    }
    if (idle_bytes_ > peak_ + kIdleSlackBytes) FreeIdle();
    return ::operator new(size, kAlignment, std::nothrow);
  }

  void* TakeLarge(size_t size) {
    try {
      return large_.Take(size);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }

  void FreeIdle() {
    for (IdleBlock*& first : idle_) {
      while (first)
        ::operator delete(std::exchange(first, first->next), kAlignment);
    }
    idle_bytes_ = 0;
  }

  void DeleteIfOrphaned(std::unique_lock<SpinLock>& lock) {
    if (!orphaned_) return;
    FreeIdle();
    large_.FreeIdle();
    if (used_ > 0) return;
    lock.unlock();
    delete this;
  }

  SpinLock mutex_;
  std::array<IdleBlock*, 4 * 64> idle_{};
  size_t idle_bytes_ = 0;
  LargeBlocks large_;
  size_t used_ = 0;
  size_t& peak_;  // the pool's, which takes no more once it is gone
  MemoryLease lease_;
  bool orphaned_ = false;
};

namespace {

// Gives std::allocate_shared the header of a block that is already taken.
template <typename T>
struct InBlock {
  using value_type = T;

  InBlock(BufferPool::Store* store, void* block, size_t size)
      : store(store), block(block), size(size) {}
  template <typename U>
  explicit InBlock(const InBlock<U>& other)
      : InBlock(other.store, other.block, other.size) {}

  T* allocate(size_t) {
    static_assert(sizeof(T) <= kHeaderBytes);
    return static_cast<T*>(block);
  }
  void deallocate(T*, size_t) { store->Return(block, size); }

  BufferPool::Store* store;
  void* block;
  size_t size;
};

// Begins and ends the lives of a block's elements.
template <typename T>
class Elements {
 public:
  Elements(void* data, int64_t count)
      : data_(static_cast<T*>(data)), count_(count) {
    std::uninitialized_default_construct_n(data_, count_);
  }
  ~Elements() { std::destroy_n(data_, count_); }

 private:
  T* data_;
  int64_t count_;
};

template <typename T>
void Adopt(const InBlock<char>& block, Tensor& tensor) {
  void* data = static_cast<char*>(block.block) + kHeaderBytes;
  TensorAccess::Bind(
      tensor, data,
      std::allocate_shared<Elements<T>>(block, data, tensor.size()));
}

}  // namespace

BufferPool::BufferPool(MemoryBudget* budget)
    : store_(new Store(peak_, budget)) {}
BufferPool::~BufferPool() { store_->Orphan(); }

void BufferPool::set_limit(size_t bytes) { store_->limit = bytes; }
absl::Status BufferPool::Reserve(size_t bytes) { return store_->Charge(bytes); }
void BufferPool::Unreserve(size_t bytes) { store_->Refund(bytes); }
void BufferPool::FreeIdle() { store_->Trim(); }

absl::Status BufferPool::Allocate(DType dtype, const Shape& shape,
                                  Tensor& tensor) {
  ASSIGN_OR_RETURN(const size_t bytes, CheckedBytes(dtype, shape));
  const size_t size = bytes < kLeastLargeBytes
                          ? ClassSize(kHeaderBytes + bytes)
                          : AlignedSize(kHeaderBytes + bytes);
  TensorAccess::SetType(tensor, dtype, shape);
  ASSIGN_OR_RETURN(void* start, store_->Take(size));
  const InBlock<char> block(store_, start, size);
  if (dtype == DType::kString) {
    Adopt<std::string>(block, tensor);
  } else if (dtype == DType::kObject) {
    Adopt<ObjectPtr>(block, tensor);
  } else {
    Adopt<char>(block, tensor);
  }
  return absl::OkStatus();
}

}  // namespace sluice
