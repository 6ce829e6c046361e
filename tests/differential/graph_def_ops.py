"""Steps that apply one element-wise, reducing or rearranging op to a value."""

import numpy as np
from graph_def_draft import tf
from unfit import need

STEPS = []


def step(weight=1):
    def register(function):
        STEPS.extend([function] * weight)
        return function

    return register


UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Conj Cos Cosh Digamma Elu Erf Erfc Exp Expm1
    Floor Inv Invert IsFinite IsInf IsNan LeakyRelu Lgamma Log Log1p LogicalNot Neg Reciprocal Relu
    Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square Tan Tanh"""
BINARY = """Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor Div DivNoNan Equal FloorDiv FloorMod
    Greater GreaterEqual LeftShift Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mod Mul
    MulNoNan NotEqual Pow RealDiv RightShift SquaredDifference Sub TruncateDiv TruncateMod Xdivy
    Xlog1py Xlogy"""
SAME_SHAPE = """ApproximateEqual EluGrad LeakyReluGrad ReciprocalGrad ReluGrad RsqrtGrad SigmoidGrad
    SoftplusGrad SqrtGrad TanhGrad"""
DTYPES = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64
    complex128"""


@step(10)
def unary(d, x):
    return d.op(d.one(UNARY), x, alpha=d.choice([0.2, 0.0, -0.5, 1.5]))


@step(12)
def binary(d, x):
    return d.op(d.one(BINARY), *d.sample([x, d.operand(d.compatible(x.shape), x.dtype)], 2))


@step(3)
def same_shape(d, x):
    operands = d.sample([x, d.operand(x.shape, x.dtype)], 2)
    return d.op(d.one(SAME_SHAPE), *operands, alpha=d.choice([0.2, -2.0]), tolerance=0.25)


@step()
def compare_any_shapes(d, x):
    other = d.operand(d.dims(d.randint(0, 2)), x.dtype)
    return d.op(d.one("Equal NotEqual"), x, other, incompatible_shape_error=False)


@step()
def complex_parts(d, x):
    if x.dtype in (tf.float32, tf.float64):
        pair = tf.complex64 if x.dtype == tf.float32 else tf.complex128
        x = d.op("Complex", x, d.fresh(d.compatible(x.shape), x.dtype), Tout=pair)
    return d.op(d.one("Real Imag Angle ComplexAbs"), x, Tout=x.dtype.real_dtype)


@step(3)
def cast(d, x):
    to = tf.as_dtype(d.one(DTYPES))
    if x.is_float and to.is_integer:  # C++ leaves the rest undefined
        need(np.all((x.array.real >= max(to.min, -1e4)) & (x.array.real <= min(to.max, 1e4))))
    # TensorFlow clears bits of the exponent when it truncates float64 to complex64.
    buggy = (x.dtype, to) == (tf.float64, tf.complex64)
    return d.op("Cast", x, DstT=to, Truncate=d.chance() and not buggy)


@step()
def bitcast(d, x):
    need(x.dtype.is_integer)
    return d.op("Bitcast", x, type=tf.as_dtype(d.one("int8 uint8 int16 int32 uint32 int64")))


@step(2)
def select(d, x):
    if d.chance():
        condition = d.fresh(d.choice([(), x.shape[:1], x.shape]), tf.bool)
        return d.op("Select", condition, x, d.operand(x.shape, x.dtype))
    condition = d.fresh(d.compatible(x.shape), tf.bool)
    return d.op("SelectV2", condition, x, d.operand(d.compatible(x.shape), x.dtype))


@step()
def clip(d, x):
    return d.op("ClipByValue", x, *(d.fresh(d.choice([(), x.shape]), x.dtype) for _ in range(2)))


@step()
def add_many(d, x):
    return d.op("AddN", (x, *(d.operand(x.shape, x.dtype) for _ in range(d.randint(0, 3)))))


@step()
def cross(d, x):
    x = d.fresh((*x.shape[:2], 3), x.dtype)
    return d.op("Cross", x, d.operand(x.shape, x.dtype))


@step()
def passing(d, x):
    ops = "Identity StopGradient PreventGradient Snapshot DeepCopy EnsureShape CheckNumerics"
    shape = d.choice([None, [dim if d.chance() else None for dim in x.shape]])
    return d.op(
        d.one(ops + " PlaceholderWithDefault ZerosLike OnesLike"), x, message="m", shape=shape
    )


