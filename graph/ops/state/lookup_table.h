#ifndef GRAPH_OPS_STATE_LOOKUP_TABLE_H_
#define GRAPH_OPS_STATE_LOOKUP_TABLE_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {

// Maps integers or strings to tensors of one type. Thread-safe.
class LookupTable final : public Object {
 public:
  struct Options {
    DType key_dtype = DType::kUnknown;
    DType value_dtype = DType::kUnknown;
    Shape value_shape;
    // If not, the table is filled once, and cannot be read before.
    bool is_mutable = false;
    // Keys that Fill leaves out: a saved table marks its free places so.
    Tensor reserved_keys;
  };

  static absl::StatusOr<std::shared_ptr<LookupTable>> Create(Options options);
  ~LookupTable() override;

  const Options& options() const { return options_; }
  int64_t size() const;

  // `values` has room for a value for each key. `fallback` holds one value for
  // all missing keys, or one for each key.
  absl::Status Find(const Tensor& keys, const Tensor& fallback,
                    Tensor& values) const;
  // In no particular order.
  absl::StatusOr<std::pair<Tensor, Tensor>> KeysAndValues() const;

  // Replaces the contents. An immutable table keeps its first ones, and refuses
  // a key that comes with two different values.
  absl::Status Fill(const Tensor& keys, const Tensor& values);
  // For mutable tables only.
  absl::Status Insert(const Tensor& keys, const Tensor& values);
  absl::Status Remove(const Tensor& keys);

 private:
  struct State;

  explicit LookupTable(Options options);

  absl::Status CheckKeys(const Tensor& keys) const;
  absl::Status CheckValues(const Tensor& values, int64_t count) const;
  absl::Status CheckMutable() const;
  absl::Status Add(const Tensor& keys, const Tensor& values);

  const Options options_;
  const int64_t value_size_;
  const std::unique_ptr<State> state_;
};

}  // namespace sluice

#endif  // GRAPH_OPS_STATE_LOOKUP_TABLE_H_
