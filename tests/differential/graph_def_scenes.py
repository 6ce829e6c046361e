"""Beginnings of graphs, for ops whose inputs have a form of their own."""

import graph_def_ops as ops
import image_files
import numpy as np
from graph_def_draft import WORDS, tf
from unfit import need

SCENES = []


def scene(weight=1):
    def register(function):
        SCENES.extend([function] * weight)
        return function

    return register


def text(d, rank=None):
    return d.fresh(d.dims(d.randint(0, 2) if rank is None else rank), tf.string, fed=0.8)


def any_dtype(d):
    return tf.as_dtype(d.one("float32 float32 float64 int32 int64"))


@scene(2)
def sequences(d):
    start, end, delta = (d.fresh((), any_dtype(d)).array for _ in range(3))
    op = d.one(
        "Range LinSpace Fill BroadcastArgs BroadcastGradientArgs UnravelIndex InvertPermutation"
    )
    shape = d.dims(d.randint(0, 3))
    if op == "Range":
        return d.op(op, start, end.astype(start.dtype), delta.astype(start.dtype))
    if op == "LinSpace":
        return d.op(op, start, end.astype(start.dtype), d.dim())
    if op == "Fill":
        return d.op(op, list(shape), start)
    if op == "UnravelIndex":
        return d.op(op, d.indices(d.dims(d.randint(0, 1)), int(np.prod(shape))), list(shape))
    if op == "InvertPermutation":
        return d.op(op, d.permutation(d.dim()))
    return d.op(op, list(shape), list(d.compatible(shape)))


@scene(3)
def map_strings(d):
    op = d.one("""StringLower StringUpper StringStrip StringLength StringToHashBucket EncodeBase64
        StringToHashBucketFast StringToHashBucketStrong StaticRegexFullMatch StaticRegexReplace""")
    y = d.op(
        op,
        text(d),
        encoding=d.choice(["", "utf-8"]),
        num_buckets=d.choice([1, 7, 1 << 40]),
        key=d.ints(2, 0, 1 << 60),
        pattern=d.choice(["", "a*", "(.)b", r"\w+", "^|$", r"\pL"]),
        rewrite=d.choice(["", "-", r"\0\0", r"\1"]),
    )
    return [d.op("DecodeBase64", y), y] if op == "EncodeBase64" else y


@scene(3)
def cut_and_join(d):
    op = d.one("Substr StringJoin ReduceJoin UnsortedSegmentJoin StringSplit StringSplitV2")
    x, separator = text(d, 1 if "Split" in op else None), d.choice([b"", b",", b" ", b"ab", b", "])
    if op == "Substr":
        x = d.given(np.array(d.choices(WORDS[3:], k=x.size), object).reshape(x.shape), fed=0.8)
        shape = d.narrower(x.shape)
        return d.op(op, x, d.indices(shape, 2, -1), d.indices(shape, 5, -1))
    if op == "StringJoin":
        return d.op(op, (x, d.fresh(d.choice([(), x.shape]), tf.string)), separator=separator)
    if op == "ReduceJoin":
        return d.op(op, x, d.axes(x.rank), separator=separator)
    if op == "UnsortedSegmentJoin":
        return d.op(op, x, d.indices(x.shape[: d.randint(1, 2)], 3), 3, separator=separator)
    return d.op(op, x, separator, maxsplit=d.randint(-1, 2))


@scene()
def parse_numbers(d):
    words = b"0|-0|+7| 12 |1e3|.5|5.|-inf|NaN|0x1F|1e-60|1e60|2147483648|007|-1".split(b"|")
    if d.chance(0.7):
        return d.op("StringToNumber", np.array(d.choices(words, k=d.randint(0, 2)), object))
    records = [bytes(d.ints(8, 1, 60)) for _ in range(d.randint(0, 3))]
    return d.op("DecodeRaw", np.array(records, object), out_type=tf.as_dtype(d.one(ops.DTYPES[4:])))


def splits(d, size):
    return [0, *sorted(d.ints(d.randint(0, 3), 0, size)), size]