@step(2)
def describe(d, x):
    if d.chance(0.2):
        return d.op("ShapeN", (x, d.fresh(d.dims(2), x.dtype)))
    return d.op(d.one("Shape Size Rank ToBool ToBool"), x)


@step(6)
def reduce(d, x):
    axes = d.axes(x.rank) if d.chance(0.7) else d.axis(x.rank)
    return d.op(d.one("Sum Mean Prod Max Min All Any EuclideanNorm"), x, axes)


@step(3)
def along_axis(d, x):
    return d.op(d.one("ArgMax ArgMin Cumsum Cumprod"), x, d.axis(x.rank))


@step(2)
def along_rows(d, x):
    return d.op(d.one("Softmax LogSoftmax L2Loss"), x)


@step(2)
def order(d, x):
    need(x.rank > 0 and not (x.is_float and np.isnan(x.array).any()))  # NaN has no place in it
    k = d.randint(0, x.shape[-1])
    if d.chance(0.3):
        return d.op("NthElement", x, k)
    # Unless sorted, the order is TensorFlow's own affair.
    return d.op("TopKV2", x, k, sorted=True) if d.chance() else d.op("TopK", x, k=k, sorted=True)


@step()
def score(d, x):
    need(x.rank == 2)
    if d.chance(0.3):
        targets = d.indices(x.shape[:1], x.shape[1] + 1, -1)
        k = d.randint(0, 3)
        return d.op("InTopKV2", x, targets, k) if d.chance() else d.op("InTopK", x, targets, k=k)
    if d.chance():
        return d.op("SparseSoftmaxCrossEntropyWithLogits", x, d.indices(x.shape[:1], x.shape[1]))
    return d.op("SoftmaxCrossEntropyWithLogits", x, d.fresh(d.compatible(x.shape), x.dtype))


@step()
def search(d, x):
    if d.chance():
        return d.op("Bucketize", x, boundaries=sorted(d.array([d.dim()], "float32").tolist()))
    need(x.rank == 2 and x.dtype != tf.string)
    rows = np.sort(d.array((x.shape[0], d.dim()), x.dtype))
    return d.op(d.one("LowerBound UpperBound"), rows, x)


@step()
def histogram(d, x):
    limits = np.array([d.randint(-2, 0), d.randint(1, 5)]).astype(x.dtype.as_numpy_dtype)
    return d.op("HistogramFixedWidth", x, limits, d.randint(1, 7))


@step(3)
def segments(d, x):
    need(x.rank > 0)
    count = d.randint(1, 4)
    if d.chance():
        ids = d.indices(x.shape[: d.randint(0, x.rank)], count, -1)
        return d.op("UnsortedSegment" + d.one("Sum Prod Max Min"), x, ids, count)
    if d.chance():
        ids = sorted(d.ints(x.shape[0], 0, count))
        return d.op("Segment" + d.one("Sum Prod Max Min Mean"), x, ids)
    rows = d.ints(d.dim(), 0, x.shape[0] - 1)
    ids = sorted(d.ints(len(rows), 0, count - 1))
    op = "SparseSegment" + d.one("Sum Mean SqrtN")
    return (
        d.op(op, x, rows, ids) if d.chance() else d.op(op + "WithNumSegments", x, rows, ids, count)
    )


@step(3)
def reshape(d, x):
    dims = list(x.shape)
    at = d.randint(0, x.rank)
    dims[at : at + 2] = d.choice([[-1], [int(np.prod(dims[at : at + 2]))], [1, -1], [-1, 2]])
    return d.op("Reshape", x, d.sample(dims, len(dims)) if d.chance(0.3) else dims)


@step(2)
def change_rank(d, x):
    if d.chance():
        return d.op("ExpandDims", x, d.axis(x.rank + 1))
    return d.op("Squeeze", x, squeeze_dims=[a for a in d.axes(x.rank) if x.shape[a] == 1])


@step(3)
def transpose(d, x):
    conjugate = d.chance(0.3) and x.dtype != tf.string  # which crashes TensorFlow
    return d.op("Conjugate" * conjugate + "Transpose", x, d.permutation(x.rank))


