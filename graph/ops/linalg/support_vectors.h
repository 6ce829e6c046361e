// The steps of a support vector machine. Where it has several classes, it has a
// score for each *pair*, in the order (0,1), (0,2), ... (1,2), ...

#ifndef GRAPH_OPS_LINALG_SUPPORT_VECTORS_H_
#define GRAPH_OPS_LINALG_SUPPORT_VECTORS_H_

#include <cstdint>
#include <vector>

#include "graph/op.h"

namespace sluice::ops {

absl::Status ExpectPairedClasses(int64_t classes);

constexpr int64_t CountPairs(int64_t classes) {
  return classes * (classes - 1) / 2;
}

// (float x[rows,features], y[features,points]) -> [rows,points]: the squared
// distance from each row of x to each column of y. It subtracts first, so near
// points that are far from the origin lose nothing.
extern const Op kSquaredDistances;

// (float32 likeness[rows,vectors], coefficients[classes-1,vectors],
// bias[pairs])
// -> (scores[rows,pairs], the int64 class of each row that wins most pairs).
// The coefficients of a vector are its weights against each other class. A
// score above 0 is a win for the first of its pair, as is a tie in wins.
struct PairScoresAttrs {
  // Class i has the vectors [starts[i], starts[i + 1]).
  std::vector<int64_t> starts;
};
extern const OpWith<PairScoresAttrs> kPairScores;

// (float32 [rows,pairs]: how likely the first of each pair is) ->
// [rows,classes]: the probabilities that agree best with those.
struct CouplePairsAttrs {
  int64_t classes = 0;
};
extern const OpWith<CouplePairsAttrs> kCouplePairs;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_LINALG_SUPPORT_VECTORS_H_
