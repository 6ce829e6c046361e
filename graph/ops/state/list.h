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
// integer in a tensor of any rank; with `wrap`, a negative one counts from
// the end. Inputs in brackets may be left out. Unless a reader's `dtype` is
// kUnknown, the elements must have it.

#ifndef GRAPH_OPS_STATE_LIST_H_
#define GRAPH_OPS_STATE_LIST_H_

#include <cstdint>
#include <optional>

#include "graph/op.h"

namespace sluice {

inline constexpr int64_t kMaxListLength = int64_t{1} << 28;

// Describes a list. `element` holds for each element that is set or has a fully
// declared shape, and is `never` if there can be none.
TensorInfo ListInfo(const TensorInfo& element, const Dim& length = {});
// The two parts of such a description; unknown where `list` does not say.
TensorInfo ListElement(const TensorInfo& list);
Dim ListLength(const TensorInfo& list);

// The shapes that a constant pattern matches.
absl::StatusOr<TensorInfo> ParsePattern(DType dtype, const TensorInfo& pattern);

namespace ops {

// (length, [pattern]) -> a list of that many unset elements; 0 for an empty
// one. The pattern is its declared shape, which every write must match.
struct ListReserveAttrs {
  DType dtype = DType::kUnknown;
  bool growable = false;  // every Set and Scatter may lengthen it
};
extern const OpWith<ListReserveAttrs> kListReserve;

// (x) -> the slices of x along `axis`, without that axis.
struct ListUnstackAttrs {
  int64_t axis = 0;
};
extern const OpWith<ListUnstackAttrs> kListUnstack;

// (x, sizes) -> the pieces of x along `axis`. `sizes` is a vector that
// adds up to the dimension, or a scalar: the size of all pieces but the last.
struct ListSplitAttrs {
  int64_t axis = 0;
};
extern const OpWith<ListSplitAttrs> kListSplit;

// (list) -> its length, a scalar.
struct ListLengthAttrs {
  DType dtype = DType::kInt64;  // or int32
};
extern const OpWith<ListLengthAttrs> kListLength;

// (list, index, [pattern]) -> that element.
struct ListGetAttrs {
  DType dtype = DType::kUnknown;
  bool wrap = false;
};
extern const OpWith<ListGetAttrs> kListGet;

// (list, index, x) -> the list with that element replaced.
struct ListSetAttrs {
  bool grow = false;  // an index past the end lengthens it
};
extern const OpWith<ListSetAttrs> kListSet;

// (list, x, [index]) -> the list with x inserted before that element; without
// an index, appended.
struct ListInsertAttrs {
  bool wrap = false;
};
extern const OpWith<ListInsertAttrs> kListInsert;

// (list, [index]) -> the list without that element, by default the last. A
// pop is a Get of -1 and an Erase.
extern const OpWith<ListInsertAttrs> kListErase;

// (list, length) -> the list cut short, or lengthened with unset elements.
extern const Op kListResize;

// (list, indices, x) -> the list with element indices[i] replaced by x[i].
extern const OpWith<ListSetAttrs> kListScatter;

// (list, indices, [pattern]) -> those elements, stacked on a new first axis.
struct ListGatherAttrs {
  DType dtype = DType::kUnknown;
};
extern const OpWith<ListGatherAttrs> kListGather;

// (list, [pattern]) -> all elements, stacked on the new `axis`.
struct ListStackAttrs {
  DType dtype = DType::kUnknown;
  int64_t axis = 0;
  int64_t length = kUnknownDim;  // which the list must have
  // The shape to assume for the elements of an empty list, binding no other.
  std::optional<Shape> if_empty;
};
extern const OpWith<ListStackAttrs> kListStack;

// (list, [pattern], [sizes]) -> (all elements joined along `axis`, the
// int64 size of each along it). For an empty list the pattern may leave that
// axis open. An unset element i has sizes[i] there, if there are so many.
struct ListConcatAttrs {
  DType dtype = DType::kUnknown;
  int64_t axis = 0;
};
extern const OpWith<ListConcatAttrs> kListConcat;

}  // namespace ops
}  // namespace sluice

#endif  // GRAPH_OPS_STATE_LIST_H_
