#include "kernels/state/list_value.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <typeinfo>
#include <utility>

#include "graph/ops/state/list.h"

namespace sluice {
namespace {

// Room for writes beyond the length, so that short lists seldom move.
constexpr int64_t kSpareWrites = 32;
// Elements up to this size are copied into shared chunks, which is cheaper
// than allocating each.
constexpr size_t kSmallBytes = 2048;
constexpr size_t kChunkBytes = 32768;
constexpr size_t kChunkAlignment = 16;

absl::Status CheckLength(int64_t length) {
  if (length >= 0 && length <= kMaxListLength) return absl::OkStatus();
  return Invalid("a list cannot have ", length, " elements");
}

}  // namespace

class ListStore : public std::enable_shared_from_this<ListStore> {
 public:
  struct Write {
    Tensor value;
    // The number of the slot's write before this one, from 1; 0 for none.
    uint32_t previous;
    // The version that this write made, kept here to save an allocation.
    List version;
  };

  static absl::StatusOr<std::shared_ptr<ListStore>> Create(
      const KernelContext& c, const ListType& type, int64_t slots) {
    auto store = std::make_shared<ListStore>();
    store->type = type;
    store->capacity = slots + kSpareWrites;
    // From the run's pool, so that its memory limit covers lists.
    constexpr int64_t kBytesEach = sizeof(Write) + sizeof(uint32_t);
    ASSIGN_OR_RETURN(
        store->memory_,
        c.Temporary(DType::kUint64, {store->capacity * kBytesEach / 8 + 1}));
    store->log = store->memory_.mutable_data<Write>();
    store->heads_ = reinterpret_cast<uint32_t*>(store->log + store->capacity);
    std::fill_n(store->heads_, store->capacity, 0);
    return store;
  }

  ~ListStore() { std::destroy_n(log, written); }

  // The number of the latest write of a slot.
  std::atomic_ref<uint32_t> head(int64_t slot) const {
    return std::atomic_ref<uint32_t>(heads_[slot]);
  }

  // Makes `kept` a lasting copy of `value`.
  absl::Status Keep(const KernelContext& c, const Tensor& value, Tensor& kept) {
    const size_t bytes = value.bytes();
    if (TensorAccess::Owner(value) || !IsPlain(value.dtype()) || bytes == 0 ||
        bytes > kSmallBytes) {
      ASSIGN_OR_RETURN(kept, c.Retain(value));
      return absl::OkStatus();
    }
    const size_t step = (bytes + kChunkAlignment - 1) & -kChunkAlignment;
    if (chunk_left_ < step) {
      const size_t size = std::min(kChunkBytes, step * (capacity - written));
      ASSIGN_OR_RETURN(chunk_, c.Temporary(DType::kUint64,
                                           {static_cast<int64_t>(size / 8)}));
      chunk_next_ = chunk_.mutable_data<char>();
      chunk_left_ = size;
    }
    std::copy_n(value.data<char>(), bytes, chunk_next_);
    kept = value;
    TensorAccess::Bind(kept, chunk_next_, TensorAccess::Owner(chunk_));
    chunk_next_ += step;
    chunk_left_ -= step;
    return absl::OkStatus();
  }

  ListType type;
  // Of the log, and also of the slots.
  int64_t capacity = 0;
  Write* log = nullptr;
  // Whoever raises it from n to n + 1 makes write n + 1. Only that write gives
  // a version that can raise it again, so the members below need no lock.
  std::atomic<uint32_t> claimed = 0;

  uint32_t written = 0;
  size_t live_bytes = 0;
  size_t overwritten_bytes = 0;

