#!/usr/bin/env python3
"""Checks every supported op against TensorFlow's registry: graph_def_audit.py build/sluice-worker

A node with all its inputs and attributes must import. With any one attribute given a value of
the wrong type it must not, which shows that the attribute is read, unless it is listed here.
Without the attributes that have defaults it must import, and without any other it must not.
"""

import re
import sys
from pathlib import Path

import harness
from graph_def_draft import op_def_library, op_def_registry, tf, v1

# Besides these, the attributes that only give the number or the dtypes of the inputs.
UNREAD = {
    # Hints, and what concerns gradients or the wording of messages.
    "*": """use_locking use_cudnn_on_gpu allowed_devices config config_proto executor_type grad_a
        grad_b grad_x grad_y a_is_sparse b_is_sparse sparse_gradient initial_num_buckets
        max_load_factor debug_name tensor_array_name""",
    "BatchFunction|Print|PrintV2": "*",
    "Assert": "summarize",
    "PreventGradient": "message",
    # They follow from the inputs or from other attributes.
    "Angle|Complex|ComplexAbs|Imag|Real": "Tout",
    "I?RFFT.*": "Tcomplex Treal",
    ".*(If|Case|PartitionedCall)": "Tout output_shapes",
    "(Host)?Const": "dtype",
    "AccumulateNV2": "shape",
    "ParseExampleV2|ParseSingleExample": "num_sparse",
    "ParseSequenceExample(V2)?": """Ncontext_sparse Ncontext_dense Nfeature_list_sparse
        Nfeature_list_dense""",
    "SparseCross|RaggedCross": "hashed_output internal_type",
    # These are read only for a feed.
    "Placeholder.*": "dtype shape",
    # They can only fail a run, or leave its result open.
    "(Resource)?Gather": "validate_indices",
    "Assign(VariableOp)?": "validate_shape",
    "TensorArrayV3": "clear_after_read identical_element_shapes",
    "TopK(V2)?": "sorted",
    "Empty": "init",
}
# TensorFlow requires these, but hand-written files leave them out. The inputs fix the types.
OPTIONAL = {
    "Variable(V2)?|VarHandleOp": "shape",
    "ReadVariableOp|TensorArray(Concat|Gather|Read)V3|StatelessRandomUniformInt.*": "dtype",
    "ResourceGather(Nd)?": "dtype",
    "TensorList(Concat.*|Gather|GetItem|PopBack|Stack)": "element_dtype",
    "LookupTableExport.*": "Tkeys Tvalues",
    # The first version has no ragged features, and is lowered alike.
    "ParseExampleV2": "ragged_value_types ragged_split_types",
}
FUNCTION = v1.NameAttrList(name="same")
BY_TYPE = {"int": 1, "float": 1.0, "bool": False, "string": "", "shape": [], "func": FUNCTION}
BY_TYPE |= {"tensor": tf.make_tensor_proto(1.0), "list(func)": [FUNCTION]}
BY_NAME = {"input_encoding": "UTF-8", "equation": "a->a", "input_order": "RSD", "ksize": []}
BY_NAME |= {"key_dtype": tf.int64, "dense_shapes": [[]], "row_partition_types": ["ROW_SPLITS"]}
BY_NAME |= {"Tcaptured": [], "sparse_keys": ["a"], "dense_keys": ["b"]}
# The inputs that Sluice needs as constants.
CONSTANTS = {"ksize": [1] * 4, "strides": [1] * 4, "sep": "", "empty_key": 0, "deleted_key": 1}
CONSTANTS |= dict.fromkeys(["sparse_keys", "dense_keys", "ragged_keys"], "key")
CONSTANTS |= {
    f"{part}_{form}_keys": []
    for part in ("context", "feature_list")
    for form in ("sparse", "dense", "ragged")
} | {"feature_list_dense_missing_assumed_empty": []}
CONSTANTS |= dict.fromkeys(["tensor_names", "shape_and_slices"], "")
# A GraphDef has no folder to read from. tests/runtime/saved_model_test.cc covers these.
NEED_A_FOLDER = {"InitializeTableFromTextFile", "InitializeTableFromTextFileV2"}


