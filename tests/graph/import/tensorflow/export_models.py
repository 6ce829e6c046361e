#!/usr/bin/env python3
"""Exports whole models as case folders, with TensorFlow's answers.

    tests/graph/import/tensorflow/export_models.py /tmp/models [NAME...]
    tests/check_cases.py build/sluice /tmp/models

The weights are random, and the folders too large to keep in the repository.
"""

from __future__ import annotations

import functools
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from table import floats, ints

# Writes a SavedModel into the folder and returns inputs for it.
Exporter = Callable[[Path], dict[str, Any]]
EXPORTERS: dict[str, Exporter] = {}


def export_keras(model: Any, folder: Path, *inputs: Any) -> dict[str, Any]:
    """Untrained, a deep model forgets its input and any engine would match it.

    So the biases and scales are shaken, and the batch norms learn the input's moments.
    """
    for weight in model.trainable_weights:
        if len(weight.shape) == 1:
            weight.assign_add(floats(*weight.shape, low=-0.2, high=0.2))
    norms = [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(inputs[0] if len(inputs) == 1 else inputs, training=True)
    model.export(folder, verbose=False)
    return {tensor.name: value for tensor, value in zip(model.inputs, inputs, strict=True)}


def application(name: str, size: int, **options: Any) -> None:
    def export(folder: Path) -> dict[str, Any]:
        image = keras.Input((size, size, 3), name="image")
        build = getattr(keras.applications, name)
        model = build(weights=None, include_top=False, input_tensor=image, **options)
        return export_keras(model, folder, floats(4, size, size, 3, low=0, high=255))

    EXPORTERS[name] = export


def sequential(name: str, x: Any, build: Callable[[], list[Any]]) -> None:
    def export(folder: Path) -> dict[str, Any]:
        value = tf.constant(x)
        y = first = keras.Input(value.shape[1:], dtype=value.dtype.name, name="x")
        for layer in build():
            y = layer(y)
        return export_keras(keras.Model(first, y), folder, x)

    EXPORTERS[name] = export


def function(**inputs: Any) -> Callable[[Callable[..., Any]], None]:
    """Exports a tf.function. It gets a module with variables `w` and `cache`."""

    def register(body: Callable[..., Any]) -> None:
        def export(folder: Path) -> dict[str, Any]:
            module = tf.Module()
            module.w = tf.Variable(floats(8, 8, low=-0.5, high=0.5))
            module.cache = tf.Variable(tf.zeros([6, 8]))
            specs = {
                key: tf.TensorSpec([None] * np.ndim(x), tf.constant(x).dtype, key)
                for key, x in inputs.items()
            }
            module.call = tf.function(functools.partial(body, module))
            tf.saved_model.save(module, folder, module.call.get_concrete_function(**specs))
            return inputs

        EXPORTERS[body.__name__] = export

    return register


application("EfficientNetB0", 64)
application("EfficientNetV2B0", 64)
application("ConvNeXtTiny", 32)
application("MobileNetV3Small", 64)
application("DenseNet121", 64)
application("Xception", 71)
application("NASNetMobile", 64)

sequential(
    "stacked_recurrent",
    floats(2, 7, 5),
    lambda: [
        layers.SimpleRNN(6, return_sequences=True, go_backwards=True),
        layers.Bidirectional(layers.LSTM(5, return_sequences=True), merge_mode="ave"),
        layers.RNN([layers.GRUCell(4, reset_after=False), layers.LSTMCell(3)]),
    ],
)
sequential(
    "video",
    floats(2, 4, 8, 8, 2),
    lambda: [
        layers.ConvLSTM2D(3, 3, padding="same", return_sequences=True),
        layers.Conv3D(4, 2, activation="mish"),
        layers.Conv3DTranspose(2, 2, strides=2),
        layers.AveragePooling3D(2),
        layers.TimeDistributed(layers.GlobalMaxPooling2D()),
    ],
)
sequential(
    "image_layers",
    floats(2, 13, 11, 3),
    lambda: [
        layers.Resizing(16, 16, interpolation="bicubic"),
        layers.CenterCrop(12, 12),
        layers.Normalization(mean=[0.1, 0.2, 0.3], variance=[1.0, 2.0, 3.0]),
        layers.SeparableConv2D(8, 3, dilation_rate=2, depth_multiplier=2),
        layers.GroupNormalization(2),
        layers.PReLU(shared_axes=[1, 2]),
        layers.Conv2D(4, 3, groups=2, activation="hard_sigmoid"),
        layers.UpSampling2D(interpolation="bilinear"),
        layers.Cropping2D(1),
        layers.UnitNormalization(),
    ],
)
sequential(
    "audio",
    floats(2, 800),
    lambda: [
        layers.MelSpectrogram(128, 64, num_mel_bins=12, sampling_rate=8000),
        layers.Permute((2, 1)),
        layers.Conv1D(6, 3, padding="causal", dilation_rate=2),
        layers.RMSNormalization(),
        layers.Conv1DTranspose(3, 3, strides=2),
    ],
)
sequential(
    "bucketed_features",
    floats(5, 3),
    lambda: [
        layers.Discretization([-1.0, 0.0, 0.5, 1.5]),
        layers.IntegerLookup(vocabulary=[4, 0, 2], num_oov_indices=2),
        layers.Hashing(7),
        layers.CategoryEncoding(7, output_mode="count"),
        layers.Dense(3),
    ],
)
sequential(
    "tf_idf_bigrams",
    np.array([["The cat sat."], ["A dog, a cat"], [""]], object),
    lambda: [
        layers.TextVectorization(
            ngrams=2,
            output_mode="tf_idf",
            vocabulary=["cat", "the cat", "a", "dog"],
            idf_weights=[0.5, 1.0, 0.25, 2.0],
        ),
        layers.Dense(3),
    ],
)


def attention(folder: Path) -> dict[str, Any]:
    ids = keras.Input((None,), dtype="int32", name="ids")
    memory = keras.Input((None, 16), name="memory")
    x = layers.Embedding(20, 16, mask_zero=True)(ids)
    x = layers.GroupQueryAttention(4, 4, 2)(x, x, use_causal_mask=True)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, memory))
    x = layers.Attention(use_scale=True)([x, memory]) + layers.AdditiveAttention()([x, memory])
    tokens = np.int32([[3, 9, 4, 0, 0], [7, 1, 1, 2, 19]])
    return export_keras(keras.Model([ids, memory], x), folder, tokens, floats(2, 6, 16))


