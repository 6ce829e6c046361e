"""Steps that move, pick or describe elements."""

import numpy as np
from onnx_draft import MOVE, PRODUCT, SUM
from onnx_steps import Steps
from unfit import need

STEPS = Steps()


@STEPS.add(5)
def transpose(d, x):
    return d.op("Transpose", x, perm=d.maybe(d.permutation(x.rank) or None), cost=MOVE)


@STEPS.add(3)
def reshape(d, x):
    dims = list(x.shape)
    for _ in range(d.randint(1, 2)):
        at = d.randint(0, len(dims))
        if at + 1 < len(dims) and d.chance():
            dims[at : at + 2] = [dims[at] * dims[at + 1]]
        elif at < len(dims) and dims[at] and d.chance():
            part = d.choice([p for p in range(1, dims[at] + 1) if dims[at] % p == 0])
            dims[at : at + 1] = [part, dims[at] // part]
        elif len(dims) < 5:
            dims.insert(at, 1)
    allowzero = d.flag() if d.opset >= 14 else None
    if dims and x.size and d.chance():
        dims[d.randrange(len(dims))] = -1
    if x.rank and dims[:1] == [x.shape[0]] and not allowzero and d.chance():
        dims[0] = 0
    return d.op("Reshape", x, shape=dims, allowzero=allowzero, cost=MOVE)


@STEPS.add(3)
def unit_axes(d, x):
    op = d.choice(["Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"])
    arguments = {}
    if op == "Flatten":
        arguments = {"axis": d.maybe(d.randint(-x.rank * (d.opset >= 11), x.rank))}
    elif op == "Squeeze":
        units = [axis for axis in d.axes(x.rank) if x.shape[axis] == 1]
        arguments = {"axes": d.maybe(units or None)}
    elif op == "Unsqueeze":
        need(x.rank < 5)
        arguments = {"axes": [d.axis(x.rank + 1)]}
    elif op == "Dropout":
        ratio = np.float32(0.5) if d.opset >= 12 else 0.5
        arguments = {
            "ratio": d.maybe(ratio),
            "seed": d.maybe(1),
            "training_mode": d.maybe(d.given(np.False_, fed=0)),
        }
    return d.op(op, x, cost=MOVE, **arguments)


@STEPS.add(2)
def concat(d, x):
    axis, parts = d.axis(x.rank), [x]
    for _ in range(d.randint(0, 2)):
        shape = list(x.shape)
        shape[axis] = d.choice([shape[axis], d.dim(), 0])
        parts.insert(d.randint(0, len(parts)), d.operand(shape, x.dtype))
    return d.op("Concat", *parts, axis=axis, cost=MOVE)


@STEPS.add()
def split(d, x):
    axis, count = d.maybe(d.axis(x.rank)), d.randint(2, 3)
    length = x.shape[axis or 0]
    cuts = [0, *sorted(d.ints(count - 1, 0, length)), length]
    sizes = d.maybe(np.diff(cuts).tolist())
    arguments = {"axis": axis, "split": sizes, "num_outputs": None if sizes else count}
    return d.choice(d.op("Split", x, outputs=count, cost=MOVE, **arguments))


@STEPS.add(3)
def slice_(d, x):
    axes = d.maybe(d.axes(x.rank))
    count = len(axes) if axes else d.randint(1, x.rank)
    steps = d.maybe([d.choice([1, 1, 2, -1, -2]) for _ in range(count)]) if d.opset >= 10 else None
    starts, ends = [], []
    for step in steps or [1] * count:
        near, far = d.choice([0, 0, 0, 1, -3, -99]), d.choice([99, 2**63 - 1, -1, 3, 2])
        starts.append(near if step > 0 else far)
        ends.append(far if step > 0 else near)
    return d.op("Slice", x, starts=starts, ends=ends, axes=axes, steps=steps, cost=MOVE)


@STEPS.add(3)
def pad(d, x):
    need(x.rank)
    mode = d.maybe(d.choice(["constant", "reflect", "edge"] + ["wrap"] * (d.opset >= 19)))
    axes = d.maybe(d.axes(x.rank)) if d.opset >= 18 else None
    dims = [x.shape[axis] for axis in axes or range(x.rank)] * 2
    if mode in (None, "constant"):
        pads = [d.choice([0, 0, 1, 2, -1 if dim > 1 else 0]) for dim in dims]
    else:
        pads = [d.randint(0, max(0, min(dim - 1, 2))) for dim in dims]
    fill = {"value": d.maybe(0.5), "constant_value": d.maybe(d.array((), x.dtype))}
    return d.op("Pad", x, pads=pads, axes=axes, mode=mode, cost=MOVE, **fill)


@STEPS.add()
def repeat(d, x):
    need(x.size < 500)
    if d.chance():
        return d.op("Expand", x, shape=list(d.compatible(x.shape)), cost=MOVE)
    return d.op("Tile", x, repeats=d.ints(x.rank, 0 if d.with_empties else 1, 2), cost=MOVE)


def indices(d, shape, length, dtype=np.int64):
    need(length)
    return np.array(d.numbers.integers(-length * (d.opset >= 11), length, shape), dtype)


@STEPS.add(2)
def gather(d, x):
    axis = d.maybe(d.axis(x.rank))
    length, dtype = x.shape[axis or 0], d.choice([np.int32, np.int64])
    op = d.choice(["Gather", "Gather", "GatherElements", "GatherND", "Compress"])
    if op == "Compress":
        return d.op(op, x, d.fresh((length,), bool), axis=axis, cost=MOVE)
    if op == "GatherND":
        batch = d.randrange(x.rank) if d.opset >= 12 else 0
        chosen = indices(d, (*x.shape[:batch], d.dim(), 1), x.shape[batch])
        chosen = chosen.astype(dtype) if d.opset >= 29 else chosen
        return d.op(op, x, indices=chosen, batch_dims=batch or None, cost=MOVE)
    shape = (
        d.dims(d.randint(0, 2)) if op == "Gather" else [d.choice([n, min(n, 1)]) for n in x.shape]
    )
    return d.op(op, x, indices=indices(d, shape, length, dtype), axis=axis, cost=MOVE)


@STEPS.add()
def scatter(d, x):
    need(x.rank and x.size and x.finite)
    reduction = d.maybe(d.choice(["none", "add", "mul"] + ["max", "min"] * (d.opset >= 18)))
    if d.chance():
        rows = d.sample(range(x.shape[0]), d.randint(1, x.shape[0]))
        updates = d.fresh((len(rows), *x.shape[1:]), x.dtype)
        chosen = d.parameter([[row] for row in rows])
        return d.op("ScatterND", x, chosen, updates, reduction=reduction, cost=PRODUCT)
    axis = d.maybe(d.axis(x.rank))
    shape = list(x.shape)
    shape[axis or 0] = 1
    chosen, updates = d.parameter(indices(d, shape, x.shape[axis or 0])), d.fresh(shape, x.dtype)
    return d.op("ScatterElements", x, chosen, updates, axis=axis, reduction=reduction, cost=PRODUCT)


@STEPS.add()
def blocks(d, x):
    need(x.rank == 4)
    mode = d.maybe(d.choice(["DCR", "CRD"]))
    if x.shape[1] % 4 == 0:
        return d.op("DepthToSpace", x, blocksize=2, mode=mode, cost=MOVE)
    need(x.shape[2] % 2 == 0 and x.shape[3] % 2 == 0)
    return d.op("SpaceToDepth", x, blocksize=2, mode=mode, cost=MOVE)


@STEPS.add()
def matrices(d, x):
    need(x.rank >= 2)
    if d.chance():
        return d.op("Trilu", x, k=d.maybe(d.randint(-3, 3)), upper=d.flag(), cost=MOVE)
    time = d.randint(0, 1)
    lengths = d.parameter(d.ints(x.shape[1 - time], min(1, x.shape[time]), x.shape[time]))
    return d.op("ReverseSequence", x, lengths, time_axis=time, batch_axis=1 - time, cost=MOVE)


@STEPS.add()
def search(d, x):
    need(x.exact and x.finite and x.rank)
    if d.chance():
        return d.op("NonZero", x)
    axis = d.maybe(d.axis(x.rank))
    return d.choice(d.op("Unique", x, axis=axis, sorted=d.flag(), outputs=4, cost=SUM))


@STEPS.add()
def one_hot(d, x):
    need(x.dtype == np.int64 and x.rank < 4)
    values = d.fresh((2,), d.choice([np.float32, np.int64]))
    axis = d.maybe(d.axis(x.rank + 1))
    return d.op("OneHot", x, d.parameter(d.randint(1, 5)), values, axis=axis, cost=MOVE)


@STEPS.add()
def describe(d, x):
    if d.chance(0.2):
        return d.op("Size", x)
    return d.op("Shape", x, start=d.maybe(d.randint(-3, 3)), end=d.maybe(d.randint(-3, 5)))