@scene(2)
def unicode(d):
    attrs = {"replacement_char": d.choice([0xFFFD, 63]), "input_encoding": "UTF-8"}
    if d.chance(0.6):
        return d.op(d.one("UnicodeDecode UnicodeDecodeWithOffsets"), text(d), **attrs)
    codes = d.choices([1, 65, 0xE9, 0xD800, 0xFDD0, 0xFFFE, 0x1F600, 0x110000, -1], k=d.dim())
    return d.op("UnicodeEncode", codes, splits(d, len(codes)), output_encoding="UTF-8", **attrs)


@scene()
def ngrams(d):
    x = text(d, 1)
    attrs = {"separator": "|", "left_pad": "<", "right_pad": d.choice(["", ">"])}
    widths = d.ints(d.randint(1, 2), 1, 4)
    return d.op(
        "StringNGrams",
        x,
        splits(d, x.size),
        ngram_widths=widths,
        pad_width=d.randint(-1, 2),
        **attrs,
    )


def sparse(d, shape, dtype, ordered=True):
    indices = np.argwhere(d.array(shape, "bool"))
    indices = indices if ordered else d.numbers.permutation(indices)
    return indices, d.fresh([len(indices)], dtype), np.int64(shape)


@scene(4)
def sparse_tensors(d):
    shape, dtype = d.dims(d.randint(1, 3)), any_dtype(d)
    op = d.one(
        "ToDense Reorder Reshape Slice Concat FillEmptyRows TensorDenseAdd TensorDenseMatMul"
    )
    indices, values, size = x = sparse(d, shape, dtype, op in ("Slice", "Concat") or d.chance())
    op = "Sparse" + op
    if op == "SparseToDense":
        return d.op(
            op, indices, size, values if d.chance() else d.fresh((), dtype), d.fresh((), dtype)
        )
    if op == "SparseReshape":
        return d.op(op, indices, size, d.choice([[-1], [shape[-1], -1], [1, *shape[::-1]]]))
    if op == "SparseSlice":
        return d.op(op, *x, d.ints(len(shape), 0, 2), d.ints(len(shape), 0, 5))
    if op == "SparseConcat":
        return d.op(
            op, *zip(x, sparse(d, shape, dtype), strict=True), concat_dim=d.axis(len(shape))
        )
    if op == "SparseTensorDenseMatMul":
        return d.op(op, *x, d.fresh(d.sample([d.choice(shape), d.dim()], 2), dtype))
    if op == "SparseReorder":
        return d.op(op, *x)
    return d.op(op, *x, d.fresh(shape if op.endswith("Add") else (), dtype))


@scene(2)
def crosses(d):
    rows, dtypes = d.randint(1, 3), [tf.as_dtype(d.one("string int64")) for _ in range(3)]
    parts = [(part,) for part in sparse(d, (rows, 3), dtypes[0])]
    dense = (d.fresh((rows, d.randint(0, 2)), dtypes[1]),)
    out = tf.as_dtype(d.one("string int64"))
    attrs = {"num_buckets": d.choice([0, 11]), "hash_key": d.getrandbits(40)}
    op = d.one("SparseCross SparseCrossV2 RaggedCross")
    if op == "SparseCross":
        return d.op(op, *parts, dense, out_type=out, **attrs)
    if op == "SparseCrossV2":
        return d.op(op, *parts, dense, d.given(np.array(b"+", object), fed=0))
    ragged = (d.fresh([4], dtypes[2]),), (np.int64([0, *sorted(d.ints(rows - 1, 0, 4)), 4]),)
    order = "".join(d.sample("RSD", 3))
    attrs |= {"out_values_type": out, "out_row_splits_type": tf.int64}
    return d.op(op, *ragged, *parts, dense, input_order=order, **attrs)


