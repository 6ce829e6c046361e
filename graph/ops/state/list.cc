#include "graph/ops/state/list.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "graph/attrs_box.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {

// The description has two levels, a vector of `length` items and then the item,
// so that Join merges lengths even where it ignores a `never` element.
TensorInfo ListInfo(const TensorInfo& element, const Dim& length) {
  TensorInfo item = element.As(element.dtype);
  item.never = element.never;
  TensorInfo items = TensorInfo::Of(element.dtype, {length});
  items.element = std::make_shared<const TensorInfo>(std::move(item));
  TensorInfo list = TensorInfo::Of(DType::kObject, {});
  list.element = std::make_shared<const TensorInfo>(std::move(items));
  return list;
}

TensorInfo ListElement(const TensorInfo& list) {
  if (!list.element || !list.element->element) return {};
  TensorInfo element = *list.element->element;
  element.dtype = list.element->dtype;
  return element;
}

Dim ListLength(const TensorInfo& list) {
  return list.element && list.element->element ? list.element->extent(0)
                                               : Dim();
}

absl::StatusOr<TensorInfo> ParsePattern(DType dtype,
                                        const TensorInfo& pattern) {
  RETURN_IF_ERROR(ExpectInteger(pattern, "the element shape"));
  Dims dims = pattern.Integers().value_or(Dims());
  if (pattern.rank() == 0 && dims == Dims{Dim::Integer(-1)}) {
    return TensorInfo::Unranked(dtype);
  }
  if (pattern.rank() != 1 || pattern.size() > kMaxRank) {
    return Invalid("an element shape cannot be ", pattern.ToString());
  }
  for (Dim& dim : dims) {
    if (Exceeds(kUnknownDim, dim)) {
      return Invalid("an element size cannot be ", dim.ToString());
    }
    if (Exceeds(0, dim)) dim = Dim();
  }
  return TensorInfo::Of(dtype, std::move(dims));
}

