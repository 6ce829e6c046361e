"""Every supported op follows its newest schema, and reads all that any version of it offers."""

import itertools
import re
from pathlib import Path

import numpy as np
import onnx
from harness import OnnxTest, parse
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnxruntime.capi._pybind_state import get_all_operator_schema

ROOT = Path(__file__).parents[4]

# The inputs that Sluice refuses, by position.
REFUSED_INPUTS = {
    "Dropout": {2},  # unless it is a constant
}
# Inputs whose shape must be declared.
SHAPES = {"image_shape": [2], "theta": [1, 2, 3]}
SHAPES["GatherBlockQuantized.data"] = [1, 16]
# Optional inputs without which the node means nothing, or something that is refused.
NEEDED = {"Resize": {2}, "STFT": {3}, "MultiHeadAttention": {1, 2}, "GroupQueryAttention": {1, 2}}
NEEDED["LinearAttention"] = {4, 5}

BODY = onnx.parser.parse_graph("b (float x) => (float y) { y = Neg (x) }")
BRANCH = onnx.parser.parse_graph("b () => (float y) { y = Constant <value_float = 1.0> () }")
LOOP = onnx.parser.parse_graph("b (int64 i, bool c, float x) => (bool c, float x) {}")
# For attributes without a default: by op and name, by name, or by type.
VALUES = {
    "Loop.body": LOOP,
    "SequenceMap.body": onnx.parser.parse_graph("b (float x, float z) => (float x) {}"),
    "body": BODY,
    "TfIdfVectorizer.mode": "TF",
    "TreeEnsemble.nodes_modes": numpy_helper.from_array(np.uint8([0])),
    "SVMClassifier.classlabels_strings": ["a", "b"],
    "SVMClassifier.vectors_per_class": [1, 0],
    "CausalConvWithState.activation": "none",
    **dict.fromkeys(["GroupNorm.activation", "SkipGroupNorm.activation"], 1),
    "MatMulBnb4.block_size": 16,
    "activation": "Relu",
    "activations": ["Tanh"] * 3,
    "direction": "LEFT",
    "equation": "i",
    "nodes_modes": ["LEAF"],
    "DeformConv.kernel_shape": [1, 1],
    "type": helper.make_tensor_type_proto(TensorProto.FLOAT, None),
    "bits": 4,
    "is_test": 1,
    "format": "gguf:q4_0",
    **dict.fromkeys(["score_mod", "prob_mod"], BODY),
    "MatMulNBits.block_size": 16,
    **dict.fromkeys(["k_quant_type", "v_quant_type"], "NONE"),
    **dict.fromkeys(["do_rotary", "past_present_share_buffer", "sliding_window_cache"], 0),
    **dict.fromkeys(["ngram_counts", "class_ids", "target_ids", "leaf_targetids"], (0,)),
    **dict.fromkeys(["tree_roots", "nodes_truenodeids", "nodes_falsenodeids"], (0,)),
    AttributeProto.INT: 1,
    AttributeProto.INTS: [1],
    AttributeProto.FLOAT: 1.0,
    AttributeProto.FLOATS: [1.0],
    AttributeProto.STRING: "a",
    AttributeProto.STRINGS: ["a"],
    AttributeProto.TENSOR: numpy_helper.from_array(np.float32([1])),
    AttributeProto.GRAPH: BRANCH,
}


def supported_ops():
    page = (ROOT / "docs/ops.md").read_text().partition("## ONNX")[2]
    for key, names in re.findall(r"^\| ([\w.]+) \| (.*) \|$", page, re.MULTILINE):
        yield from ((key if "." in key else "", name) for name in names.split(", "))


def checked_versions():
    """The importer's record, by domain and name."""
    source = (ROOT / "graph/import/onnx/opsets.cc").read_text()
    rows = re.findall(r'\{"([\w.]*)",\s+(\d+),([^}]*)\}', source)
    return [((d, op), int(version)) for d, version, ops in rows for op in re.findall(r"\w+", ops)]


def newest_opset(domain):
    return max((version for key, version in checked_versions() if key[0] == domain), default=1)


def schemas():
    """ONNX's own, and those that only ONNX Runtime has."""
    every = [*get_all_operator_schema(), *onnx.defs.get_all_schemas_with_history()]
    found = {(s.domain, s.name, s.since_version): s for s in every}
    wanted = set(supported_ops())
    assert wanted <= {key[:2] for key in found}
    return [s for key, s in found.items() if key[:2] in wanted]


def attributes_of(schema):
    for name, attribute in sorted(schema.attributes.items()):
        if name == "bits" and "radix" in schema.attributes:  # they exclude each other
            continue
        default = AttributeProto.FromString(attribute._default_value)
        keys = (f"{schema.name}.{name}", name, int(attribute.type))
        if default.type and name != "is_test":  # which asks for training by default
            default.name = name
            yield default
        else:
            yield helper.make_attribute(name, next(VALUES[key] for key in keys if key in VALUES))