@scene(3)
def ragged_tensors(d):
    values = d.fresh(d.dims(d.randint(1, 2)), any_dtype(d))
    rows = np.int64(splits(d, values.shape[0]))
    ids = np.repeat(np.arange(len(rows) - 1), np.diff(rows))
    op = "Ragged" + d.one("TensorToSparse TensorToTensor Gather Range FillEmptyRows")
    if op == "RaggedTensorToSparse":
        return d.op(op, (rows,), values)
    if op == "RaggedGather":
        shape = d.dims(d.randint(1, 2))
        return d.op(
            op, (rows,), values, d.indices(shape, len(rows) - 1), OUTPUT_RAGGED_RANK=len(shape)
        )
    if op == "RaggedRange":
        return d.op(op, *(d.fresh(d.choice([(), (3,)]), values.dtype) for _ in range(3)))
    if op == "RaggedFillEmptyRows":
        return d.op(op, ids, values, len(rows), d.fresh((), values.dtype))
    shape = d.choice([-1, d.ints(values.rank + 1, -1, 3)])
    default = d.fresh(d.narrower(values.shape[1:]), values.dtype)
    if d.chance():
        return d.op(op, shape, values, default, (rows,), row_partition_types=["ROW_SPLITS"])
    kinds = ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]
    return d.op(op, shape, values, default, (np.int64(len(rows)), ids), row_partition_types=kinds)


@scene(2)
def count(d):
    op = d.one("Bincount DenseBincount SparseBincount RaggedBincount")
    shape = d.dims(1 if op == "RaggedBincount" else d.randint(1, 2))
    before = []
    if op == "SparseBincount":
        indices, _, size = sparse(d, shape, tf.int32)
        before, shape = [indices], (len(indices),)
    elif op == "RaggedBincount":
        before = [splits(d, shape[0])]
    values = d.given(np.abs(d.array(shape, "int32")), fed=0.8)
    weights = d.fresh(d.choice([shape, (0,)]), any_dtype(d))
    return d.op(
        op, *before, values, *([size] if op == "SparseBincount" else []), d.randint(0, 6), weights
    )


@scene()
def examples(d):
    def record():
        example = tf.train.Example()
        feature = example.features.feature
        if d.chance(0.8):
            feature["f"].float_list.value.extend(d.array([2], "float32"))
        for key, values in (("i", d.ints(d.randint(0, 3), -9, 9)), ("r", d.ints(d.dim(), 0, 9))):
            feature[key].int64_list.value.extend(values)
        return example.SerializeToString(deterministic=True)

    def keys(*names):
        return d.given(np.array(names, object), fed=0, dtype=tf.string)

    records = np.array(record() if d.chance(0.3) else [record() for _ in range(d.dim())], object)
    need(not any(r.endswith(b"\0") for r in records.flat))  # which an .npy file would lose
    varying = d.chance(0.3)
    return d.op(
        "ParseExampleV2",
        d.given(records, fed=0.8),
        *(keys(), keys(b"i"), keys(b"f"), keys(b"r")),
        (d.fresh(() if varying else (2,), tf.float32),),
        num_sparse=1,
        sparse_types=[tf.int64],
        ragged_value_types=[tf.int64],
        ragged_split_types=[tf.as_dtype(d.one("int32 int64"))],
        dense_shapes=[[None] if varying else [2]],
    )


@scene()
def sequence_examples(d):
    width = d.randint(1, 3)

    def record():
        example = tf.train.SequenceExample()
        example.context.feature["c"].int64_list.value.extend(d.ints(d.randint(0, 2), 1, 9))
        for key in d.sample("sdr", d.randint(1, 3)):
            for _ in range(d.randint(0, 3)):
                step = example.feature_lists.feature_list[key].feature.add()
                step.int64_list.value.extend(d.ints(width if key == "d" else d.dim(), 1, 9))
        return example.SerializeToString(deterministic=True)

    def keys(names):
        return d.given(np.array(names.split(), object), fed=0, dtype=tf.string)

    records = np.array(record() if d.chance(0.3) else [record() for _ in range(d.dim())], object)
    need(not any(r.endswith(b"\0") for r in records.flat))
    lists = ["sparse_types", "dense_types", "ragged_value_types"]
    outputs = d.op(
        "ParseSequenceExampleV2",
        d.given(records, fed=0.8),
        *map(keys, ["", "c", "", "", "s", "d", "r"]),
        np.array([d.chance(0.8)]),
        (),
        **dict.fromkeys(["Ncontext_sparse", "Nfeature_list_sparse", "Nfeature_list_dense"], 1),
        **{f"feature_list_{name}": [tf.int64] for name in lists},
        feature_list_ragged_split_types=[tf.as_dtype(d.one("int32 int64"))],
        feature_list_dense_shapes=[[width]],
        context_sparse_types=[tf.int64],
        context_ragged_value_types=[],
        context_ragged_split_types=[],
        context_dense_shapes=[],
    )
    if records.ndim == 0:  # TensorFlow leaves the splits into records unset
        unset = outputs.pop(-2)
        d.values = [value for value in d.values if value is not unset]
    return outputs