namespace ops {
namespace {

absl::Status ExpectList(const TensorInfo& info) {
  RETURN_IF_ERROR(ExpectDType(info, DType::kObject, "the list"));
  return ExpectRank(info, 0, "the list");
}

absl::Status ExpectOneInteger(const TensorInfo& info, const char* what) {
  if (info.size() >= 0 && info.size() != 1) {
    return Invalid(what, " must be one integer, but is ", info.ToString());
  }
  return ExpectInteger(info, what);
}

absl::Status ExpectStorable(DType dtype) {
  if (dtype != DType::kObject) return absl::OkStatus();
  return Unsupported("a list cannot hold lists, variables or tables");
}

// The length that input i gives, if it is known.
absl::StatusOr<Dim> LengthInput(const ShapeContext& c, int i) {
  RETURN_IF_ERROR(ExpectOneInteger(c.input(i), "the length"));
  const Dim length = c.input(i).Integers().value_or(Dims(1)).front();
  if (Exceeds(0, length) || Exceeds(length, kMaxListLength)) {
    return Invalid("a list cannot have ", length.ToString(), " elements");
  }
  return length;
}

// `x` without one of its axes.
absl::StatusOr<TensorInfo> SliceOf(const TensorInfo& x, int64_t axis) {
  RETURN_IF_ERROR(ExpectStorable(x.dtype));
  TensorInfo slice = x.As(x.dtype);
  if (!x.ranked) return slice;
  ASSIGN_OR_RETURN(const int position, NormalizeAxis(axis, x.rank()));
  slice.dims.erase(slice.dims.begin() + position);
  return slice;
}

// `length` tensors like `element`, stacked.
absl::StatusOr<TensorInfo> StackOf(TensorInfo element, const Dim& length,
                                   int64_t axis) {
  if (!element.ranked) return element;
  ASSIGN_OR_RETURN(const int position, NormalizeAxis(axis, element.rank() + 1));
  element.dims.insert(element.dims.begin() + position, length);
  return element;
}

// What a reader gets from the list in input 0, with its pattern in input
// `pattern` if it has so many, and the dtype of its attrs.
absl::StatusOr<TensorInfo> ElementRead(const ShapeContext& c, int pattern,
                                       DType dtype) {
  RETURN_IF_ERROR(ExpectList(c.input(0)));
  const TensorInfo stored = ListElement(c.input(0));
  if (dtype == DType::kUnknown) dtype = stored.dtype;
  RETURN_IF_ERROR(ExpectStorable(dtype));
  TensorInfo element =
      stored.never ? TensorInfo::Unranked(dtype) : stored.As(dtype);
  if (pattern >= c.num_inputs()) return element;

  RETURN_IF_ERROR(ExpectInteger(c.input(pattern), "the element shape"));
  if (!c.input(pattern).is_constant()) {
    // It may yet decide the shape of an unset element.
    const TensorInfo& type = c.input(pattern);
    if (type.rank() == 0) return element;
    const bool ranked = type.rank() == 1 && type.dim(0) <= kMaxRank;
    return TensorInfo::Ranked(dtype, ranked ? type.dim(0) : -1);
  }
  ASSIGN_OR_RETURN(TensorInfo wanted, ParsePattern(dtype, c.input(pattern)));
  if (!wanted.ranked) return element;
  for (int i = 0; i < wanted.rank() && wanted.rank() == element.rank(); ++i) {
    if (!wanted.dims[i].is_known()) wanted.dims[i] = element.dims[i];
  }
  return wanted;
}

// Describes the list in input 0 once it also holds tensors like `x`.
absl::Status Write(ShapeContext& c, const TensorInfo& x, const Dim& length) {
  RETURN_IF_ERROR(ExpectList(c.input(0)));
  RETURN_IF_ERROR(ExpectStorable(x.dtype));
  const TensorInfo before = ListElement(c.input(0));
  TensorInfo after = Join(before, x.As(x.dtype));
  // A write of another dtype fails.
  after.dtype = before.dtype != DType::kUnknown ? before.dtype : x.dtype;
  c.output() = ListInfo(after, length);
  return absl::OkStatus();
}

Dim LengthAfterSet(const ShapeContext& c) {
  return c.attrs<ListSetAttrs>().grow ? Dim() : ListLength(c.input(0));
}

absl::Status ReserveRule(ShapeContext& c) {
  const auto& attrs = c.attrs<ListReserveAttrs>();
  const DType dtype = attrs.dtype;
  if (!IsPlain(dtype) && dtype != DType::kString) {
    return Unsupported("a list cannot hold ", NameOf(dtype));
  }
  ASSIGN_OR_RETURN(const Dim length, LengthInput(c, 0));
  TensorInfo element = TensorInfo::Unranked(dtype);
  element.never = true;
  if (c.num_inputs() > 1) {
    const TensorInfo& pattern = c.input(1);
    RETURN_IF_ERROR(ExpectInteger(pattern, "the element shape"));
    if (pattern.is_constant()) {
      ASSIGN_OR_RETURN(element, ParsePattern(dtype, pattern));
      element.never = !element.is_sized();
    } else if (pattern.rank() != 0) {
      const bool ranked = pattern.rank() == 1 && pattern.dim(0) <= kMaxRank;
      element = TensorInfo::Ranked(dtype, ranked ? pattern.dim(0) : -1);
    }
  }
  c.output() = ListInfo(element, attrs.growable ? Dim() : length);
  return absl::OkStatus();
}

absl::Status UnstackRule(ShapeContext& c) {
  const int64_t axis = c.attrs<ListUnstackAttrs>().axis;
  ASSIGN_OR_RETURN(const TensorInfo slice, SliceOf(c.input(0), axis));
  c.output() = ListInfo(slice, c.input(0).extent(axis));
  return absl::OkStatus();
}

absl::Status SplitRule(ShapeContext& c) {
  const TensorInfo& sizes = c.input(1);
  TensorInfo piece = c.input(0).As(c.input(0).dtype);
  RETURN_IF_ERROR(ExpectStorable(piece.dtype));
  RETURN_IF_ERROR(ExpectInteger(sizes, "the sizes"));
  if (sizes.rank() > 1) return Invalid("the sizes cannot be a matrix");
  Dim length = sizes.extent(0);
  if (piece.ranked) {
    ASSIGN_OR_RETURN(
        const int axis,
        NormalizeAxis(c.attrs<ListSplitAttrs>().axis, piece.rank()));
    const int64_t whole = std::exchange(piece.dims[axis], Dim()).number();
    const int64_t size =
        sizes.value && sizes.rank() == 0 ? IntAt(*sizes.value, 0) : 0;
    if (size > 0 && whole > 0 && whole % size == 0) {
      piece.dims[axis] = size;
      length = whole / size;
    }
  }
  c.output() = ListInfo(piece, length);
  return absl::OkStatus();
}

absl::Status LengthRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectList(c.input(0)));
  const DType dtype = c.attrs<ListLengthAttrs>().dtype;
  if (dtype != DType::kInt32 && dtype != DType::kInt64) {
    return Invalid("a length cannot be ", NameOf(dtype));
  }
  const Dim length = ListLength(c.input(0));
  c.output() = TensorInfo::OfIntegers(
      dtype, {}, {Exceeds(length, kMaxListLength) ? Dim() : length});
  return absl::OkStatus();
}

