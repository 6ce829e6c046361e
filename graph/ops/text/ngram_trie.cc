#include "graph/ops/text/ngram_trie.h"

#include <algorithm>

#include "graph/tensor/tensor_util.h"

namespace sluice {

NGramTrie::NGramTrie(const Tensor& pool) : pool_(pool) {
  for (const std::string& word : pool_.values<std::string>()) {
    words_.try_emplace(word, words_.size());
  }
}

void NGramTrie::Add(int64_t start, int64_t length, int64_t column) {
  int64_t node = kRoot;
  for (int64_t i = start; i < start + length; ++i) {
    node = children_.try_emplace({node, Id(pool_, i)}, column_of_.size())
               .first->second;
    if (node == std::ssize(column_of_)) column_of_.push_back(kNone);
  }
  column_of_[node] = column;
  columns_ = std::max(columns_, column + 1);
}

int64_t NGramTrie::Id(const Tensor& items, int64_t i) const {
  if (items.dtype() != DType::kString) return IntAt(items, i);
  const auto found = words_.find(items.data<std::string>()[i]);
  return found == words_.end() ? kNone : found->second;
}

int64_t NGramTrie::Child(int64_t node, int64_t id) const {
  const auto found = children_.find(std::pair(node, id));
  return found == children_.end() ? kNone : found->second;
}

}  // namespace sluice
