"""Beginnings of graphs with lists, variables and tables."""

import graph_def_ops as ops
from graph_def_draft import tf
from graph_def_scenes import any_dtype
from unfit import need

ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def lists(d):
    dtype, shape = any_dtype(d), d.dims(d.randint(0, 2))

    def pattern():
        return d.choice([-1, [d.choice([-1, dim]) for dim in shape]])

    def op(name, *inputs, **attrs):
        return d.op("TensorList" + name, *inputs, element_dtype=dtype, **attrs)

    items = d.choice(
        [
            lambda: op("Reserve", pattern(), d.randint(0, 4)),
            lambda: d.op("EmptyTensorList", pattern(), -1, element_dtype=dtype),
            lambda: op("FromTensor", d.fresh((3, *shape), dtype), pattern()),
            lambda: op(
                "ScatterV2", d.fresh((2, *shape), dtype), [2, 0], pattern(), d.choice([-1, 4])
            ),
        ]
    )()
    if shape and d.chance(0.2):
        items = op("Split", d.fresh((2 * shape[0], *shape[1:]), dtype), pattern(), [shape[0]] * 2)
    for _ in range(d.randint(0, 3)):
        items = d.choice(
            [
                lambda x: op("SetItem", x, d.randint(0, 3), d.fresh(shape, dtype)),
                lambda x: op("PushBack", x, d.fresh(shape, dtype)),
                lambda x: op("PopBack", x, pattern())[0],
                lambda x: op("Resize", x, d.randint(0, 4)),
                # In a gap, TensorFlow would leave empty float32 vectors rather than unset elements.
                lambda x: op("ScatterIntoExistingList", x, d.fresh((2, *shape), dtype), [1, 0]),
            ]
        )(items)
    return d.choice(
        [
            lambda: op("Stack", items, pattern(), num_elements=d.choice([-1, -1, 3])),
            lambda: op("GetItem", items, d.randint(0, 3), pattern()),
            lambda: op("Gather", items, d.ints(d.randint(0, 3), 0, 2), pattern()),
            lambda: op("ConcatV2", items, pattern(), d.ints(d.randint(0, 4), 0, 3)),
            lambda: op("Concat", items, element_shape=d.choice([None, [None, *shape[1:]]])),
        ][: 5 if shape else 3]  # scalars cannot be joined
    )(), op("Length", items)


def variables(d):
    dtype, shape = any_dtype(d), d.dims(d.randint(1, 2))
    handles = []
    for _ in range(2):
        names = {
            "container": d.choice(["", "", "c"]),
            "shared_name": d.choice(["", "v", ANONYMOUS]),
        }
        hints = {"debug_name": "", "allowed_devices": []}
        handles.append(d.unrun("VarHandleOp", dtype=dtype, shape=shape, **names, **hints))
        d.effect("AssignVariableOp", handles[-1], d.fresh(shape, dtype))
    for _ in range(d.randint(0, 2)):
        handle, kind = d.choice(handles), d.one("whole rows places")
        if kind == "whole":
            d.effect(
                d.one("AssignAddVariableOp AssignSubVariableOp"), handle, d.fresh(shape, dtype)
            )
        elif kind == "rows":
            outer = d.dims(d.randint(0, 1))
            updates = d.fresh(d.choice([(), outer + shape[1:]]), dtype)
            op = "ResourceScatter" + d.one("Update Add Sub Mul Min Max")
            d.effect(op, handle, d.indices(outer, shape[0]), updates)
        else:
            indices, result = ops.places(d, shape)
            need(indices.ndim > 1 and indices.shape[-1] > 0)
            op = "ResourceScatterNd" + d.one("Update Add Sub Min Max")
            d.effect(op, handle, indices, d.fresh(result, dtype), bad_indices_policy="")
    batch = d.randint(0, len(shape) - 1)
    rows = d.indices((*shape[:batch], 2), shape[batch])
    return [
        *(d.unrun("ReadVariableOp", handle, dtype=dtype) for handle in handles),
        d.unrun("ResourceGather", handles[0], rows, dtype=dtype, batch_dims=batch),
        d.unrun("VariableShape", handles[1]),
    ]


