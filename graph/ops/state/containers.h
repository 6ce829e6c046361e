// Optionals and maps, and lists as the plain tensors that a caller can hold.

#ifndef GRAPH_OPS_STATE_CONTAINERS_H_
#define GRAPH_OPS_STATE_CONTAINERS_H_

#include "graph/op.h"

namespace sluice::ops {

// ([x]) -> a list of x alone or, without an input, an object that is *absent*.
// An optional list is either that or the list itself.
struct OptionalAttrs {
  DType dtype = DType::kUnknown;  // of the elements
  bool of_list = false;
};
extern const OpWith<OptionalAttrs> kOptional;

// (object) -> a bool scalar: false if it is absent.
extern const Op kIsPresent;

// (list) -> (values[n], int64 shapes[length,rank]): the elements flattened and
// joined, and the shape of each. One of a lower rank has -1s after its last
// dimension.
extern const Op kListFlatten;
// (values, shapes) -> the list.
extern const Op kListUnflatten;

// (integer or string keys[n], values[n]) -> both, in the order of the keys. It
// fails if two keys are equal.
extern const Op kSortEntries;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_STATE_CONTAINERS_H_
