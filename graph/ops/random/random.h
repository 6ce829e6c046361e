// Random numbers. The conventions of graph/ops/array/array.h hold here too.

#ifndef GRAPH_OPS_RANDOM_RANDOM_H_
#define GRAPH_OPS_RANDOM_RANDOM_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "graph/op.h"

namespace sluice::ops {

// It lives in the graph, so that a kernel that is prepared again does not
// repeat its numbers.
struct RandomState {
  explicit RandomState(uint64_t seed) : seed(seed) {}

  const uint64_t seed;
  std::atomic<uint64_t> runs = 0;
};

// What the stateful ops draw from. Equal seeds give equal sequences of results,
// and 0 an arbitrary one.
std::shared_ptr<RandomState> RandomStream(uint64_t seed);

struct RandomAttrs {
  DType dtype = DType::kUnknown;
  bool truncated = false;  // normal numbers stay within two deviations
  std::shared_ptr<RandomState> stream;
};
// (shape, [low, high]) -> numbers in [low, high), by default [0, 1).
extern const OpWith<RandomAttrs> kRandomUniform;
// (shape) -> numbers of mean 0 and deviation 1.
extern const OpWith<RandomAttrs> kRandomNormal;

// (logits[batch,classes], count) -> [batch,count] classes.
struct CategoricalAttrs {
  DType dtype = DType::kInt64;
  std::shared_ptr<RandomState> stream;
};
extern const OpWith<CategoricalAttrs> kRandomCategorical;

// The same three without a stream. A last input, uint64[3], holds the key and
// the counter of a Philox-4x32-10 generator, and so decides the result.
extern const OpWith<RandomAttrs> kSeededUniform;
extern const OpWith<RandomAttrs> kSeededNormal;
extern const OpWith<CategoricalAttrs> kSeededCategorical;
// (seed[2]) -> such a key and counter.
extern const Op kScrambleSeed;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_RANDOM_RANDOM_H_
