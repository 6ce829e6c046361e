// Lists of tensors: what loops collect their results in.
//
// A list is a value, held in a scalar kObject tensor. An op that changes a list
// returns a new one and leaves its input as it was, yet Set, and Insert and
// Erase at the end, take amortised constant time.
//
// Elements have one dtype, which is not kObject, and any shapes. An element may
// be unset. It then reads as zeros, in the shape that the list's declared one
// and the reader's pattern leave, or else in that of a set element.
//
// A *pattern* is an integer vector that shapes must match, where -1 stands for
// any size, or the scalar -1, which matches every shape. An *index* is one
// integer in a tensor of any rank; with attr `wrap`, a negative one counts from
// the end. Inputs in brackets may be left out. Readers take an optional attr
// `dtype`, which the elements must have.

#ifndef GRAPH_OPS_STATE_LIST_H_
#define GRAPH_OPS_STATE_LIST_H_

#include <cstdint>

#include "graph/op.h"

namespace sluice {

inline constexpr int64_t kMaxListLength = int64_t{1} << 28;

// Describes a list. `element` holds for each element that is set or has a fully
// declared shape, and is `never` if there can be none.
TensorInfo ListInfo(const TensorInfo& element, int64_t length = kUnknownDim);
// The two parts of such a description; unknown where `list` does not say.
TensorInfo ListElement(const TensorInfo& list);
int64_t ListLength(const TensorInfo& list);

// The shapes that a pattern matches.
absl::StatusOr<TensorInfo> ParsePattern(DType dtype, const Tensor& pattern);

namespace ops {

// (length, [pattern]) -> a list of that many unset elements; 0 for an empty
// one. The pattern is its declared shape, which every write must match. Attrs:
// dtype; growable, to let every Set and Scatter lengthen it.
extern const Op kListReserve;

// (x) -> the slices of x along attr `axis`, without that axis.
extern const Op kListUnstack;

// (x, sizes) -> the pieces of x along attr `axis`. `sizes` is a vector that
// adds up to the dimension, or a scalar: the size of all pieces but the last.
extern const Op kListSplit;

// (list) -> its length, a scalar of attr `dtype`: int64 (the default) or int32.
extern const Op kListLength;

// (list, index, [pattern]) -> that element. Attrs: wrap, dtype.
extern const Op kListGet;

// (list, index, x) -> the list with that element replaced. With attr `grow`, an
// index past the end lengthens it.
extern const Op kListSet;

// (list, x, [index]) -> the list with x inserted before that element; without
// an index, appended. Attr: wrap.
extern const Op kListInsert;

// (list, [index]) -> the list without that element, by default the last. Attr:
// wrap. A pop is a Get of -1 and an Erase.
extern const Op kListErase;

// (list, length) -> the list cut short, or lengthened with unset elements.
extern const Op kListResize;

// (list, indices, x) -> the list with element indices[i] replaced by x[i].
// Attr: grow.
extern const Op kListScatter;

// (list, indices, [pattern]) -> those elements, stacked on a new first axis.
// Attr: dtype.
extern const Op kListGather;

// (list, [pattern]) -> all elements, stacked on the new attr `axis`. Attrs:
// dtype; length, which the list must have if given; if_empty, the shape to
// assume for the elements of an empty list, binding no other list.
extern const Op kListStack;

// (list, [pattern], [sizes]) -> (all elements joined along attr `axis`, the
// int64 size of each along it). For an empty list the pattern may leave that
// axis open. An unset element i has sizes[i] there, if there are so many. Attr:
// dtype.
extern const Op kListConcat;

}  // namespace ops
}  // namespace sluice

#endif  // GRAPH_OPS_STATE_LIST_H_
