"""Matrix products and recurrent cells."""

from __future__ import annotations

import numpy as np
import tensorflow as tf
from table import Table, floats, ints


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


GROUPS = [products, recurrent, einsums, determinants]
