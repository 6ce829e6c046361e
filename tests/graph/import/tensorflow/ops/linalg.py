"""Matrix products, linear systems and recurrent cells."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from table import Table, complexes, floats, ints


def products(t: Table) -> None:
    t.op("MatMul", floats(2, 3), floats(3, 4))
    t.op("MatMul", floats(3, 2), floats(4, 3), transpose_a=True, transpose_b=True)
    t.op("MatMul", ints(2, 3), ints(3, 2))
    t.op("MatMul", floats(2, 0), floats(0, 3))
    t.op("MatMul", floats(2, 3, dtype=np.float64), floats(3, 1, dtype=np.float64))
    t.op("MatMul", floats(2, 3), floats(2, 3), fails=True)
    t.op("BatchMatMul", floats(2, 2, 3), floats(2, 4, 3), adj_y=True)
    t.op("BatchMatMulV2", floats(2, 1, 3, 2), floats(3, 3, 2), adj_x=True)
    t.op("SparseMatMul", floats(2, 3), floats(2, 3), transpose_b=True)
    t.op("Einsum", (floats(2, 3, 4), floats(4, 2, 2)), equation="abc,cde->abde")
    t.op("Einsum", (floats(2, 1, 3), floats(2, 3)), equation="...i,...i->...")
    t.op("Einsum", (floats(3, 3),), equation="ii->i")
    z = floats(2, 2) + 1j * floats(2, 2)
    t.op("BatchMatMulV2", z, z, adj_x=True)
    t.op("BatchMatMulV3", ints(1, 2, 3, dtype=np.int8), ints(3, 2, dtype=np.int8), Tout=tf.int32)
    t.op("MatMul", floats(3), floats(3, 2), fails=True)


def recurrent(t: Table) -> None:
    state = (floats(2, 3), floats(2, 3))
    weights = (floats(5, 12), floats(3), floats(3), floats(3), floats(12))
    t.op("LSTMBlockCell", floats(2, 2), *state, *weights)
    t.op("LSTMBlockCell", floats(2, 2), *state, *weights, use_peephole=True, cell_clip=0.5)
    for op in ("BlockLSTM", "BlockLSTMV2"):
        t.op(op, np.int64(3), floats(3, 2, 2), *state, *weights, use_peephole=True)
    t.case(
        "BlockLSTM_cut_short",
        lambda *inputs: tf.raw_ops.BlockLSTM.__wrapped__(*inputs).h,
        *(np.int64(2), floats(3, 2, 2), *state, *weights),
    )
    t.op("GRUBlockCell", floats(2, 2), state[0], floats(5, 6), floats(5, 3), floats(6), floats(3))
    t.op("CTCGreedyDecoder", floats(9, 3, 3), [9, 0, 6], merge_repeated=True)
    t.op("CTCGreedyDecoder", floats(5, 2, 3), [4, 5], blank_index=0)


def einsums(t: Table) -> None:
    for equation, *operands in (
        ("abc,cde->abde", (2, 2, 3), (3, 2, 2)),
        ("aecd,abcd->acbe", (1, 3, 2, 2), (1, 2, 2, 2)),
        ("...ij,...jk->...ik", (2, 1, 2, 3), (2, 3, 2)),
        ("i...,...->...", (2, 3), (3,)),
        ("ij,ij->", (2, 3), (2, 3)),
        ("i,j->ji", (2,), (3,)),
        ("iji->j", (2, 3, 2)),
        ("iij,jkl->ki", (2, 2, 3), (3, 2, 2)),
        ("abc,cd->abd", (0, 2, 3), (3, 2)),
    ):
        t.op("Einsum", tuple(floats(*shape) for shape in operands), equation=equation)
    t.op("Einsum", (floats(2, 3), floats(2, 3)), equation="ij,jk->ik", fails=True)
    t.op("Einsum", (floats(4, 2, 3), floats(3, 2, 5)), equation="ijk,jkl->il", fails=True)
    t.op("Einsum", (floats(2, 3),), equation="ii->i", fails=True)


def determinants(t: Table) -> None:
    t.op("MatrixDeterminant", floats(2, 3, 3))


def steady(*shape: int, dtype: Any = np.float32) -> Any:
    """Matrices that are far from singular, also within either triangle."""
    draw = complexes if np.dtype(dtype).kind == "c" else floats
    return draw(*shape, dtype=dtype) / 2 + (shape[-1] * np.eye(*shape[-2:])).astype(dtype)


def systems(t: Table) -> None:
    for dtype in np.float32, np.float64, np.complex64, np.complex128:
        a, b = steady(2, 4, 4, dtype=dtype), steady(2, 4, 3, dtype=dtype)
        for adjoint in False, True:
            t.op("MatrixInverse", a[:, ::-1], adjoint=adjoint)
            t.op("MatrixSolve", a[:, ::-1], b, adjoint=adjoint, shaped=adjoint)
            for lower in False, True:
                t.op("MatrixTriangularSolve", a[:, None], b, lower=lower, adjoint=adjoint)
        for rows, columns in (5, 3), (3, 5):
            sides = steady(2, rows, columns, dtype=dtype), steady(2, rows, 2, dtype=dtype)
            for weight, fast in (0, True), (0.7, True), (0.7, False):
                t.op("MatrixSolveLs", *sides, np.float64(weight), fast=fast)
    t.op("MatrixInverse", steady(70, 70))
    t.op("MatrixInverse", steady(2, 2, dtype=np.float16), tolerance=2e-3)
    t.op("MatrixSolve", steady(3, 3), floats(3, 150))
    t.op("MatrixSolveLs", np.ones((3, 2)), floats(3, 1, dtype="d"), np.float64(0), fast=False)
    for empty in floats(0, 2, 2), floats(2, 0, 0):
        t.op("MatrixInverse", empty)
        t.op("MatrixSolve", empty, empty)
    singular = np.float32([[1, 2], [2, 4]])
    t.op("MatrixInverse", singular, fails=True)
    t.op("MatrixInverse", floats(2, 3), fails=True)
    t.op("MatrixInverse", floats(2), fails=True)
    t.op("MatrixSolve", singular, floats(2, 1), fails=True)
    t.op("MatrixSolve", steady(2, 2), floats(3, 1), fails=True)
    for lower in False, True:
        t.op("MatrixTriangularSolve", np.float32([[1, 2], [3, 0]]), floats(2, 1), lower=lower)
    t.op("MatrixSolveLs", floats(3, 2), floats(3, 1), np.float64(-1), fails=True)
    t.case("expm", tf.linalg.expm, floats(2, 3, 3), tolerance=1e-4)


def factors(t: Table) -> None:
    for dtype in np.float32, np.float64, np.complex64:
        a = steady(2, 4, 4, dtype=dtype)
        positive = a @ a.conj().mT
        t.op("Cholesky", np.tril(positive))
        t.case("cholesky_solve", lambda x: tf.linalg.cholesky_solve(tf.linalg.cholesky(x), x + 1),
               positive)  # fmt: skip
        t.case("logdet", tf.linalg.logdet, positive)
    # TensorFlow leaves the upper triangle unset where it fails.
    t.case("indefinite", lambda x: tf.linalg.band_part(tf.linalg.cholesky(x), -1, 0),
           np.float32([[[1, 2], [2, 1]], [[4, 0], [2, 5]]]))  # fmt: skip
    t.op("Cholesky", floats(2, 3), fails=True)
    t.op("Lu", floats(3, 5, 5))
    t.op("Lu", floats(3, 3, dtype=np.float64), output_idx_type=tf.int64, shaped=False)
    t.op("Lu", np.zeros((2, 2), np.float32), fails=True)
    t.case("lu_solve", lambda a, b: tf.linalg.lu_solve(*tf.linalg.lu(a), b),
           steady(3, 3)[::-1], floats(3, 2))  # fmt: skip
    for dtype in np.complex64, np.complex128:
        t.op("Lu", complexes(3, 4, 4, dtype=dtype))
        t.op("LogMatrixDeterminant", complexes(5, 3, 3, dtype=dtype))
    t.op("Lu", np.ones((2, 2), np.complex64), fails=True)
    for a in floats(6, 3, 3), floats(2, 0, 0), np.float64([[1, 2], [2, 4]]):
        t.op("LogMatrixDeterminant", a)


GROUPS = [products, recurrent, einsums, determinants, systems, factors]
