#include "kernels/growing.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "graph/base/limits.h"
#include "graph/tensor/own_pages.h"

namespace sluice {
namespace {

// The deleter of a growing tensor's owner, by which it is recognised.
struct Room {
  void operator()(const void* /*elements*/) { block = {}; }

  // relaxed: a claim publishes nothing, and only its winner writes.
  bool Claim(const Tensor& x, size_t bytes) {
    size_t end = x.bytes();
    return x.data() == block.data() && bytes <= block.bytes() &&
           std::atomic_ref(used).compare_exchange_strong(
               end, bytes, std::memory_order_relaxed);
  }

  Tensor block;
  size_t used;
  bool outlives_run;
};

Room* RoomOf(const Tensor& tensor) {
  return std::get_deleter<Room>(TensorAccess::Owner(tensor));
}

}  // namespace

absl::StatusOr<char*> Extend(const KernelContext& context, const Shape& shape,
                             bool outlives_run) {
  const Tensor& x = context.input(0);
  Tensor& result = context.output();
  ASSIGN_OR_RETURN(const size_t bytes, CheckedBytes(x.dtype(), shape));
  TensorAccess::SetType(result, x.dtype(), shape);
  if (Room* room = RoomOf(x); room != nullptr && room->Claim(x, bytes)) {
    TensorAccess::Bind(result, x.data(), TensorAccess::Owner(x));
    return result.mutable_data<char>() + x.bytes();
  }
  // Pages of its own take no memory until they are written.
  constexpr size_t kLeastLastingBytes = 256 << 10;
  const Shape capacity = {static_cast<int64_t>(std::clamp<size_t>(
      2 * bytes, outlives_run ? kLeastLastingBytes : 1, kMaxTensorBytes))};
  ASSIGN_OR_RETURN(Tensor block,
                   outlives_run ? AllocateOwnPages(DType::kUint8, capacity)
                                : context.Temporary(DType::kUint8, capacity));
  char* start = block.mutable_data<char>();
  TensorAccess::Bind(result, start,
                     {start, Room{std::move(block), bytes, outlives_run}});
  return std::copy_n(x.data<char>(), x.bytes(), start);
}

bool OutlivesRun(const Tensor& tensor) {
  const Room* room = RoomOf(tensor);
  return room != nullptr && room->outlives_run;
}

}  // namespace sluice