def supported_ops():
    page = (Path(__file__).parents[2] / "docs/ops.md").read_text()
    count, table = re.search(r"## TensorFlow: (\d+) ops(.*?)\n## ", page, re.S).groups()
    ops = re.findall(r"\b_?[A-Z]\w+", table)
    assert len(ops) == int(count)
    return ops


def some_value(attr):
    allowed = attr.allowed_values.list
    if attr.name in BY_NAME:
        value = BY_NAME[attr.name]
    elif attr.HasField("default_value"):
        return attr.default_value
    elif "type" in attr.type:
        value = tf.float32 if not allowed.type or 1 in allowed.type else allowed.type[0]
        value = value if attr.type == "type" else [value]
    else:
        value = allowed.s[0] if allowed.s else BY_TYPE.get(attr.type, [])
    return op_def_library.value_to_attr_value(value, attr.type, attr.name)


def graph_with(schema):
    """Its last node has the op. The output waits for it and for an input that is not fed."""
    graph = v1.GraphDef()
    function = graph.library.function.add(signature={"name": "same"}, ret={"y": "x"})
    function.signature.input_arg.add(name="x")
    function.signature.output_arg.add(name="y")
    graph.node.add(name="unfed", op="Placeholder")
    graph.node.add(name="output", op="Identity", input=["unfed", "^node"])
    attrs = {attr.name: some_value(attr) for attr in schema.attr}
    inputs = []
    for arg in schema.input_arg:
        if arg.type_list_attr:
            dtypes = attrs[arg.type_list_attr].list.type
        else:
            count = attrs[arg.number_attr].i if arg.number_attr else 1
            dtypes = [arg.type or attrs[arg.type_attr].type] * count
        for dtype in dtypes:
            inputs.append(f"input{len(inputs)}")
            node = graph.node.add(
                name=inputs[-1], op="Placeholder", attr={"dtype": {"type": dtype}}
            )
            if arg.name in CONSTANTS:
                node.op = "Const"
                node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(CONSTANTS[arg.name], dtype))
    graph.node.add(name="node", op=schema.name, input=inputs, attr=attrs)
    return graph


def is_listed(table, schema, name):
    listed = [names for ops, names in table.items() if ops == "*" or re.fullmatch(ops, schema.name)]
    return not {name, "*"}.isdisjoint(" ".join(listed).split())


def may_be_unread(schema, name):
    if any(name in (a.type_attr, a.number_attr, a.type_list_attr) for a in schema.input_arg):
        return True
    return is_listed(UNREAD, schema, name)


def problems(schema, worker):
    def answer(without=(), **changed):
        graph = graph_with(schema)
        for name in without:
            del graph.node[-1].attr[name]
        for name, value in changed.items():
            graph.node[-1].attr[name].CopyFrom(value)
        case = harness.Case("pb", graph.SerializeToString(), {}, ["output"], 0, str)
        return worker.ask(case)[0][1].decode()

    if "must be fed" not in (message := answer()):
        yield message
    defaults = [attr.name for attr in schema.attr if attr.HasField("default_value")]
    if "must be fed" not in (message := answer(without=defaults)):
        yield f"without its defaults: {message}"
    for attr in schema.attr:
        name = attr.name
        if may_be_unread(schema, name):
            continue
        wrong = v1.AttrValue(i=1) if "float" in attr.type else v1.AttrValue(f=1)
        if f"attribute '{name}' is of the wrong type" not in (message := answer(**{name: wrong})):
            yield f"does not read {name}: {message}"
        if name not in defaults and not is_listed(OPTIONAL, schema, name):
            if f"attribute '{name}' is missing" not in (message := answer(without=[name])):
                yield f"does not require {name}: {message}"


def main():
    worker = harness.Worker(Path(sys.argv[1]))
    ops = [op for op in supported_ops() if op not in NEED_A_FOLDER]
    found = [f"{op}: {text}" for op in ops for text in problems(op_def_registry.get(op), worker)]
    print(*found, f"{len(ops)} ops, {len(found)} problems", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
