"""Steps that reduce or normalise."""

import numpy as np
from onnx_draft import FRESH, INEXACT, SUM
from onnx_steps import Steps
from unfit import need

STEPS = Steps()


@STEPS.add(4)
def reduce(d, x):
    op = d.choice("Sum Mean Max Min Prod L1 L2 SumSquare LogSum LogSumExp".split())
    need(op not in ("Prod", "LogSum") or (x.headroom == FRESH and x.size < 30 and x.is_float))
    need(op not in ("Max", "Min", "LogSumExp") or x.finite)
    need(op != "LogSumExp" or x.is_float)
    axes = d.choice([None, d.axes(x.rank), d.axes(x.rank)]) if x.rank else None
    y = d.op(
        f"Reduce{op}",
        x,
        axes=axes,
        keepdims=d.flag(),
        noop_with_empty_axes=d.flag(),
        cost=SUM if op in ("Sum", "Max", "Min", "L1") else INEXACT,
        finite=op != "LogSum" and x.size > 0,
    )
    # The extreme of no integers is a limit of the type, and the next step would overflow.
    return y if x.size or x.is_float else d.last(y)


@STEPS.add()
def extreme(d, x):
    axis = d.maybe(d.axis(x.rank))
    op = d.choice(["ArgMax", "ArgMin", "Hardmax", "TopK"])
    need(x.exact and (x.finite or op == "TopK"))
    if op == "Hardmax":
        need(x.rank > 1 or axis is not None)
        return d.op(op, x, axis=axis, cost=SUM)
    if op != "TopK":
        return d.op(op, x, axis=axis, keepdims=d.flag(), select_last_index=d.flag())
    k = d.randint(0, x.shape[-1 if axis is None else axis])
    arguments = {"k": k, "K": [k], "axis": axis, "largest": d.flag(), "sorted": d.maybe(1)}
    return d.choice(d.op(op, x, outputs=2, cost=SUM, **arguments))


@STEPS.add(2)
def softmax(d, x):
    axis = d.maybe(d.axis(x.rank))
    need(x.rank > 1 or axis is not None or d.opset >= 13)
    need(x.finite or x.dtype != np.float64)
    return d.op(d.choice(["Softmax", "LogSoftmax"]), x, axis=axis)


@STEPS.add()
def loss(d, x):
    need(x.rank >= 2 and x.size and x.finite)
    batch, classes, *rest = x.shape
    labels = d.numbers.integers(0, classes, (batch, *rest), d.choice([np.int32, np.int64]))
    ignored = d.maybe(d.choice([-100, 0, classes]))
    if ignored is not None:
        labels.flat[-1] = ignored
    need((labels != ignored).any())  # or the mean is 0 / 0
    inputs = x, d.given(labels), d.maybe(d.positive((classes,), x.dtype))
    common = {"ignore_index": ignored, "reduction": d.maybe(d.choice(["none", "sum", "mean"]))}
    if d.chance():
        return d.op("NegativeLogLikelihoodLoss", *inputs, **common)
    return d.choice(d.op("SoftmaxCrossEntropyLoss", *inputs, outputs=2, **common))


@STEPS.add()
def cumsum(d, x):
    axis = np.array(d.axis(x.rank), d.choice([np.int32, np.int64]))
    return d.op("CumSum", x, axis=axis, exclusive=d.flag(), reverse=d.flag(), cost=SUM)


@STEPS.add(2)
def batch_norm(d, x):
    need(x.rank >= 2 and x.is_float)
    scale, bias, mean = (d.fresh(x.shape[1:2], x.dtype, fed=0.1) for _ in range(3))
    return d.op(
        "BatchNormalization",
        *(x, scale, bias, mean, d.positive(x.shape[1:2], x.dtype)),
        epsilon=d.maybe(0.01),
        momentum=d.maybe(0.8),
        training_mode=d.maybe(0),
    )


@STEPS.add(3)
def normalize(d, x):
    # Dividing by a spread near zero magnifies any earlier rounding.
    need(x.is_float and x.rank and x.exact)
    axis, epsilon = d.maybe(d.axis(x.rank)), d.maybe(0.01)
    op = d.choice("Layer Layer RMS Instance Group Lp MeanVariance".split()) + "Normalization"
    if op in ("LayerNormalization", "RMSNormalization"):
        shape = x.shape[-1 if axis is None else axis :] if d.chance(0.7) else d.narrower(x.shape)
        scale, bias = (d.fresh(shape, x.dtype) for _ in range(2))
        outputs = d.choice([1, 1, 3]) if op == "LayerNormalization" else 1
        need(outputs == 1 or x.finite)  # The peer's running mean turns inf into NaN.
        arguments = {"B": d.maybe(bias), "axis": axis, "epsilon": epsilon, "stash_type": d.maybe(1)}
        y = d.op(op, x, scale, outputs=outputs, finite=x.size > 0, **arguments)
        return y if outputs == 1 else d.choice(y)
    if op == "LpNormalization":
        return d.op(op, x, axis=axis, p=d.maybe(d.randint(1, 2)))
    if op == "MeanVarianceNormalization":
        axes = sorted(axis % x.rank for axis in d.axes(x.rank))
        need(x.name in d.feeds and x.size and x.finite and d.feeds[x.name].var(tuple(axes)).all())
        return d.op(op, x, axes=axes)
    need(x.rank >= 3 and x.size)
    scale, bias = (d.fresh(x.shape[1:2], x.dtype) for _ in range(2))
    groups = d.choice([g for g in range(1, x.shape[1] + 1) if x.shape[1] % g == 0])
    return d.op(op, x, scale, bias, epsilon=epsilon, num_groups=groups, stash_type=d.maybe(1))


@STEPS.add()
def local_response(d, x):
    need(x.rank == 4 and x.finite)
    floats = {name: d.maybe(d.uniform(0.5, 1.5)) for name in ("alpha", "beta", "bias")}
    return d.op("LRN", x, size=d.choice([1, 3, 5]), **floats)
