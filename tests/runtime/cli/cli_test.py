"""Drives `sluice run`, `bench` and `inspect`, with NumPy as the judge of .npy files."""

import io
import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx

SLUICE = os.environ.get("SLUICE", "build/sluice")
SPELLER = "docs/examples/speller/speller.pb"
COUNTDOWN = "tests/runtime/serving/models/countdown.pbtxt"
DOUBLE = "tests/runtime/serving/models/double.pbtxt"
TENSORFLOW_TYPES = {
    "bool": "DT_BOOL",
    "float16": "DT_HALF",
    "float32": "DT_FLOAT",
    "float64": "DT_DOUBLE",
    "complex64": "DT_COMPLEX64",
    "complex128": "DT_COMPLEX128",
    **{f"{u}int{n}": f"DT_{u.upper()}INT{n}" for u in ("", "u") for n in (8, 16, 32, 64)},
}


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + data


class CliTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def sluice(self, *words, status=0):
        result = subprocess.run([SLUICE, *map(str, words)], capture_output=True, text=True)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stderr if status else result.stdout

    def feed(self, name, contents):
        file = self.folder / "input.npy"
        file.write_bytes(contents if isinstance(contents, bytes) else npy(contents))
        return f"--input={name}={file}"

    def identity(self, dtype):
        kind = TENSORFLOW_TYPES.get(np.dtype(dtype).name, "DT_STRING")
        model = self.folder / "identity.pbtxt"
        model.write_text(
            f'node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: {kind} }}}}}}'
            f'node {{ name: "y" op: "Identity" input: "x" }}'
        )
        return model

    def assert_reads_as(self, contents, want):
        output = self.folder / "y.npy"
        model = self.identity(want.dtype)
        self.sluice("run", model, self.feed("x", contents), f"--output=y={output}")
        np.testing.assert_array_equal(np.load(output), want, strict=True)

    def test_every_dtype_in_both_byte_and_memory_orders(self):
        for name in TENSORFLOW_TYPES:
            want = (np.arange(24) * (1 + 2j if "complex" in name else 1)).astype(name)
            want = want.reshape(2, 3, 4)
            for byte_order, order in ("<C", ">C", "<F", ">F"):
                with self.subTest(name=name, byte_order=byte_order, order=order):
                    saved = want.astype(want.dtype.newbyteorder(byte_order), order=order)
                    self.assert_reads_as(npy(saved), want)

    def test_all_three_formats_and_scalars_and_empty_arrays(self):
        for version in (1, 2, 3):
            for shape in [(), (0,), (3, 0, 2), (1,)]:
                with self.subTest(version=version, shape=shape):
                    want = np.full(shape, 1.5, np.float32)
                    self.assert_reads_as(npy(want, (version, 0)), want)

    def test_strings_lose_only_trailing_zeros_and_unicode_becomes_utf8(self):
        raw = np.array([[b"a\0b", b""], [b"\xff ", b"four"]])
        self.assert_reads_as(npy(np.asfortranarray(raw)), raw)
        text = np.array([["é\0x", ""], ["水門", "🌊"]])
        for dtype in ("<U3", ">U3"):
            self.assert_reads_as(npy(text.astype(dtype, order="F")), np.char.encode(text))

    def test_headers_of_other_writers(self):
        header = '{"shape":(2L,1L),"fortran_order":False,"descr":"|b1"}\n'
        self.assert_reads_as(with_header(header, b"\0\7"), np.array([[False], [True]]))

    def test_bad_files_are_refused_with_the_cause(self):
        def header(descr="'<f4'", shape="(2,)"):
            return with_header(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}")

        archive = io.BytesIO()
        np.savez(archive, x=np.zeros(1))
        for contents, cause in [
            (b"", "not an .npy"),
            (archive.getvalue(), ".npz"),
            (npy(np.zeros(2, np.float32))[:-1], "only 7 bytes"),
            (npy(np.zeros(2))[:20], "inside its header"),
            (b"\x93NUMPY\4\0", "format 4"),
            (npy(np.array([None])), "pickled"),
            (npy(np.zeros(1, [("a", "f4")])), "structured"),
            (npy(np.zeros(1, "datetime64[s]")), "M8"),
            (header(shape="(-1,)"), "malformed"),
            (header(shape=f"({2**64},)"), "malformed"),
            (header(shape=f"({2**40}, {2**40})"), "limit"),
            (header(shape=str((1,) * 17)), "rank"),
            (header("'|S0'", f"({2**30},)"), "announces"),
            (header("'<U1'", "()") + b"\xff" * 4, "Unicode"),
            (with_header("{'descr': '<f4'}"), "lacks"),
        ]:
            with self.subTest(cause=cause):
                message = self.sluice("run", DOUBLE, self.feed("x", contents), status=1)
                self.assertIn("input.npy", message)
                self.assertIn(cause, message)

    def test_prints_the_models_outputs_with_flags_before_the_model(self):
        feed = self.feed("x", np.array([[1, 0.25], [-3, np.inf]], np.float32))
        printed = self.sluice("run", *feed.split("=", 1), DOUBLE)
        self.assertEqual(printed, "y: float32[2,2]\n[[2, 0.5],\n [-6, inf]]\n")

    def test_long_outputs_are_summarised(self):
        printed = self.sluice("run", self.identity("int64"), self.feed("x", np.arange(1001)))
        self.assertEqual(printed, "y: int64[1001]\n[0, 1, 2, ..., 998, 999, 1000]\n")

    def test_bad_usage_has_its_own_status(self):
        for words in [
            [],
            ["run"],
            ["run", DOUBLE, "--input", "x"],
            ["run", DOUBLE, "--threads", "-1"],
            ["run", DOUBLE, "--repeat", "0"],
            ["serve", ".", "--batch", "model"],
        ]:
            with self.subTest(words=words):
                self.sluice(*words, status=2)

    def test_unwritable_output_is_named(self):
        feed = self.feed("x", np.ones((1, 1), np.float32))
        output = f"--output=y={self.folder}/no/y.npy"
        self.assertIn("no/y.npy", self.sluice("run", DOUBLE, feed, output, status=1))

    def test_timeout_stops_an_endless_loop(self):
        feed = self.feed("n", np.array([-1]))
        self.assertIn("deadline", self.sluice("run", COUNTDOWN, feed, "--timeout-ms=20", status=1))

    def test_trace_shows_each_iteration(self):
        trace = self.folder / "trace.json"
        self.sluice("run", COUNTDOWN, self.feed("n", np.array([3])), "--trace", trace)
        events = json.loads(trace.read_text())["traceEvents"]
        steps = [e["args"] for e in events if e.get("args", {}).get("node") == "fewer"]
        self.assertEqual([step["iteration"] for step in steps], [0, 1, 2])
        self.assertLessEqual({"count #2", "thread_name"}, {e["name"] for e in events})

    def test_bench_makes_up_inputs_and_profiles(self):
        flags = ["--seconds=0", "--repeat=5", "--callers=2", "--json", "--profile"]
        report = json.loads(self.sluice("bench", SPELLER, *flags))
        self.assertEqual(report["runs"], 10)
        self.assertTrue(0 < report["min_us"] <= report["median_us"] <= report["p99_us"])
        self.assertGreater(min(report["runs_per_second"], report["load_ms"]), 0)
        self.assertTrue(any("MatMul" in row["op"] for row in report["profile"]))

    def decoder(self):
        """Runs only if `mask` is as long as `past` and `ids` together."""
        shapes = {"ids": ["batch", "new"], "past": ["batch", "old"], "mask": ["batch", "old + new"]}
        shapes |= {f"cache{i}": ["batch", 2, None] for i in range(6)}
        value = onnx.helper.make_tensor_value_info
        graph = onnx.helper.make_graph(
            [
                onnx.helper.make_node("Concat", ["past", "ids"], ["all"], axis=1),
                onnx.helper.make_node("Concat", ["all", "mask"], ["y"], "stack", axis=0),
            ],
            "decoder",
            [value(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()],
            [value("y", onnx.TensorProto.FLOAT, None)],
        )
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])
        onnx.save(model, self.folder / "decoder.onnx")
        return self.folder / "decoder.onnx"

    def test_bench_sizes_inputs_by_the_names_of_their_dimensions(self):
        model = self.decoder()
        for flags, mask in [
            ([], "batch=1,old + new=2"),
            (["--dim", "old=0", "--dim", "batch=4"], "batch=4,old + new=1"),
            (["--dim=old=7", "--shape", "ids=2x3"], "batch=2,old + new=10"),
            ([self.feed("past", np.zeros((5, 8), np.float32))], "batch=5,old + new=9"),
        ]:
            with self.subTest(flags=flags):
                printed = self.sluice("bench", *flags, model, "--seconds=0")
                self.assertIn(f"mask: float32[{mask}]", printed)
        printed = self.sluice("bench", SPELLER, "--shape=digits:0=3", "--seconds=0")
        self.assertIn("digits: int32[3]", printed)

    def test_bench_says_what_it_made_up_when_a_run_fails(self):
        error = self.sluice("bench", self.decoder(), "--dim=old + new=5", status=1)
        self.assertIn("node 'stack'", error)
        self.assertIn("mask: float32[batch=1,old + new=5]", error)
        self.assertIn("cache0 and the next 5: float32[batch=1,2,1]", error)
        self.assertIn("--shape INPUT=2x3", error)

    def test_sizes_that_cannot_be_meant_are_refused(self):
        model, ids = self.decoder(), self.feed("ids", np.zeros((1, 1), np.float32))
        for flags, status, message in [
            (["--dim=bach=2"], 1, "'bach'; the model has batch, new, old"),
            (["--shape=idz=1x2"], 1, "did you mean 'ids'"),
            (["--shape=ids=2"], 1, "'ids' is float32[batch,new]"),
            (["--shape=cache0=1x3x1"], 1, "'cache0' is float32[batch,2,?]"),
            (["--shape=ids=2x3", "--dim=new=4"], 1, "new=4 contradicts"),
            (["--shape=ids=1x1", ids], 1, "given twice"),
            (["--dim=batch=4000000000", "--dim=new=4000000000"], 1, "input 'ids': "),
            *(([f"--dim={word}"], 2, "NAME=SIZE") for word in ("new", "new=", "new=-1", "new=1x2")),
            *(([f"--shape={word}"], 2, "INPUT=2x3") for word in ("ids", "=1", "ids=1x", "ids=1,2")),
        ]:
            for verb in ("bench", "inspect"):
                with self.subTest(verb=verb, flags=flags):
                    self.assertIn(message, self.sluice(verb, model, *flags, status=status))
        self.assertIn("use --shape", self.sluice("bench", SPELLER, "--dim=n=2", status=1))

    def test_inspect_names_dimensions_and_plans_for_their_sizes(self):
        model = self.decoder()
        self.assertIn("cache0: float32[batch,2,?]", self.sluice("inspect", model))
        report = json.loads(self.sluice("inspect", model, "--json", "--dim=old=1023"))
        self.assertEqual(report["signatures"][0]["inputs"][0]["dim_names"], ["batch", "new"])
        self.assertGreaterEqual(report["arena_bytes"], 1024 * 4)

    def test_inspect_reports_frames_and_memory(self):
        report = json.loads(self.sluice("inspect", SPELLER, "--json"))
        self.assertEqual(len(report["frames"]), 3)
        self.assertEqual(sum(report["ops"].values()), report["nodes_after_optimization"])
        self.assertEqual(report["signatures"][0]["inputs"][0]["shape"], [-1])
        self.assertTrue(0 < report["arena_bytes"] < report["unshared_bytes"])
        self.assertEqual(report["unsupported_ops"], [])

    def test_the_manual_shows_the_listing_that_is_printed(self):
        page = Path("docs/architecture.md").read_text()
        words = re.search(r"^build/sluice (inspect .*--listing.*)", page, re.MULTILINE)[1].split()
        shown = re.findall(r"^```listing\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
        self.assertEqual("".join(shown), self.sluice(*words))

    def test_every_case_has_a_listing(self):
        listings = ""
        for folder in sorted(Path("tests/cases/flow").glob("flow-*")):
            case = json.loads((folder / "case.json").read_text())
            if "error" not in case:
                feeds = [f"--input={k}={folder / v}" for k, v in case.get("inputs", {}).items()]
                fetches = [f"--output={name}" for name in case["outputs"]]
                model = folder / case["model"]
                listings += self.sluice("inspect", model, "--listing", *feeds, *fetches)
        for words in ("branch on", "go to", "prepared when run", "; release"):
            self.assertIn(words, listings)

    def test_a_loop_that_is_not_well_formed_is_listed_with_its_iterations(self):
        model = self.folder / "loop.pbtxt"
        model.write_text("""
            node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_BOOL } } }
            node { name: "in" op: "Enter" input: "x" attr { key: "frame_name" value { s: "l" } } }
            node { name: "v" op: "Merge" input: ["in", "next"] }
            node { name: "test" op: "Switch" input: ["v", "v"] }
            node { name: "first_only" op: "NotEqual" input: ["test:1", "in"] }
            node { name: "next" op: "NextIteration" input: "first_only" }
            node { name: "y" op: "Exit" input: "test" }""")
        listing = self.sluice("inspect", model, "--listing")
        for words in ("NodeItems in an iteration of l", "v = eager merge", "send v to y", "silent"):
            self.assertIn(words, listing)

    def test_inspect_lists_every_unsupported_op(self):
        model = self.folder / "odd.pbtxt"
        text = Path(COUNTDOWN).read_text()
        model.write_text(text.replace('"Sum"', '"Odd"').replace('"AddV2"', '"Odder"'))
        report = json.loads(self.sluice("inspect", model, "--json"))
        self.assertEqual(sorted(report["unsupported_ops"]), ["Odd", "Odder"])

    def test_names_stay_text_in_drawings(self):
        name = '<b>&"\\N]}'
        text = Path(COUNTDOWN).read_text()
        for plain in ('"count"', '"sum"'):
            text = text.replace(plain, json.dumps(name))
        model, dot, svg = (self.folder / f for f in ("named.pbtxt", "graph.dot", "map.svg"))
        model.write_text(text)
        feed = self.feed("n", np.array([3]))
        self.sluice("inspect", model, feed, "--dot", dot, "--memory-map", svg)
        drawn = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg", dot]))
        self.assertIn(f"loop {name}", "".join(drawn.itertext()))
        self.assertIn(name, "".join(ElementTree.parse(svg).getroot().itertext()))


if __name__ == "__main__":
    unittest.main()
