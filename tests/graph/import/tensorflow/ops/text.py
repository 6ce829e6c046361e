"""Strings and serialized Examples."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from table import Table, floats

WORDS = [["Hello, World!", ""], ["  a  b\tc \n", "Grüße ΟΔΟΣ İ 世界"]]
LINES = ["a,b;;c,", "", ",", " x  y z ", "   ", "a<>b<><>c"]
BAD_UTF8 = [b"a\xffb", b"\xe2\x82", b"\xf0\x9f\x98\x80\x01", b"\xed\xa0\x80\xc0\xaf", b""]


def mappings(t: Table) -> None:
    for op in ("StringLower", "StringUpper"):
        t.op(op, WORDS)
        t.op(op, WORDS, encoding="utf-8")
    t.op("StringStrip", WORDS)
    for unit in ("BYTE", "UTF8_CHAR"):
        t.op("StringLength", WORDS, unit=unit)
        t.op("Substr", ["Grüße", "世界ab"], -3, 2, unit=unit)
        t.op("Substr", "Grüße", [0, 2, 5], [99, -1, 1], unit=unit)
    t.op("Substr", [["abc", "def"], ["ghi", "jkl"]], [0, 1], [1, 2])
    t.op("Substr", "abc", 4, 1, fails=True)
    t.op("StringJoin", (WORDS, "!", WORDS), separator="--")
    for axes in (0, -1, [0, 1], [1, 0], np.int32([])):
        t.op("ReduceJoin", WORDS, axes, separator="|")
    t.op("ReduceJoin", WORDS, 1, keep_dims=True)
    t.op("ReduceJoin", np.zeros((2, 0), "S1"), 1)
    t.op("UnsortedSegmentJoin", ["", "b", "c"], [2, 0, 2], 4, separator="+")
    t.op("UnsortedSegmentJoin", ["a"], [1], 1, fails=True)
    t.op("RegexFullMatch", WORDS, r"\pL+, .*|")
    t.op("RegexFullMatch", WORDS, "(", fails=True)
    t.op("StaticRegexFullMatch", WORDS, pattern=".*世.")
    t.op("RegexReplace", WORDS, r"(\w)(\w)", r"\2\1", replace_global=False)
    t.op("StaticRegexReplace", WORDS, pattern="[[:punct:]]|x*", rewrite="-")
    t.op("StringUpper", [b"a\xff", b"a\xe2\x82"], encoding="utf-8")


def hashes(t: Table) -> None:
    keys = ["é" * (n % 2) + "k" * n for n in (0, 1, 3, 7, 8, 14, 16, 17, 33, 65, 300)]
    t.op("StringToHashBucket", keys, num_buckets=2**62)
    t.op("StringToHashBucketFast", keys, num_buckets=2**62 + 1)
    t.op("StringToHashBucketStrong", keys, num_buckets=1000003, key=[133, -7])


def encodings(t: Table) -> None:
    numbers = np.float32([0, -1.5, 1e-7, 123456789, np.inf, np.nan])
    t.op("AsString", numbers)
    t.op("AsString", numbers, precision=2, scientific=True)
    t.op("AsString", numbers, shortest=True, width=9, fill="0")
    t.op("AsString", np.int64([-(2**63), 7]), width=4)
    t.op("AsString", np.uint8([200]))
    t.op("AsString", [True, False])
    t.op("StringToNumber", ["1", " -2.5e3 ", "inf", "nan", ".5"])
    t.op("StringToNumber", ["-9223372036854775808", " 12"], out_type=tf.int64)
    t.op("StringToNumber", ["2147483648"], out_type=tf.int32, fails=True)
    t.op("StringToNumber", [""], fails=True)
    t.op("StringFormat", (3, "a", ["b", "c"], np.float32([0.5, 2])), template="%s %s:%s %s")
    t.op("StringFormat", (np.arange(40).reshape(5, 8),), summarize=2)
    t.op("EncodeBase64", BAD_UTF8)
    t.op("EncodeBase64", BAD_UTF8, pad=True)
    t.op("DecodeBase64", ["YQ", "YQ==", "", "_-8"])
    t.op("DecodeBase64", ["a$"], fails=True)
    t.op("DecodeRaw", ["abcd", "efgh"], out_type=tf.int16, little_endian=False)
    t.op("DecodeRaw", "abcd", out_type=tf.uint8)
    t.op("DecodeRaw", ["abc"], out_type=tf.int16, fails=True)
    decode = partial(t.op, "UnicodeDecodeWithOffsets", BAD_UTF8, input_encoding="UTF-8")
    decode()
    decode(errors="ignore")
    t.op("UnicodeDecode", WORDS[1], input_encoding="UTF-8", Tsplits=tf.int32)
    decode(replace_control_characters=True, replacement_char=63)
    decode(errors="strict", fails=True)
    encode = partial(t.op, "UnicodeEncode", output_encoding="UTF-8")
    encode([71, 252, 19990, 128512, 0xD800, 0x110000], np.int64([0, 2, 2, 6]))
    encode([0xD800], np.int64([0, 1]), errors="strict", fails=True)
    t.case("characters", lambda x: tf.strings.unicode_split(x, "UTF-8").to_tensor(), WORDS[1])


def tokens(t: Table) -> None:
    for separator in (",", ",;", ""):
        t.op("StringSplit", LINES, separator)
        t.op("StringSplit", LINES, separator, skip_empty=False)
    for separator in (",", "<>", ""):
        for limit in (-1, 1, 3):
            t.op("StringSplitV2", LINES, separator, maxsplit=limit)
    t.op("StringSplitV2", np.zeros(0, "S1"), ",")
    for widths, pad, short in (
        ([1, 2], 0, False),
        ([3], -1, False),
        ([5], 1, True),
        ([3], 1, False),
    ):
        t.op(
            "StringNGrams",
            list("abcde"),
            np.int64([0, 4, 4, 5]),
            separator=" ",
            ngram_widths=widths,
            left_pad="<",
            right_pad=">",
            pad_width=pad,
            preserve_short_sequences=short,
        )
    for separator in ("", " "):
        t.op("StringSplitV2", [" a b", ""], separator, maxsplit=0)


def example(**features: list[Any] | None) -> bytes:
    message = tf.train.Example()
    for key, values in features.items():
        feature = message.features.feature[key]
        if values is not None:
            kind = {"s": feature.bytes_list, "f": feature.float_list, "i": feature.int64_list}
            kind[key[0]].SetInParent()
            kind[key[0]].value.extend(values)
    return bytes(message.SerializeToString(deterministic=True))


def parse(features: dict[str, Any], records: Any) -> Any:
    return tf.nest.flatten(tf.io.parse_example(records, features), expand_composites=True)


def examples(t: Table) -> None:
    first = example(s=[b"a", b""], f=[1, 2], i=[-1, 2**40, 3, 4], f2=[5])
    records = [first, b"", example(s=[], f=None, i=[7, 8]), first + example(f=[3, 4])]
    features = {
        "s": tf.io.VarLenFeature(tf.string),
        "f": tf.io.FixedLenFeature([1, 2], tf.float32, [[8, 9]]),
        "i": tf.io.FixedLenSequenceFeature([2], tf.int64, True, -5),
        "f2": tf.io.RaggedFeature(tf.float32),
    }
    for given in (records, first, np.zeros(0, "S1")):
        t.case("example", partial(parse, features), given)
    for wrong in ([2], tf.float32), ([3], tf.float32, [0.0] * 3), ([2], tf.int64, [0, 0]):
        t.case("example", partial(parse, {"f": tf.io.FixedLenFeature(*wrong)}), records, fails=True)
    t.case("example", partial(parse, {"s": features["s"]}), [first[:-1]], fails=True)

    record = tf.train.Example()
    record.features.feature["r"].int64_list.value.extend([1, 2])
    none = np.array([], object)
    t.case(
        "ragged_feature_of_one_record",
        lambda x: tf.raw_ops.ParseExampleV2(
            serialized=x,
            names=none,
            sparse_keys=none,
            dense_keys=none,
            ragged_keys=["r"],
            dense_defaults=[],
            num_sparse=0,
            sparse_types=[],
            ragged_value_types=[tf.int64],
            ragged_split_types=[tf.int32],
            dense_shapes=[],
        ),
        record.SerializeToString(),
    )


def sequence(context: bytes, **lists: list[list[Any] | None]) -> bytes:
    message = tf.train.SequenceExample.FromString(context)
    for key, steps in lists.items():
        features = message.feature_lists.feature_list[key].feature
        for values in steps:
            parsed = tf.train.Example.FromString(example(**{key: values}))
            features.append(parsed.features.feature[key])
    return bytes(message.SerializeToString(deterministic=True))


SEQUENCES = [
    sequence(example(i=[4], s=[b"x", b"y"]), f=[[1, 2], [3, 4]], s=[[b"a"], [], [b"b", b"c"]]),
    sequence(example(f=[0.5]), f=[], i=[[1], [2], [3]], s2=[[b"p"]]),
    sequence(b"", f=[[5, 6]], s=[None, [b"d"]], s2=[[b"q"], [b"r"]]),
]


def sequence_examples(t: Table) -> None:
    def parse_all(context: Any, lists: Any, records: Any, single: bool = False) -> Any:
        function = tf.io.parse_single_sequence_example if single else tf.io.parse_sequence_example
        return tf.nest.flatten(function(records, context, lists), expand_composites=True)

    steps = tf.io.FixedLenSequenceFeature
    context = {
        "i": tf.io.FixedLenFeature([], tf.int64, -1),
        "s": tf.io.VarLenFeature(tf.string),
        "f": tf.io.RaggedFeature(tf.float32),
    }
    lists = {
        "f": steps([2], tf.float32),
        "s": tf.io.VarLenFeature(tf.string),
        "s2": steps([], tf.string, allow_missing=True),
        "i": tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int64),
    }
    for wanted in (context, lists), (context, None), (None, lists):
        t.case("sequences", partial(parse_all, *wanted), SEQUENCES)
    # TensorFlow takes ragged features only from records of a known rank.
    regular = {"i": context["i"], "s": context["s"]}, {"f": lists["f"], "s": lists["s"]}
    for records in SEQUENCES, SEQUENCES[0]:
        t.case("sequences", partial(parse_all, *regular), records, shaped=False)
    t.case("no_sequences", partial(parse_all, context, lists), np.zeros(0, "S1"))
    for record in SEQUENCES:
        t.case("sequence", partial(parse_all, context, lists, single=True), record)
    for wrong in (
        {"f": steps([3], tf.float32)},
        {"f": steps([2], tf.int64)},
        {"i": steps([], tf.int64)},
        {"s": tf.io.VarLenFeature(tf.float32)},
    ):
        t.case("sequences", partial(parse_all, None, wrong), SEQUENCES, fails=True)
    required = {"i": tf.io.FixedLenFeature([], tf.int64)}
    t.case("sequences", partial(parse_all, required, None), SEQUENCES, fails=True)
    t.case("sequences", partial(parse_all, *regular), [SEQUENCES[0][:-1]], fails=True)


def older_sequence_examples(t: Table) -> None:
    keys = {"context_sparse_keys": ["s"], "context_dense_keys": ["i"]}
    keys |= {"feature_list_sparse_keys": ["s"], "feature_list_dense_keys": ["f", "s2"]}
    common = keys | {
        "feature_list_dense_missing_assumed_empty": ["s2"],
        "context_dense_defaults": [np.int64([-1])],
        "context_sparse_types": [tf.string],
        "context_dense_shapes": [[1]],
        "feature_list_sparse_types": [tf.string],
        "feature_list_dense_types": [tf.float32, tf.string],
        "feature_list_dense_shapes": [[2], []],
    }
    counts = {"N" + name.removesuffix("_keys"): len(value) for name, value in keys.items()}
    batched = partial(tf.raw_ops.ParseSequenceExample, debug_name=[], **common, **counts)
    t.case("ParseSequenceExample", lambda x: batched(serialized=x), SEQUENCES)
    single = partial(tf.raw_ops.ParseSingleSequenceExample, debug_name="", **common)
    for record in SEQUENCES:
        t.case("ParseSingleSequenceExample", lambda x: single(serialized=x), record)
    t.case("ParseSingleSequenceExample", lambda x: single(serialized=x), example(i=[1]), fails=True)


def formats(t: Table) -> None:
    numbers = [0.1, 1 / 3, 123456.7, 1e10, np.nan]
    for x in (*(np.array(numbers, dtype) for dtype in ("f4", "f8")), np.float16(0.1)):
        t.op("StringFormat", (x,), summarize=-1)
    for x in (floats(2, 0), np.zeros([0], bool), 1, [[1, 2]]):
        t.op("StringFormat", (x,), summarize=0)
    t.op("AsString", np.uint8([8]), fill="+")


GROUPS = [mappings, hashes, encodings, tokens, examples, formats]
GROUPS += [sequence_examples, older_sequence_examples]