def add_input(graph, name, formal, op):
    if all(each.startswith("map(") for each in formal.types):
        floats = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
        graph.input.add(name=name, type=helper.make_map_type_proto(TensorProto.INT64, floats))
        return
    kinds = ("float", "int64", "uint8", "int32", "bool", "string")
    kind = next((each for each in kinds if f"tensor({each})" in formal.types), None)
    dtype = TensorProto.DataType.Value((kind or "float").upper())
    fed = name if kind else f"{name}_element"
    shape = SHAPES.get(f"{op}.{formal.name}", SHAPES.get(formal.name))
    graph.input.append(helper.make_tensor_value_info(fed, dtype, shape))
    if not kind:
        graph.node.append(helper.make_node("SequenceConstruct", [fed], [name]))


def add_node(graph, schema, attributes, optional_inputs):
    """With an attribute that no op has: a lowering that succeeds is refused for it alone."""
    refused = REFUSED_INPUTS.get(schema.name, set())
    if (schema.name, schema.since_version) == ("Scan", 8):
        refused = {0}
    inputs = []
    for i, formal in enumerate(schema.inputs):
        needed = formal.option.name != "Optional" or i in NEEDED.get(schema.name, ())
        outer_cache = formal.name == "nonpad_kv_seqlen"  # excludes the inner one
        given = needed or (i not in refused and optional_inputs != outer_cache)
        for copy in range(3 if schema.name == "QLinearConcat" and i == 2 else 1):
            inputs.append(f"{schema.domain}{schema.name}{i}_{copy}" if given else "")
            if given:
                add_input(graph, inputs[-1], formal, schema.name)
    output = f"{schema.domain}{schema.name}"
    node = helper.make_node(schema.name, inputs, [output], domain=schema.domain, unheard_of=1)
    node.attribute.extend(attributes)
    graph.node.append(node)
    graph.output.append(onnx.ValueInfoProto(name=output))


class SchemaTest(OnnxTest):
    def refusals(self, domain, version, forms, optional_inputs=False):
        model = helper.make_model(helper.make_graph([], "g", [], []))
        model.opset_import[0].version = newest_opset("") if domain else version
        if domain:
            model.opset_import.append(helper.make_opsetid(domain, version))
        for schema, attributes in forms:
            add_node(model.graph, schema, attributes, optional_inputs)
        listed = "\n".join(self.inspect(model)["unsupported_ops"])
        return dict(re.findall(r"(\w+) \((.*)\)", listed))

    def test_nothing_in_a_schema_is_left_unread(self):
        def key(schema):
            return schema.domain, schema.since_version

        every = sorted((s for s in schemas() if s.name != "Constant"), key=key)
        for (domain, version), group in itertools.groupby(every, key):
            forms = [(schema, list(attributes_of(schema))) for schema in group]
            for optional_inputs in (False, True):
                found = self.refusals(domain, version, forms, optional_inputs)
                for schema, _ in forms:
                    with self.subTest(op=schema.name, version=version, optional=optional_inputs):
                        old = [f"opset {version}"] if version < 6 and not domain else []
                        self.assertIn(found.get(schema.name), ["attribute 'unheard_of'", *old])

    def test_each_op_was_checked_for_its_newest_version(self):
        record = checked_versions()
        checked = dict(record)
        self.assertEqual(len(checked), len(record), "an op is recorded twice")
        newest = {(s.domain, s.name): s.since_version for s in onnx.defs.get_all_schemas()}
        self.assertEqual(checked, {key: newest.get(key) for key in checked})
        unchecked = [
            (s.name, s.since_version)
            for s in schemas()
            if s.since_version > checked.get((s.domain, s.name), 1)
        ]
        self.assertEqual(unchecked, [])

    def test_the_opset_after_the_newest_is_refused_by_name(self):
        self.assertEqual(newest_opset(""), onnx.defs.onnx_opset_version())
        x = np.float32([-1])
        for op in ("Relu", "ai.onnx.ml.Binarizer", "com.microsoft.Gelu"):
            domain = op.rpartition(".")[0]
            model = parse(f"g (float[1] x) => (float[1] y) {{ y = {op} (x) }}")
            (opset,) = (each for each in model.opset_import if each.domain == domain)
            opset.version = newest_opset(domain)
            self.assertEqual(self.inspect(model)["unsupported_ops"], [])
            opset.version += 1
            self.assert_refused(model, {"x": x}, f"{op} (opset {opset.version})")

    def test_every_op_of_opset_6_is_taken(self):
        names = {name for domain, name in supported_ops() if not domain} - {"Constant"}
        then = sorted({s.name for s in schemas() if s.name in names and s.since_version <= 6})
        forms = [onnx.defs.get_schema(name, 6) for name in then if onnx.defs.has(name, 6)]
        found = self.refusals("", 6, [(form, list(attributes_of(form))) for form in forms])
        self.assertEqual(found, {form.name: "attribute 'unheard_of'" for form in forms})

    def test_unread_inputs_are_refused_by_position(self):
        model = parse("g (float x) => (float y) { y = Mish <a = 1> (x, x) }")
        self.assert_refused(model, {"x": np.float32(1)}, "Mish (attribute 'a', input 1)")

    def test_notes_of_tools_are_not_refused(self):
        model = parse("g (float x) => (float y) { y = Neg <__note = 1> (x) }")
        self.assert_gives(model, {"x": np.float32(1)}, [np.float32(-1)])