@step(2)
def repeat(d, x):
    if d.chance():
        return d.op("Tile", x, d.ints(x.rank, not d.with_empties, 2))
    return d.op("BroadcastTo", x, list(np.broadcast_shapes(x.shape, d.compatible(x.shape))))


@step(3)
def join(d, x):
    if d.chance(0.3):
        others = (d.operand(x.shape, x.dtype) for _ in range(d.randint(0, 2)))
        return d.op("Pack", (x, *others), axis=d.axis(x.rank + 1))
    axis = d.axis(x.rank)
    parts = [x]
    for _ in range(d.randint(1, 2)):
        shape = list(x.shape)
        shape[axis] = d.dim()
        parts.insert(d.randint(0, 1), d.operand(shape, x.dtype))
    return d.op("ConcatV2", parts, axis) if d.chance(0.8) else d.op("Concat", axis, parts)


@step(3)
def cut(d, x):
    axis = d.axis(x.rank)
    size = x.shape[axis]
    if d.chance(0.3):
        need(0 < size < 9)
        return d.op("Unpack", x, axis=axis, num=size)
    if d.chance():
        return d.op("Split", axis, x, num_split=d.randint(1, 3))
    sizes = np.diff([0, *sorted(d.ints(d.randint(0, 2), 0, size)), size]).tolist()
    if d.chance():
        sizes[d.randrange(len(sizes))] = -1
    return d.op("SplitV", x, sizes, axis, num_split=len(sizes))


@step()
def block(d, x):
    begin = [d.randint(0, dim) for dim in x.shape]
    return d.op(
        "Slice", x, begin, [d.randint(-1, n - b) for n, b in zip(x.shape, begin, strict=True)]
    )


def subscripts(d, rank):
    """The bounds and the masks of a strided slice."""
    count = d.randint(1, rank + 1)
    bounds = d.ints(count, -3, 2), d.ints(count, -4, 9), d.choices([1, 1, 1, 2, -1, -2], k=count)
    masks = {
        f"{name}_mask": d.getrandbits(count) * d.chance()
        for name in ("begin", "end", "new_axis", "shrink_axis")
    }
    return bounds, masks | {"ellipsis_mask": d.chance(0.3) << d.randrange(count)}


@step(4)
def strided(d, x):
    bounds, masks = subscripts(d, x.rank)
    part = d.op("StridedSlice", x, *bounds, **masks)
    if d.chance(0.75):
        return part
    update = d.operand(d.narrower(part.shape), x.dtype)
    return d.op("TensorStridedSliceUpdate", x, *bounds, update, **masks)


@step(2)
def reorder(d, x):
    op = d.one("Reverse ReverseV2 Roll ReverseSequence")
    if op == "Reverse":
        return d.op(op, x, d.fresh([x.rank], tf.bool))
    if op == "ReverseV2":
        return d.op(op, x, d.axes(x.rank))
    if op == "Roll":
        axes = [d.axis(x.rank) for _ in range(d.randint(1, 3))]
        return d.op(op, x, d.ints(len(axes), -9, 9), axes)
    need(x.rank > 1)
    batch, time = d.sample(range(x.rank), 2)
    lengths = d.ints(x.shape[batch], 0, x.shape[time])
    return d.op(op, x, lengths, batch_dim=batch, seq_dim=time)


@step(2)
def pad(d, x):
    pads = d.indices((x.rank, 2), d.randint(1, 3))
    if d.chance(0.3):
        return d.op("PadV2", x, pads, d.operand((), x.dtype))
    return d.op(d.one("Pad MirrorPad"), x, pads)


@step(3)
def gather(d, x):
    axis = d.axis(x.rank)
    if d.chance(0.15):
        return d.op("Gather", x, d.indices(d.dims(d.randint(0, 2)), x.shape[0]))
    batch = d.choice([0, d.randint(0, axis % x.rank)])
    shape = x.shape[:batch] + d.dims(d.randint(0, 2))
    if batch < len(shape) and d.chance(0.2):
        batch -= len(shape)
    return d.op("GatherV2", x, d.indices(shape, x.shape[axis]), axis, batch_dims=batch)