absl::Status GetRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectOneInteger(c.input(1), "the index"));
  ASSIGN_OR_RETURN(c.output(),
                   ElementRead(c, 2, c.attrs<ListGetAttrs>().dtype));
  return absl::OkStatus();
}

absl::Status SetRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectOneInteger(c.input(1), "the index"));
  return Write(c, c.input(2), LengthAfterSet(c));
}

absl::Status InsertRule(ShapeContext& c) {
  if (c.num_inputs() > 2) {
    RETURN_IF_ERROR(ExpectOneInteger(c.input(2), "the index"));
  }
  return Write(c, c.input(1), kUnknownDim);
}

absl::Status EraseRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectList(c.input(0)));
  if (c.num_inputs() > 1) {
    RETURN_IF_ERROR(ExpectOneInteger(c.input(1), "the index"));
  }
  c.output() = ListInfo(ListElement(c.input(0)));
  return absl::OkStatus();
}

absl::Status ResizeRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectList(c.input(0)));
  RETURN_IF_ERROR(LengthInput(c, 1).status());
  c.output() = ListInfo(ListElement(c.input(0)));
  return absl::OkStatus();
}

absl::Status ExpectIndices(const TensorInfo& indices) {
  RETURN_IF_ERROR(ExpectInteger(indices, "the indices"));
  return ExpectRank(indices, 1, "the indices");
}

absl::Status ScatterRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectIndices(c.input(1)));
  RETURN_IF_ERROR(MergeDims(c.input(1).dim(0), c.input(2).dim(0)).status());
  ASSIGN_OR_RETURN(const TensorInfo slice, SliceOf(c.input(2), 0));
  return Write(c, slice, LengthAfterSet(c));
}

absl::Status GatherRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectIndices(c.input(1)));
  ASSIGN_OR_RETURN(const TensorInfo element,
                   ElementRead(c, 2, c.attrs<ListGatherAttrs>().dtype));
  ASSIGN_OR_RETURN(c.output(), StackOf(element, c.input(1).extent(0), 0));
  return absl::OkStatus();
}

