#ifndef RUNTIME_SERVER_BUFFER_H_
#define RUNTIME_SERVER_BUFFER_H_

#include <cstddef>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "scheduler/run/memory_budget.h"

namespace sluice::server {

// Bytes on their way in or out, which count against a budget. It grows by
// realloc, so a large one is never in memory twice. When there is no room it
// stops growing and status() says so: a writer checks once, at its end.
class Buffer {
 public:
  explicit Buffer(MemoryBudget* budget = nullptr) : lease_(budget) {}
  Buffer(Buffer&& other) noexcept { Swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    Swap(other);
    return *this;
  }
  ~Buffer();

  // `bytes` more, for the caller to fill, or null.
  char* Extend(size_t bytes) {
    if (bytes >= room_ - size_ && !MakeRoom(bytes)) return nullptr;
    return data_ + std::exchange(size_, size_ + bytes);
  }
  void Push(char byte) {
    if (char* end = Extend(1)) *end = byte;
  }
  // Takes what absl::StrCat does.
  template <typename... Pieces>
  void Append(const Pieces&... pieces) {
    (AppendPiece(pieces), ...);
  }

  void DropFront(size_t bytes);
  // Keeps the memory.
  void Rewind() { size_ = 0; }
  void Free() { *this = Buffer(budget()); }

  absl::string_view view() const { return {data_, size_}; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const absl::Status& status() const { return status_; }
  MemoryBudget* budget() const { return lease_.budget(); }

 private:
  void AppendPiece(const absl::AlphaNum& piece);
  bool MakeRoom(size_t bytes);
  void Swap(Buffer& other) noexcept;

  char* data_ = nullptr;
  size_t size_ = 0;
  size_t room_ = 0;  // what is both allocated and leased
  size_t capacity_ = 0;
  MemoryLease lease_;
  absl::Status status_;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_BUFFER_H_