def tables(d):
    key, value = tf.as_dtype(d.one("string int64")), any_dtype(d)
    each = d.choice([(), (2,)])
    handles = [
        d.unrun(
            "MutableHashTableOfTensorsV2" if each else "MutableHashTableV2",
            container=d.choice(["", "", "c"]),
            shared_name=d.choice(["", "t", f"n{d.count}"]),
            key_dtype=key,
            value_dtype=value,
            value_shape=each,
        )
        for _ in range(2)
    ]
    for _ in range(d.randint(1, 3)):
        keys, op = d.fresh([d.dim()], key), d.one("Insert Insert Import Remove")
        values = [] if op == "Remove" else [d.fresh(keys.shape + each, value)]
        d.effect(f"LookupTable{op}V2", d.choice(handles), keys, *values)
    keys = d.fresh(d.dims(d.randint(0, 2)), key)
    default = d.fresh(d.choice([each, keys.shape + each]), value)
    found = d.unrun("LookupTableFindV2", handles[0], keys, default)
    return found, d.unrun("LookupTableSizeV2", handles[1])


def tensor_arrays(d):
    dtype, shape, size = any_dtype(d), d.dims(d.randint(1, 2)), d.randint(1, 3)
    declared = d.choice([None, shape, [None] * len(shape)])
    attrs = {"dtype": dtype, "element_shape": declared, "element_shape_except0": None}

    def op(name, *inputs, **more):
        return d.effect(f"TensorArray{name}V3", *inputs, **attrs, **more)

    handle, flow = op("", size, clear_after_read=False, tensor_array_name="")
    if d.chance(0.3):
        flow = op("Scatter", handle, d.permutation(size), d.fresh((size, *shape), dtype), flow)
    elif d.chance(0.3):
        whole = d.fresh((size * shape[0], *shape[1:]), dtype)
        flow = op("Split", handle, whole, [shape[0]] * size, flow)
    else:
        for index in d.permutation(size)[declared == shape :]:
            flow = op("Write", handle, index, d.fresh(shape, dtype), flow)
    return [
        op("Read", handle, d.randrange(size), flow),
        op("Gather", handle, d.ints(2, 0, size - 1), flow),
        op("Concat", handle, flow),
        op("Size", handle, flow),
    ]


def reference_variables(d):
    dtype, shape = any_dtype(d), d.dims(d.randint(1, 2))
    variables = []
    for _ in range(2):
        name = d.choice(["", "v", variables[0].name.split(":")[0] if variables else ""])
        op = d.one("Variable VariableV2")
        variables.append(d.unrun(op, shape=shape, dtype=dtype, container="", shared_name=name))
        d.effect("Assign", variables[-1], d.fresh(shape, dtype))
    variable, kind = d.choice(variables), d.one("whole rows slice")
    if kind == "whole":
        d.effect(d.one("AssignAdd AssignSub"), variable, d.fresh(shape, dtype))
    elif kind == "rows":
        updates = d.fresh(d.choice([(), (2, *shape[1:])]), dtype)
        op = "Scatter" + d.one("Update Add Sub Mul Min Max")
        d.effect(op, variable, d.indices([2], shape[0]), updates)
    else:
        bounds, masks = ops.subscripts(d, len(shape))
        part = d.op("StridedSlice", d.fresh(shape, dtype), *bounds, **masks)
        d.effect("StridedSliceAssign", variable, *bounds, part, **masks)
    return [d.unrun("Neg", variable) for variable in variables]


def fixed_tables(d):
    key, value = tf.as_dtype(d.one("string int32 int64")), any_dtype(d)
    names = {"container": "", "shared_name": ""}
    handle = d.unrun("HashTableV2", key_dtype=key, value_dtype=value, **names)
    keys = d.op("Unique", d.fresh([d.randint(1, 9)], key))[0]
    d.effect(
        d.one("InitializeTableV2 LookupTableImportV2"), handle, keys, d.fresh(keys.shape, value)
    )
    wanted = d.fresh(d.dims(d.randint(0, 2)), key)
    return d.unrun("LookupTableFindV2", handle, wanted, d.fresh((), value))


SCENES = [lists] * 4 + [variables] * 3 + [tables] * 2
SCENES += [tensor_arrays, reference_variables, fixed_tables]
