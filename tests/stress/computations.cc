// Recipes without control flow: arithmetic, views, lists and ops that may fail.

#include <utility>

#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/ops/control/assertion.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"
#include "graph/ops/state/list.h"
#include "graph/tensor/tensor_util.h"
#include "tests/stress/draft.h"

namespace sluice::stress {
namespace {

Term VaryFloat(Draft& d, const Term& x) {
  switch (d.dice.Below(10)) {
    case 0:
    case 1:
    case 2:
      return d.Step(x,
                    *d.dice.OneOf({&ops::kNeg, &ops::kAbs, &ops::kTanh,
                                   &ops::kSigmoid, &ops::kRelu, &ops::kSin,
                                   &ops::kSquare, &ops::kIdentity}),
                    {x.output});
    case 3:
      return d.Step(x, ops::kReshape,
                    {x.output, d.Add(ops::kShape, {d.Like(x).output})});
    case 4:
      return d.dice.Percent(50)
                 ? d.Step(x, ops::kAddN,
                          {d.Partner(x), x.output, d.Like(x).output})
                 : d.Step(x, ops::kSelect,
                          {d.Boolean().output, x.output, d.Partner(x)});
    default:
      Outputs inputs = {x.output, d.Partner(x)};
      if (d.dice.Percent(40)) std::swap(inputs[0], inputs[1]);
      return d.Step(x,
                    *d.dice.OneOf({&ops::kAdd, &ops::kAdd, &ops::kSub,
                                   &ops::kMul, &ops::kMaximum}),
                    inputs);
  }
}

Term VaryInteger(Draft& d, const Term& x) {
  const Output other =
      d.dice.Percent(50) ? d.Integer().output : d.Int(d.dice.Between(-2, 4));
  return d.Step(
      x, *d.dice.OneOf({&ops::kAdd, &ops::kSub, &ops::kMul, &ops::kMinimum}),
      {x.output, other});
}

Term VaryBoolean(Draft& d, const Term& x) {
  if (d.dice.Percent(40)) return d.Step(x, ops::kLogicalNot, {x.output});
  const Op& op = *d.dice.OneOf({&ops::kLogicalAnd, &ops::kLogicalOr});
  return d.Step(x, op, {x.output, d.Boolean().output});
}

Output ListIndex(Draft& d, const Term& list) {
  return d.Index(
      d.Add(ops::kListLength({.dtype = DType::kInt32}), {list.output}));
}

// Lists never become empty.
Term VaryList(Draft& d, const Term& list) {
  Term item{d.Add(ops::kListGet, {list.output, ListIndex(d, list)}), list.dtype,
            list.shape};
  item = VaryFloat(d, d.dice.Percent(50) ? item : d.Like(item));
  if (d.dice.Percent(50)) {
    return d.Step(list, ops::kListSet,
                  {list.output, ListIndex(d, list), item.output});
  }
  const Term longer =
      d.Step(list, ops::kListInsert, {list.output, item.output});
  return d.dice.Percent(80) ? longer
                            : d.Step(list, ops::kListErase, {longer.output});
}

Term VaryOnce(Draft& d, const Term& x) {
  if (x.list) return VaryList(d, x);
  if (x.dtype == DType::kString) return VaryString(d, x);
  if (IsHalf(x.dtype)) return VaryHalf(d, x);
  if (x.dtype == DType::kInt32) return VaryInteger(d, x);
  return x.dtype == DType::kBool ? VaryBoolean(d, x) : VaryFloat(d, x);
}

Term WithoutAxis(Term x, int axis) {
  x.shape.erase(x.shape.begin() + axis);
  return x;
}

void AddScalar(Draft& d) {
  const Term n = d.Integer();
  const Term test{.dtype = DType::kBool};
  switch (d.dice.Below(7)) {
    case 0:
      d.Keep(n.At(
          d.Add(ops::kSize({.dtype = DType::kInt32}), {d.Float().output})));
      return;
    case 1:
      d.Keep(
          {d.Add(ops::kCast({.dtype = DType::kFloat32}), {d.Index(d.Int(3))})});
      return;
    case 2:
      d.Keep(test.At(d.Add(
          ops::kConst({.value = Tensor::Scalar(d.dice.Percent(50))}), {})));
      return;
    case 3:
      d.Keep(test.At(d.Add(ops::kEqual, {d.Index(d.Int(2)), d.Int(0)})));
      return;
    case 4:
      d.Keep(test.At(d.Add(ops::kLess, {n.output, d.Integer().output})));
      return;
    default:
      d.Keep(VaryInteger(d, n));
  }
}

void AddConstant(Draft& d) {
  const Term x = d.Float();
  d.Keep(x.At(
      x.is_concrete() && d.dice.Percent(60)
          ? d.Add(ops::kConst({.value = RandomFloats(d.dice, x.shape, 1)}), {})
          : d.Add(ops::kFill, {d.Add(ops::kShape, {x.output}), d.Real(0.25)})));
}

void AddReduction(Draft& d, Term x, int axis) {
  const auto& op = x.shape[axis] < 0
                       ? ops::kReduceSum
                       : *d.dice.OneOf({&ops::kReduceMean, &ops::kReduceMax});
  const bool keep = d.dice.Percent(50);
  x.output = d.Add(op({.keep_dims = keep}), {x.output, d.builder.Ints({axis})});
  x.shape[axis] = 1;
  d.Keep(keep ? x : WithoutAxis(x, axis));
}

void AddSplit(Draft& d, Term x, int axis) {
  const int64_t length = x.shape[axis];
  if (length <= 3 && d.dice.Percent(50)) {
    const Output first =
        d.Add(ops::kUnstack({.axis = axis, .num_outputs = length}), {x.output});
    for (const Output slice : d.builder.AllOutputs(first))
      d.Keep(WithoutAxis(x, axis).At(slice));
  } else if (length >= 2) {
    const int64_t head = 1 + d.dice.Below(length - 1);
    const Output first =
        d.Add(ops::kSplit({.axis = axis, .num_outputs = 2}),
              {x.output, d.builder.Ints({head, length - head})});
    x.shape[axis] = head;
    d.Keep(x.At(first));
    x.shape[axis] = length - head;
    d.Keep(x.At(first.WithPort(1)));
  }
}

Output IndexVector(Draft& d, Output index) {
  return d.Add(ops::kReshape, {index, d.builder.Ints({1})});
}

// Its size depends on the data, and may be 0.
void AddSlice(Draft& d, Term x, int axis) {
  const Output bound = IndexVector(d, d.Index(d.Int(4)));
  const bool head = d.dice.Percent(50);
  const Output fixed =
      d.Constant(Tensor::Vector<int32_t>({head ? 0 : 1 << 20}));
  x.output = d.Add(ops::kSlice, {x.output, head ? fixed : bound,
                                 head ? bound : fixed, d.builder.Ints({axis})});
  x.shape[axis] = d.NewSymbol();
  d.Keep(x);
}

void AddRowAccess(Draft& d, const Term& x) {
  const int spare = d.failing && d.dice.Percent(30) ? 1 : 0;
  const Output limit = d.Int(static_cast<int>(x.shape[0]) + spare);
  const Term row = d.Keep(
      WithoutAxis(x, 0).At(d.Add(ops::kGather, {x.output, d.Index(limit)})));
  if (d.dice.Percent(50)) return;
  d.Keep(x.At(d.Add(ops::kScatterNd, {x.output, IndexVector(d, d.Index(limit)),
                                      Vary(d, row).output})));
}

void AddRearrangement(Draft& d) {
  Term x = d.Float();
  if (x.rank() == 0) {
    d.Keep({d.Add(ops::kReshape, {x.output, d.builder.Ints({1, 1})}),
            x.dtype,
            {1, 1}});
    return;
  }
  // Along the first axis, parts are views.
  const int axis = d.dice.Percent(60) ? 0 : d.dice.Below(x.rank());
  switch (d.dice.Below(8)) {
    case 0:
      return AddReduction(d, x, axis);
    case 1:
      return AddSlice(d, x, axis);
    case 2:
    case 3:
      if (x.shape[axis] > 0) AddSplit(d, x, axis);
      return;
    case 4:
      if (x.is_concrete()) AddRowAccess(d, x);
      return;
    case 5:
      x.output =
          d.Add(ops::kConcat({.axis = axis}), {x.output, d.Like(x).output});
      x.shape[axis] = x.shape[axis] > 0 ? 2 * x.shape[axis] : d.NewSymbol();
      break;
    case 6:
      if (!x.is_concrete()) return;
      std::swap(x.shape[axis], x.shape.back());
      x.output = d.Add(ops::kReshape, {x.output, d.builder.Ints(x.shape)});
      break;
    default:
      Shape perm;
      for (int i = 0; i < x.rank(); ++i) perm.push_back(i);
      std::swap(perm[axis], perm.back());
      std::swap(x.shape[axis], x.shape.back());
      x.output = d.Add(ops::kTranspose, {x.output, d.builder.Ints(perm)});
  }
  d.Keep(x);
}

void AddListOp(Draft& d) {
  if (const std::optional<Term> list = d.Find(&Term::list)) {
    Term read{.shape = list->shape};
    if (d.dice.Percent(50)) {
      d.Keep(
          read.At(d.Add(ops::kListGet, {list->output, ListIndex(d, *list)})));
    } else {
      read.shape.insert(read.shape.begin(), d.NewSymbol());
      d.Keep(read.At(d.Add(ops::kListStack, {VaryList(d, *list).output})));
    }
    return;
  }
  Term x = d.Float();
  if (!x.is_concrete()) return;
  x.list = true;
  d.Keep(x.rank() > 0 && d.dice.Percent(50)
             ? WithoutAxis(x, 0).At(d.Add(ops::kListUnstack, {x.output}))
             : x.At(d.Add(
                   ops::kListReserve({.dtype = x.dtype}),
                   {d.Int(d.dice.Between(1, 3)), d.builder.Ints(x.shape)})));
}

// Some of these fail always, and so test that untaken branches stay untaken.
void AddHazard(Draft& d) {
  const Term x = d.Float();
  Output hazard;
  switch (d.dice.Below(d.depth > 0 ? 6 : 2)) {
    case 0:
      hazard = d.Add(ops::kDiv, {d.Integer().output, d.Index(d.Int(5))});
      break;
    case 1:
      hazard = d.Add(ops::kAssert, {d.Boolean().output});
      break;
    case 2:
      hazard = d.Add(ops::kDiv, {d.Int(1), d.Int(0)});
      break;
    case 3:
      hazard = d.Add(ops::kAdd, {x.output, d.Weights({11})});
      break;
    case 4:
      hazard = d.Add(ops::kReshape, {x.output, d.builder.Ints({13})});
      break;
    default:
      d.Keep(x.At(d.Add(ops::kFail({.message = "planned", .num_outputs = 1}),
                        {x.output})));
      return;
  }
  d.Keep(x.At(d.builder.Add(ops::kIdentity, {x.output}, {hazard.AsControl()})));
}

}  // namespace

Term Vary(Draft& draft, Term x) {
  for (int steps = draft.dice.Below(x.list ? 2 : 4); steps > 0; --steps)
    x = VaryOnce(draft, x);
  return x;
}

void AddComputation(Draft& draft) {
  const int roll = draft.dice.Below(100);
  if (roll < 15 && draft.failing) return AddHazard(draft);
  if (roll < 30) return AddScalar(draft);
  if (roll < 36) return AddConstant(draft);
  if (roll < 60) return AddRearrangement(draft);
  if (roll < 68) return AddListOp(draft);
  if (roll < 77) return AddConversion(draft);
  // Rewiring would break the order of reads and writes.
  if (roll < 85 && !draft.irregular) return AddState(draft);
  draft.Keep(Vary(draft, VaryFloat(draft, draft.Float())));
}

}  // namespace sluice::stress
