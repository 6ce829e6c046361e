#include "kernels/linalg/cache_pass.h"

#include <algorithm>
#include <cstdlib>
#include <span>

#include "kernels/simd/ceil_div.h"

namespace sluice {
namespace {

using simd::CeilDiv;

constexpr int64_t kHeadsTogether = 16;

// Which keys of the next piece a head prefetches, and which floats of each.
struct Share {
  int64_t begin;
  int64_t end;
  const float* floats;
  int64_t length;
};

// Heads whose floats are the same or interleaved take the keys in turn.
Share ShareOf(const CachePass& pass,
              std::span<const simd::RowProductArgs> heads, int64_t head) {
  const auto are_near = [&](int64_t i, int64_t j) {
    return std::abs(heads[i].b - heads[j].b) + pass.length <= pass.stride;
  };
  int64_t first = head;
  while (first > 0 && are_near(first - 1, head)) --first;
  int64_t last = head;
  while (last + 1 < std::ssize(heads) && are_near(last + 1, first)) ++last;
  const int64_t count = last + 1 - first;
  return {CachePass::kKeys * (head - first) / count,
          CachePass::kKeys * (head - first + 1) / count, heads[first].b,
          heads[last].b - heads[first].b + pass.length};
}

}  // namespace

void CachePass::Run(const KernelContext& context, Whole whole, Cut cut) const {
  const int64_t pieces = CeilDiv(keys, kKeys);
  const auto multiply = [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t first = begin / pieces * kHeadsTogether;
      const int64_t count = std::min(kHeadsTogether, heads - first);
      simd::RowProductArgs products[kHeadsTogether];
      Share shares[kHeadsTogether];
      for (int64_t i = 0; i < count; ++i) products[i] = whole(first + i);
      for (int64_t i = 0; i < count; ++i)
        shares[i] = ShareOf(*this, {products, products + count}, i);
      do {
        const int64_t key = begin % pieces * kKeys;
        for (int64_t i = 0; i < count; ++i) {
          simd::RowProductArgs piece = products[i];
          const int64_t next = key + kKeys + shares[i].begin;
          const int64_t stop = std::min(key + kKeys + shares[i].end, keys);
          if (next < stop) {
            piece.ahead = {shares[i].floats + next * stride, stride,
                           stop - next, shares[i].length};
          }
          piece.b += key * stride;
          cut(piece, key, std::min(kKeys, keys - key));
          simd::RowProduct(piece);
        }
      } while (++begin < end && begin % pieces > 0);
    }
  };
  const int64_t items = CeilDiv(heads, kHeadsTogether) * pieces;
  context.ParallelFor(items,
                      kNsPerFloat * static_cast<double>(heads * keys * length) /
                          static_cast<double>(items),
                      multiply);
}

}  // namespace sluice