@scene(2)
def seeded(d):
    seed, shape = d.ints(2, -9, 1 << 30), list(d.dims(d.randint(0, 2)))
    op = "StatelessRandom" + d.one("Uniform Normal UniformInt")
    bounds = [np.int32(x) for x in (-3, d.randint(0, 99))] * op.endswith("Int")
    attrs = {} if bounds else {"dtype": tf.as_dtype(d.one("float16 float32 float64"))}
    if d.chance():
        return d.op(op, shape, seed, *bounds, **attrs)
    key, counter = d.op("StatelessRandomGetKeyCounter", seed)
    return d.op(op + "V2", shape, key, counter, d.choice([1, 3]), *bounds, **attrs)


@scene()
def dequantize(d):
    dtype = d.choice([tf.qint8, tf.quint8, tf.qint16, tf.quint16])
    levels = d.array(d.dims(d.randint(0, 2)), dtype.name[1:], specials=True)
    low, high = d.choice([(-6, 6), (0, 1), (-1, 0), (0.5, 2), (-0.3, 1.7), (1, 1)])
    x = d.given(levels.view(dtype.as_numpy_dtype), dtype=dtype)
    return d.op("Dequantize", x, low, high, axis=-1, dtype=tf.float32)


@scene(2)
def suppress(d):
    count = d.dim()
    boxes = np.float32(d.numbers.integers(0, 6, (count, 4)) / 4)
    # TensorFlow's versions break ties in different ways.
    scores = np.float32(d.permutation(count)) / 8 - 0.25
    limit, overlap, least = d.randint(0, 6), np.float32(d.choice([0, 0.3, 1])), np.float32(0)
    version = d.randint(1, 6)
    if version == 6:
        inputs = boxes.reshape(1, -1, 1, 4), np.stack([scores, scores[::-1] + 1 / 16], 1)[None]
        return d.op("CombinedNonMaxSuppression", *inputs, limit, d.randint(1, 6), overlap, least)
    extra = [overlap, least, np.float32(d.choice([0, 0.5]))][: [0, 1, 2, 2, 3][version - 1]]
    op = "NonMaxSuppression" + f"V{version}" * (version > 1)
    return d.op(op, boxes, scores, limit, *extra, iou_threshold=overlap)


@scene(2)
def recurrent(d):
    steps, batch, width, cells = d.ints(4, 1, 3)

    def floats(*shapes):
        return [d.fresh(shape, tf.float32) for shape in shapes]

    x, state, joined = (batch, width), (batch, cells), width + cells
    op = d.one("LSTMBlockCell BlockLSTM BlockLSTMV2 GRUBlockCell CTCGreedyDecoder")
    if op == "CTCGreedyDecoder":
        logits = d.fresh((steps + 2, batch, cells), tf.float32)
        return d.op(op, logits, d.ints(batch, 0, steps + 2), blank_index=d.axis(cells))
    if op == "GRUBlockCell":
        return d.op(
            op, *floats(x, state, (joined, 2 * cells), (joined, cells), [2 * cells], [cells])
        )
    rest = floats(state, state, (joined, 4 * cells), [cells], [cells], [cells], [4 * cells])
    first = floats(x) if op == "LSTMBlockCell" else [steps, *floats((steps, *x))]
    return d.op(
        op, *first, *rest, forget_bias=d.choice([0, 1]), cell_clip=d.choice([-1, 0, 0.5, 3])
    )