def places(d, shape):
    """Indices for GatherNd, and the shape of its result."""
    depth, outer = d.randint(0, len(shape)), d.dims(d.randint(0, 2))
    need(0 not in shape[:depth])
    indices = d.numbers.integers(0, shape[:depth], (*outer, depth))
    return indices.astype(d.one("int32 int64")), outer + tuple(shape[depth:])


@step(3)
def scatter(d, x):
    indices, shape = places(d, x.shape)
    policy = {"bad_indices_policy": d.choice(["", "DEFAULT", "ERROR"])}
    if d.chance(0.3):
        return d.op("GatherNd", x, indices, **policy)
    updates = d.operand(shape, x.dtype)
    if d.chance(0.2):
        return d.op("ScatterNd", indices, updates, list(x.shape), **policy)
    return d.op("TensorScatter" + d.one("Update Add Sub Min Max"), x, indices, updates, **policy)


@step()
def partition(d, x):
    outer = x.shape[: d.randint(0, x.rank)]
    if d.chance():
        return d.op("DynamicPartition", x, d.indices(outer, 3), num_partitions=3)
    # Rows that no index names are left unset, so the first part names all.
    rows = d.fresh((4, *x.shape[len(outer) :]), x.dtype)
    return d.op("DynamicStitch", (d.permutation(4), d.indices(outer, 4)), (rows, x))


@step(2)
def find(d, x):
    op = d.one("Where Unique UniqueWithCounts UniqueV2 UniqueWithCountsV2 ListDiff")
    if op == "ListDiff":
        return d.op(op, x, d.operand([d.dim()], x.dtype))
    return d.op(op, x, d.choice([[], [d.axis(x.rank)]])) if op.endswith("V2") else d.op(op, x)


@step()
def one_hot(d, x):
    on, off = (d.operand((), x.dtype) for _ in range(2))
    indices = d.indices(x.shape[:3], 5, -2)
    return d.op("OneHot", indices, d.randint(0, 4), on, off, axis=d.randint(-1, min(x.rank, 3)))


@step(3)
def diagonals(d, x):
    op = d.one("Diag DiagPart MatrixDiag MatrixDiagPart MatrixBandPart Part Part Set From")
    if op == "MatrixBandPart":
        return d.op(op, x, *d.ints(2, -1, 2))
    if op not in ("Part", "Set", "From"):
        need(x.size < 200)
        return d.op(op, x)
    version, k, padding = (
        d.one("V2 V3"),
        sorted(d.ints(d.randint(1, 2), -2, 2)),
        d.fresh((), x.dtype),
    )
    part = d.op("MatrixDiagPart" + version, x, k, padding)
    if op == "Set":
        return d.op("MatrixSetDiag" + version, x, d.operand(part.shape, x.dtype), k)
    if op == "From":
        sizes = (d.choice([-1, size]) for size in x.shape[-2:])
        return d.op("MatrixDiag" + version, part, k, *sizes, padding)
    return part


@step(2)
def fourier(d, x):
    need(x.is_float and x.size > 0 and np.isfinite(x.array).all())  # where NaN spreads is open
    count = d.randint(1, 3)
    name = "FFT" if count == 1 else f"FFT{count}D"
    if x.dtype.is_complex and d.chance():
        return d.op(d.choice(["", "I"]) + name, x)
    lengths = [d.randint(1, dim) for dim in x.shape[-count:]]
    if x.dtype.is_complex:
        return d.op("IR" + name, x, lengths, Treal=x.dtype.real_dtype)
    pair = tf.complex64 if x.dtype == tf.float32 else tf.complex128
    return d.op("R" + name, x, lengths, Tcomplex=pair)


@step(2)
def to_text(d, x):
    need(x.size < 300)
    need(not x.is_float or len(x.tensors) == 1 or not np.isnan(x.array).any())  # of either sign
    if d.chance():
        options = {"template": "<{}>", "placeholder": "{}", "summarize": d.randint(-1, 3)}
        need(not x.dtype.is_complex)  # TensorFlow prints question marks
        return d.op("StringFormat", (x,), **options)
    notation = d.randrange(3) if x.is_float else 0
    return d.op(
        "AsString",
        x,
        precision=d.randint(-1, 9) if x.is_float else -1,
        scientific=notation == 1,
        shortest=notation == 2,
        width=d.choice([-1, 0, 3, 12]),
        fill=d.choice(["", " ", "0", "+", "-", "#"]),
    )