EXPORTERS["attention"] = attention


def augmented_files(folder: Path) -> dict[str, Any]:
    """Each range is a single number, so that no answer depends on chance."""
    augment = keras.Sequential([
        layers.RandomRotation((0.1, 0.1)),
        layers.RandomZoom((0.2, 0.2), fill_mode="wrap"),
        layers.RandomTranslation((0.1, 0.1), (-0.2, -0.2), fill_mode="constant"),
        layers.RandomSaturation((0.3, 0.3)),
    ])  # fmt: skip

    def read(file: Any) -> Any:
        return tf.image.resize(tf.io.decode_image(file, 3, expand_animations=False), [16, 16])

    def serve(files: Any) -> Any:
        images = tf.map_fn(read, files, fn_output_signature=tf.float32)
        return tf.image.adjust_hue(augment(images, training=True), 0.2)

    augment(floats(1, 16, 16, 3))
    archive = keras.export.ExportArchive()
    archive.track(augment)
    archive.add_endpoint("serve", serve, [tf.TensorSpec([None], tf.string, "files")])
    archive.write_out(folder, verbose=False)
    pixels = ints(20, 30, 3, dtype=np.uint8, low=0, high=256)
    files = [encode(pixels).numpy() for encode in (tf.io.encode_jpeg, tf.io.encode_png)]
    return {"files": np.array(files, object)}


EXPORTERS["augmented_files"] = augmented_files


@function(x=floats(3, 8))
def loops_with_break(module: Any, x: Any) -> Any:
    steps = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for i in tf.range(30):
        if i % 3 == 1:
            continue
        x = tf.ensure_shape(tf.tanh(x @ module.w), [None, None]) * 0.9
        while tf.reduce_max(x) > 0.5:
            x *= 0.8
        steps = steps.write(steps.size(), x)
        if tf.norm(x) < 0.2:
            break
    return steps.stack()


@function(x=floats(1, 8), length=np.int32(5))
def decoder_with_cache(module: Any, x: Any, length: Any) -> Any:
    for i in tf.range(length):
        module.cache[i].assign(x[0])
        seen = module.cache[: i + 1]
        weights = tf.nn.softmax(tf.matmul(x, seen, transpose_b=True))
        x = tf.reshape(tf.sin(weights @ seen @ module.w * 3), tf.shape(x))
    return x, module.cache.read_value()


@function(points=floats(30, 2))
def k_means(module: Any, points: Any) -> Any:
    centers, moved = points[:3], tf.constant(1.0)
    while moved > 1e-6:
        nearest = tf.argmin(tf.norm(points[:, None] - centers, axis=-1), 1)
        updated = tf.math.unsorted_segment_mean(points, nearest, 3)
        updated = tf.reshape(updated, tf.shape(centers))
        centers, moved = updated, tf.reduce_max(tf.abs(updated - centers))
    return tf.sort(centers, 0), tf.argsort(centers[:, 0])


@function(values=floats(9, 8), lengths=np.int64([2, 0, 4, 3]))
def ragged_rows(module: Any, values: Any, lengths: Any) -> Any:
    rows = tf.RaggedTensor.from_row_lengths(values @ module.w, lengths)
    kept = tf.gather(rows, [3, 0, 2])[:, 1:]
    return tf.reduce_sum(rows, 1), tf.concat([kept, kept], 1).to_tensor()


@function(x=floats(4, 8), ids=ints(4, low=0, high=8))
def saliency(module: Any, x: Any, ids: Any) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(x)
        hidden = tf.nn.relu(tf.tanh(x @ module.w) @ module.w)
        score = tf.gather(tf.nn.softmax(tf.sigmoid(hidden)), ids, batch_dims=1)
    return tape.gradient(score, x)


def write_case(name: str, folder: Path) -> None:
    keras.utils.set_random_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    inputs = EXPORTERS[name](folder / "model")
    loaded = tf.saved_model.load(folder / "model")
    tensors = {key: tf.constant(value) for key, value in inputs.items()}
    outputs = {key: y.numpy() for key, y in loaded.signatures["serving_default"](**tensors).items()}
    for key, value in (inputs | outputs).items():
        np.save(folder / f"{key}.npy", value.astype("S") if value.dtype == object else value)
    spread = min(float(np.std(y)) for y in outputs.values())
    case = {
        "model": "model",
        "inputs": {key: f"{key}.npy" for key in inputs},
        "outputs": {key: f"{key}.npy" for key in outputs},
        "rtol": 1e-3,
        "atol": 1e-3 * spread,
    }
    (folder / "case.json").write_text(json.dumps(case, indent=1))
    print(f"{name}: the outputs' standard deviation is {spread:.3g}", flush=True)


if __name__ == "__main__":
    for chosen in sys.argv[2:] or EXPORTERS:
        write_case(chosen, Path(sys.argv[1]) / chosen)