absl::Status StackRule(ShapeContext& c) {
  const auto& attrs = c.attrs<ListStackAttrs>();
  ASSIGN_OR_RETURN(TensorInfo element, ElementRead(c, 1, attrs.dtype));
  const Dim length = attrs.length >= 0 ? attrs.length : ListLength(c.input(0));
  const std::optional<bool> empty =
      attrs.if_empty ? IsEqual(length, 0, /*likely=*/false) : false;
  if (attrs.if_empty && empty.value_or(true)) {
    const Shape& dims = *attrs.if_empty;
    if (NumElements(dims) < 0) return Invalid("if_empty is not a shape");
    const TensorInfo assumed = TensorInfo::Of(element.dtype, dims);
    element = empty ? assumed : Join(element, assumed);
  }
  ASSIGN_OR_RETURN(c.output(), StackOf(element, length, attrs.axis));
  return absl::OkStatus();
}

absl::Status ConcatRule(ShapeContext& c) {
  const auto& attrs = c.attrs<ListConcatAttrs>();
  ASSIGN_OR_RETURN(TensorInfo joined, ElementRead(c, 1, attrs.dtype));
  const Dim length = ListLength(c.input(0));
  const bool sized = c.num_inputs() > 2 && c.input(2).size() != 0;
  if (sized) RETURN_IF_ERROR(ExpectInteger(c.input(2), "the sizes"));
  if (joined.ranked) {
    ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attrs.axis, joined.rank()));
    joined.dims[axis] = sized ? Dim() : joined.dims[axis] * length;
  }
  c.output(0) = joined;
  c.output(1) = TensorInfo::Of(DType::kInt64, {length});
  return absl::OkStatus();
}

constexpr Op ListOp(const char* name, int min_inputs, int max_inputs,
                    ShapeRule rule, uint32_t shape_inputs = 0) {
  return {.name = name,
          .min_inputs = min_inputs,
          .max_inputs = max_inputs,
          .rule = rule,
          .shape_inputs = shape_inputs};
}

}  // namespace

const OpWith<ListReserveAttrs> kListReserve = With<ListReserveAttrs>(
    ListOp("ListReserve", 1, 2, ReserveRule, InputMask(1)));
const OpWith<ListUnstackAttrs> kListUnstack =
    With<ListUnstackAttrs>(ListOp("ListUnstack", 1, 1, UnstackRule));
const OpWith<ListSplitAttrs> kListSplit =
    With<ListSplitAttrs>(ListOp("ListSplit", 2, 2, SplitRule));
const OpWith<ListLengthAttrs> kListLength =
    With<ListLengthAttrs>(ListOp("ListLength", 1, 1, LengthRule));
const OpWith<ListGetAttrs> kListGet =
    With<ListGetAttrs>(ListOp("ListGet", 2, 3, GetRule, InputMask(2)));
const OpWith<ListSetAttrs> kListSet =
    With<ListSetAttrs>(ListOp("ListSet", 3, 3, SetRule));
const OpWith<ListInsertAttrs> kListInsert =
    With<ListInsertAttrs>(ListOp("ListInsert", 2, 3, InsertRule));
const OpWith<ListInsertAttrs> kListErase =
    With<ListInsertAttrs>(ListOp("ListErase", 1, 2, EraseRule));
const Op kListResize = ListOp("ListResize", 2, 2, ResizeRule);
const OpWith<ListSetAttrs> kListScatter =
    With<ListSetAttrs>(ListOp("ListScatter", 3, 3, ScatterRule));
const OpWith<ListGatherAttrs> kListGather =
    With<ListGatherAttrs>(ListOp("ListGather", 2, 3, GatherRule, InputMask(2)));
const OpWith<ListStackAttrs> kListStack =
    With<ListStackAttrs>(ListOp("ListStack", 1, 2, StackRule, InputMask(1)));
const OpWith<ListConcatAttrs> kListConcat =
    With<ListConcatAttrs>({.name = "ListConcat",
                           .max_inputs = 3,
                           .num_outputs = 2,
                           .rule = ConcatRule,
                           .shape_inputs = InputMask(1)});

}  // namespace ops
}  // namespace sluice