@scene()
def audio(d):
    samples = d.fresh((d.randint(4, 80), d.randint(1, 2)), tf.float32)
    spectrum = d.op(
        "AudioSpectrogram", samples, window_size=d.randint(2, 40), stride=d.randint(1, 9)
    )
    if d.chance():
        return spectrum
    limits = {"lower_frequency_limit": d.choice([20, 300]), "upper_frequency_limit": 3000}
    counts = {"filterbank_channel_count": d.randint(3, 6), "dct_coefficient_count": d.randint(1, 3)}
    return d.op("Mfcc", spectrum, 8000, **limits, **counts)


@scene()
def fused_layers(d):
    x = d.fresh((d.dim(), 4, 6, d.dim()), tf.float32, fed=0.9)
    if d.chance():
        y = d.op("SpaceToBatch", x, d.choices([[0, 0], [1, 1], [2, 0]], k=2), block_size=2)
        return d.op("BatchToSpace", y, d.indices((2, 2), 2), block_size=2), y
    need(x.size > 0)
    x = d.op("Slice", x, [0] * 4, [1, -1, -1, -1])  # TensorFlow gets all later images wrong
    pads = [[0, 0], d.ints(2, 0, 2), d.ints(2, 0, 2), [0, 0]]
    weights = d.fresh((*d.ints(2, 1, 3), x.shape[3], 2), x.dtype)
    return d.op("FusedPadConv2D", x, pads, weights, strides=[1, *d.ints(2, 1, 2), 1])


@scene()
def computed_patterns(d):
    pattern = d.choice([b"", b"a*", b"(.)b", rb"\w+", b"^|$"])
    if d.chance():
        return d.op("RegexFullMatch", text(d), pattern)
    return d.op("RegexReplace", text(d), pattern, d.choice([b"", rb"\0\0", rb"\1"]))


@scene()
def decode_wav(d):
    samples = d.fresh((d.randint(1, 9), d.randint(1, 2)), tf.float32, fed=0)
    contents = tf.audio.encode_wav(samples.tensors[0] / 3, 8000).numpy()
    wanted = {"desired_channels": d.choice([-1, 1, 3]), "desired_samples": d.choice([-1, 1, 12])}
    return d.op("DecodeWav", d.given(np.array(contents, object), fed=0), **wanted)


@scene(2)
def decode_image(d):
    modes = {"JPEG": "L RGB CMYK", "PNG": "1 L LA P RGB RGBA", "GIF": "L P", "BMP": "L RGB RGBA"}
    kind = d.choice(list(modes))
    width, height = d.ints(2, 1, 40)
    image = image_files.picture(d.one(modes[kind]), width, height, d.randrange(99))
    file = image_files.encode(image, kind, quality=d.randint(5, 100), subsampling=d.randrange(3))
    op = d.choice(["DecodeImage", "Decode" + kind.title(), "DecodeAndCropJpeg"])
    top, left = d.randrange(height), d.randrange(width)
    window = [top, left, d.randint(1, height - top), d.randint(1, width - left)]
    return d.op(
        op,
        # An .npy file drops the zero bytes that end a string.
        d.given(np.array(file, object), fed=0 if file.endswith(b"\0") else 0.8),
        *[window] * ("Crop" in op),
        channels=d.choice([0, 1, 3, 4]),
        ratio=d.choice([1, 1, 2, 4, 8]),
        acceptable_fraction=1.0,
        dct_method=d.choice(["", "INTEGER_FAST", "INTEGER_ACCURATE"]),
    )


@scene()
def beam_search(d):
    steps, batch, classes = d.ints(3, 1, 9)
    # Not in eighths, since the order of equally likely paths is open.
    logits = d.numbers.normal(0, 2, (steps, batch, classes)).astype(d.one("float32 float64"))
    sizes = {"beam_width": d.randint(1, 12), "top_paths": d.randint(1, 3)}
    return d.op("CTCBeamSearchDecoder", logits, d.ints(batch, 0, steps), **sizes)


@scene()
def sample_classes(d):
    logits = d.fresh((d.dim(), d.randint(1, 5)), tf.as_dtype(d.one("float32 float64")))
    return d.op("StatelessMultinomial", logits, d.dim(), d.ints(2, 0, 99))
