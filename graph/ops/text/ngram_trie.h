// The n-grams that a model counts. They are indexed once, for all the lengths
// of text that it may be given.

#ifndef GRAPH_OPS_TEXT_NGRAM_TRIE_H_
#define GRAPH_OPS_TEXT_NGRAM_TRIE_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sluice/tensor.h"

namespace sluice {

class NGramTrie {
 public:
  static constexpr int64_t kRoot = 0;
  static constexpr int64_t kNone = -1;

  // `pool` holds the items of all n-grams: strings, or else integers.
  explicit NGramTrie(const Tensor& pool);

  // Has the `length` items of the pool from `start` on counted in `column`.
  void Add(int64_t start, int64_t length, int64_t column);

  bool of_strings() const { return pool_.dtype() == DType::kString; }
  // One more than the greatest.
  int64_t columns() const { return columns_; }

  // The number that stands for element i of `items`.
  int64_t Id(const Tensor& items, int64_t i) const;
  // These two give kNone if there is none.
  int64_t Child(int64_t node, int64_t id) const;
  int64_t Column(int64_t node) const { return column_of_[node]; }

 private:
  Tensor pool_;
  int64_t columns_ = 0;
  absl::flat_hash_map<absl::string_view, int64_t> words_;  // into the pool
  absl::flat_hash_map<std::pair<int64_t, int64_t>, int64_t> children_;
  std::vector<int64_t> column_of_ = {kNone};
};

}  // namespace sluice

#endif  // GRAPH_OPS_TEXT_NGRAM_TRIE_H_