 private:
  Tensor memory_;
  uint32_t* heads_ = nullptr;
  Tensor chunk_;
  char* chunk_next_ = nullptr;
  size_t chunk_left_ = 0;
};

absl::StatusOr<const List*> List::In(const Tensor& tensor) {
  // Several times faster than ObjectIn's dynamic_cast.
  const Object* object = tensor.dtype() == DType::kObject && tensor.size() == 1
                             ? tensor.data<ObjectPtr>()->get()
                             : nullptr;
  if (object == nullptr || typeid(*object) != typeid(List)) {
    return Invalid("expected a list");
  }
  return static_cast<const List*>(object);
}

const ListType& List::type() const { return store_->type; }

const Tensor* List::at(int64_t index) const {
  // Acquire: a later version's write may be met, and its link is read.
  uint32_t write = store_->head(index).load(std::memory_order_acquire);
  while (write > writes_) write = store_->log[write - 1].previous;
  return write == 0 ? nullptr : &store_->log[write - 1].value;
}

const Tensor* List::sample() const {
  return writes_ == 0 ? nullptr : &store_->log[writes_ - 1].value;
}

absl::StatusOr<ListEditor> ListEditor::Create(const KernelContext& context,
                                              const ListType& type,
                                              int64_t length) {
  RETURN_IF_ERROR(CheckLength(length));
  ASSIGN_OR_RETURN(auto store, ListStore::Create(context, type, length));
  ListEditor editor(context, List(store.get(), 0, length));
  editor.new_store_ = std::move(store);
  return editor;
}

bool ListEditor::ClaimNextWrite() {
  ListStore& store = *list_.store_;
  uint32_t seen = list_.writes_;
  if (seen == store.capacity ||
      !store.claimed.compare_exchange_strong(seen, seen + 1,
                                             std::memory_order_relaxed)) {
    return false;
  }
  // The capacity's share pays for the move, in amortised terms.
  return store.overwritten_bytes <=
         store.live_bytes + kChunkBytes +
             store.capacity * sizeof(ListStore::Write);
}

absl::Status ListEditor::MoveToNewStore(int64_t slots) {
  ASSIGN_OR_RETURN(auto store,
                   ListStore::Create(context_, list_.type(), 2 * slots));
  ListEditor moved(context_, List(store.get(), 0, list_.length_));
  for (int64_t i = 0; i < list_.length(); ++i) {
    if (const Tensor* value = list_.at(i))
      RETURN_IF_ERROR(moved.Put(i, *value));
  }
  list_ = moved.list_;
  new_store_ = std::move(store);
  return absl::OkStatus();
}

absl::Status ListEditor::Put(int64_t index, const Tensor& value) {
  const ListType& type = list_.type();
  if (type.binding ? !Admits(type.declared, value)
                   : type.declared.dtype != value.dtype()) {
    return Invalid("a list of ", type.declared.ToString(), " cannot hold ",
                   value.TypeString());
  }
  if (index >= kMaxListLength) return CheckLength(kMaxListLength + 1);
  if (index > list_.length()) RETURN_IF_ERROR(Resize(index));
  const int64_t length = std::max(list_.length(), index + 1);
  if (length > list_.store_->capacity || !ClaimNextWrite()) {
    RETURN_IF_ERROR(MoveToNewStore(length));
    ClaimNextWrite();
  }

  ListStore& store = *list_.store_;
  Tensor kept;
  RETURN_IF_ERROR(store.Keep(context_, value, kept));
  const uint32_t previous = store.head(index).load(std::memory_order_relaxed);
  store.live_bytes += kept.bytes();
  if (previous != 0) {
    const size_t replaced = store.log[previous - 1].value.bytes();
    store.live_bytes -= replaced;
    store.overwritten_bytes += replaced;
  }
  list_ = List(&store, store.written + 1, length);
  new (store.log + store.written++)
      ListStore::Write{std::move(kept), previous, list_};
  store.head(index).store(store.written, std::memory_order_release);
  return absl::OkStatus();
}

absl::Status ListEditor::Resize(int64_t length) {
  RETURN_IF_ERROR(CheckLength(length));
  // Slots past the end may still show elements that were cut off.
  bool usable = length <= list_.store_->capacity;
  for (int64_t i = list_.length(); usable && i < length; ++i) {
    usable = list_.at(i) == nullptr;
  }
  if (!usable) RETURN_IF_ERROR(MoveToNewStore(length));
  list_.length_ = length;
  return absl::OkStatus();
}

absl::Status ListEditor::Finish() {
  ListStore& store = *list_.store_;
  std::shared_ptr<ListStore> owner =
      new_store_ ? std::move(new_store_) : store.shared_from_this();
  ObjectPtr& result = *context_.output().mutable_data<ObjectPtr>();
  List* logged =
      list_.writes_ > 0 ? &store.log[list_.writes_ - 1].version : nullptr;
  if (logged != nullptr && logged->length_ == list_.length_) {
    result = ObjectPtr(std::move(owner), logged);
  } else {
    auto pair = std::make_shared<std::pair<std::shared_ptr<ListStore>, List>>(
        std::move(owner), list_);
    result = ObjectPtr(pair, &pair->second);
  }
  return absl::OkStatus();
}

}  // namespace sluice
