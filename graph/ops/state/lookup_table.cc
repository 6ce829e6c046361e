#include "graph/ops/state/lookup_table.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/base/fork.h"
#include "graph/base/status.h"

namespace sluice {
namespace {

const char* RowOf(const Tensor& tensor, int64_t row, int64_t row_size) {
  return tensor.data<char>() + row * row_size * DTypeSize(tensor.dtype());
}

void CopyRow(const Tensor& from, int64_t from_row, Tensor& to, int64_t to_row,
             int64_t row_size) {
  CopyElements(to.dtype(), RowOf(from, from_row, row_size),
               const_cast<char*>(RowOf(to, to_row, row_size)), row_size);
}

// Keys of every dtype as bytes, so that one map serves them all.
absl::string_view KeyAt(const Tensor& keys, int64_t i) {
  if (keys.dtype() == DType::kString) return keys.data<std::string>()[i];
  return {RowOf(keys, i, 1), DTypeSize(keys.dtype())};
}

}  // namespace

struct LookupTable::State {
  void Clear() {
    rows.clear();
    free_rows.clear();
  }

  mutable std::shared_mutex mutex;
  bool filled = false;
  // Each key's row of `values`. With `free_rows`, they are the first ones.
  absl::flat_hash_map<std::string, int64_t> rows;
  std::vector<int64_t> free_rows;
  Tensor values;
};

absl::StatusOr<std::shared_ptr<LookupTable>> LookupTable::Create(
    Options options) {
  const DType key = options.key_dtype;
  const DType value = options.value_dtype;
  if ((!IsInteger(key) && key != DType::kString) ||
      (!IsPlain(value) && value != DType::kString)) {
    return Unsupported("a table from ", NameOf(key), " to ", NameOf(value));
  }
  RETURN_IF_ERROR(CheckedBytes(value, options.value_shape).status());
  return std::shared_ptr<LookupTable>(new LookupTable(std::move(options)));
}

LookupTable::LookupTable(Options options)
    : options_(std::move(options)),
      value_size_(NumElements(options_.value_shape)),
      state_(std::make_unique<State>()) {}

LookupTable::~LookupTable() = default;

int64_t LookupTable::size() const {
  const ForkShield shield;
  const std::shared_lock lock(state_->mutex);
  return std::ssize(state_->rows);
}

absl::Status LookupTable::CheckKeys(const Tensor& keys) const {
  if (keys.dtype() == options_.key_dtype) return absl::OkStatus();
  return Invalid("the table's keys are ", NameOf(options_.key_dtype), ", not ",
                 NameOf(keys.dtype()));
}

absl::Status LookupTable::CheckValues(const Tensor& values,
                                      int64_t count) const {
  if (values.dtype() == options_.value_dtype &&
      values.size() == NumElements({count, value_size_})) {
    return absl::OkStatus();
  }
  return Invalid(
      "expected ", count, " values of ", NameOf(options_.value_dtype),
      ShapeString(options_.value_shape), ", but got ", values.TypeString());
}

absl::Status LookupTable::CheckMutable() const {
  return options_.is_mutable ? absl::OkStatus()
                             : Invalid("the table cannot be changed");
}

absl::Status LookupTable::Find(const Tensor& keys, const Tensor& fallback,
                               Tensor& values) const {
  RETURN_IF_ERROR(CheckKeys(keys));
  RETURN_IF_ERROR(CheckValues(values, keys.size()));
  const bool one_fallback = fallback.size() == value_size_;
  RETURN_IF_ERROR(CheckValues(fallback, one_fallback ? 1 : keys.size()));
  const ForkShield shield;
  const std::shared_lock lock(state_->mutex);
  if (!state_->filled && !options_.is_mutable) {
    return absl::FailedPreconditionError("the table is not initialized");
  }
  for (int64_t i = 0; i < keys.size(); ++i) {
    const auto found = state_->rows.find(KeyAt(keys, i));
    if (found != state_->rows.end()) {
      CopyRow(state_->values, found->second, values, i, value_size_);
    } else {
      CopyRow(fallback, one_fallback ? 0 : i, values, i, value_size_);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::pair<Tensor, Tensor>> LookupTable::KeysAndValues() const {
  const ForkShield shield;
  const std::shared_lock lock(state_->mutex);
  Shape shape = {std::ssize(state_->rows)};
  ASSIGN_OR_RETURN(Tensor keys, AllocateTensor(options_.key_dtype, shape));
  shape.insert(shape.end(), options_.value_shape.begin(),
               options_.value_shape.end());
  ASSIGN_OR_RETURN(Tensor values, AllocateTensor(options_.value_dtype, shape));
  int64_t i = 0;
  for (const auto& [key, row] : state_->rows) {
    if (keys.dtype() == DType::kString) {
      keys.mutable_data<std::string>()[i] = key;
    } else {
      key.copy(keys.mutable_data<char>() + i * key.size(), key.size());
    }
    CopyRow(state_->values, row, values, i++, value_size_);
  }
  return std::pair(std::move(keys), std::move(values));
}

// The caller holds the lock.
absl::Status LookupTable::Add(const Tensor& keys, const Tensor& values) {
  State& state = *state_;
  const int64_t capacity = state.values.rank() > 0 ? state.values.dim(0) : 0;
  const int64_t needed = std::ssize(state.rows) + keys.size();
  if (needed > capacity) {
    ASSIGN_OR_RETURN(
        Tensor larger,
        Tensor::Zeros(options_.value_dtype,
                      {std::max(needed, 2 * capacity), value_size_}));
    CopyElements(larger.dtype(), state.values.data(), larger.mutable_data(),
                 state.values.size());
    state.values = std::move(larger);
  }
  const auto row_of = [&](const Tensor& tensor, int64_t row) {
    return Tensor::View(tensor.dtype(), RowOf(tensor, row, value_size_),
                        {value_size_});
  };
  for (int64_t i = 0; i < keys.size(); ++i) {
    const int64_t next = state.free_rows.empty() ? std::ssize(state.rows)
                                                 : state.free_rows.back();
    const auto [entry, added] = state.rows.try_emplace(KeyAt(keys, i), next);
    if (added && !state.free_rows.empty()) state.free_rows.pop_back();
    if (!added && !options_.is_mutable &&
        !Identical(row_of(values, i), row_of(state.values, entry->second))) {
      const std::string key = keys.dtype() == DType::kString
                                  ? entry->first
                                  : absl::StrCat(IntAt(keys, i));
      state.Clear();
      return Invalid("key '", key, "' has two different values");
    }
    CopyRow(values, i, state.values, entry->second, value_size_);
  }
  return absl::OkStatus();
}

absl::Status LookupTable::Fill(const Tensor& keys, const Tensor& values) {
  RETURN_IF_ERROR(CheckKeys(keys));
  RETURN_IF_ERROR(CheckValues(values, keys.size()));
  {
    const ForkShield shield;
    const std::scoped_lock lock(state_->mutex);
    if (state_->filled && !options_.is_mutable) return absl::OkStatus();
    state_->Clear();
    state_->rows.reserve(keys.size());
    RETURN_IF_ERROR(Add(keys, values));
    state_->filled = true;
  }
  const Tensor& reserved = options_.reserved_keys;
  return reserved.size() > 0 ? Remove(reserved) : absl::OkStatus();
}

absl::Status LookupTable::Insert(const Tensor& keys, const Tensor& values) {
  RETURN_IF_ERROR(CheckMutable());
  RETURN_IF_ERROR(CheckKeys(keys));
  RETURN_IF_ERROR(CheckValues(values, keys.size()));
  const ForkShield shield;
  const std::scoped_lock lock(state_->mutex);
  return Add(keys, values);
}

absl::Status LookupTable::Remove(const Tensor& keys) {
  RETURN_IF_ERROR(CheckMutable());
  RETURN_IF_ERROR(CheckKeys(keys));
  const ForkShield shield;
  const std::scoped_lock lock(state_->mutex);
  for (int64_t i = 0; i < keys.size(); ++i) {
    const auto found = state_->rows.find(KeyAt(keys, i));
    if (found == state_->rows.end()) continue;
    state_->free_rows.push_back(found->second);
    state_->rows.erase(found);
  }
  return absl::OkStatus();
}

}  // namespace sluice
