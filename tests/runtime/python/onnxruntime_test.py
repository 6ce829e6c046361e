"""sluice.onnxruntime beside the real one."""

import copy
import pickle
import tempfile
import threading
import unittest
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as real
import sluice.onnxruntime as ours
from support import onnx_bytes, run_python

real.set_default_logger_severity(4)

CPU, GPU = "CPUExecutionProvider", "CUDAExecutionProvider"
MODEL = onnx_bytes(
    """g (float[N, ?] x, float[1] w, string[K] s, int64[] u, double z)
    => (float[N, ?] y, string[K] t, int64[] v, double same) <float[1] w = {2}>
    { y = Mul(x, w) t = Identity(s) v = Identity(u) same = Identity(z) }""",
    ', metadata_props: ["a": "b", "empty": ""]',
)
FEEDS = {"x": np.ones((1, 2), "f4"), "s": np.array(["é"]), "u": np.array(1), "z": np.array(0.5)}
RESHAPE = onnx_bytes("g (float[N] x, int64[1] s) => (float[M] y) { y = Reshape(x, s) }")
ENDLESS = onnx_bytes(
    """g (bool go, float x) => (float y) { y = Loop("", go, x) <body =
    b (int64 i, bool c, float a) => (bool d, float e) { d = Identity(c) e = Neg(a) }> }"""
)


def plain(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tolist()
    if isinstance(value, list):
        return [plain(each) for each in value]
    return (value.name, value.type, value.shape) if hasattr(value, "type") else value


class AgreementTest(unittest.TestCase):
    def agree(self, use, raises=None):
        """`use(api)` gives the same with both, or raises the exception of that name in both."""
        if raises is None:
            self.assertEqual(plain(use(ours)), plain(use(real)))
            return
        for api in (real, ours):
            with self.assertRaises(Exception) as caught:  # noqa: B017
                use(api)
            self.assertEqual(type(caught.exception).__name__, raises, caught.exception)

    def agree_on_run(self, *args, model=MODEL, raises=None, **kwargs):
        with self.subTest(args=args):
            self.agree(lambda api: api.InferenceSession(model).run(*args, **kwargs), raises)

    def test_descriptions(self):
        getters = "inputs outputs overridable_initializers providers provider_options"
        for name in getters.split():
            with self.subTest(name):
                self.agree(lambda api, n=name: getattr(api.InferenceSession(MODEL), f"get_{n}")())
        self.agree(lambda api: str(api.InferenceSession(MODEL).get_inputs()[0]))
        self.agree(lambda api: api.get_device())

    def test_metadata(self):
        header = ', producer_name: "p", domain: "d", model_version: 300, doc_string: "about"'
        for model in (MODEL, onnx_bytes("named (float x) => (float y) { y = Neg(x) }", header)):
            theirs = real.InferenceSession(model).get_modelmeta()
            expected = {name: getattr(theirs, name) for name in dir(theirs) if name[0] != "_"}
            self.assertEqual(vars(ours.InferenceSession(model).get_modelmeta()), expected)

    def test_zipmap_gives_a_dict_for_each_row(self):
        for key, labels in [("int64", "int64s = [300, -1]"), ("string", 'strings = ["a", "b"]')]:
            model = onnx_bytes(
                f"""g (float[N, 2] x) => (float[N, 2] y, seq(map({key}, float[])) z)
                {{ y = Neg(x) z = ai.onnx.ml.ZipMap <classlabels_{labels}> (y) }}"""
            )
            self.agree(lambda api, model=model: api.InferenceSession(model).get_outputs())
            self.agree_on_run(None, {"x": np.float32([[1, 2], [3, 4]])}, model=model)

    def test_containers(self):
        x = np.float32([1, 2])
        append = "t = SequenceInsert(x, c) y = SequenceErase(t)"
        vectorize = 'y = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x)'
        for given, made, nodes, values in (
            ("seq(float[])", "seq(float[])", append, [[x, x[:1]], []]),
            ("map(string, float)", "float[1, 2]", vectorize, [{"b": 0.1, "c": 1.0}, {"a": 3}]),
            ("optional(float[2])", "optional(float[2])", "y = Identity(x)", [x, None]),
        ):
            model = onnx_bytes(f"g ({given} x) => ({made} y) <float[1] c = {{2}}> {{ {nodes} }}")
            self.agree(lambda api, model=model: api.InferenceSession(model).get_inputs())
            self.agree(lambda api, model=model: api.InferenceSession(model).get_outputs())
            for value in values:
                self.agree_on_run(None, {"x": value}, model=model)

    def test_type_names(self):
        for name in "bool int8 int16 int32 uint8 uint16 uint32 uint64 float16".split():
            model = onnx_bytes(f"g ({name}[2] x) => ({name}[2] y) {{ y = Identity(x) }}")
            self.agree(lambda api, model=model: api.InferenceSession(model).get_inputs())

    def test_run(self):
        for names in (None, [], ["t"], ("v", "y"), ["y", "y"]):
            self.agree_on_run(names, FEEDS)
        self.agree_on_run(output_names=["y"], input_feed=FEEDS, run_options=None)
        for more in ({"x": [[0.1, 2]]}, {"s": ["a", ""]}, {"w": np.ones(1, "f4")}, {"w": None}):
            self.agree_on_run(None, FEEDS | more)

    def test_errors_of_run(self):
        self.agree_on_run("y", FEEDS, raises="TypeError")
        self.agree_on_run(["y"], {"x": FEEDS["x"]}, raises="ValueError")
        self.agree_on_run(["absent"], FEEDS, raises="InvalidArgument")
        for more in ({"absent": FEEDS["x"]}, {"x": np.ones((1, 2))}, {"x": np.ones(2, "f4")}):
            self.agree_on_run(None, FEEDS | more, raises="InvalidArgument")
        feeds = {"x": np.ones(3, "f4"), "s": np.array([2])}
        self.agree_on_run(None, feeds, model=RESHAPE, raises="Fail")

    def test_errors_of_loading(self):
        for source, raises in [
            ("absent.onnx", "NoSuchFile"),
            ("absent.bin", "NoSuchFile"),
            (__file__, "InvalidProtobuf"),
            (b"no model", "InvalidProtobuf"),
            (onnx_bytes("g (float x) => (float y) { y = test.Novel(x) }"), "Fail"),
            (3, "TypeError"),
        ]:
            with self.subTest(source):
                self.agree(lambda api, source=source: api.InferenceSession(source), raises)

    def test_any_file_name(self):
        model = onnx.load_from_string(MODEL)
        model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([3]), "w"))
        for name in ("model.onnx", "model", "model.pb", "saved_model.pb"):
            for external in (False, True):
                with self.subTest(name, external=external), tempfile.TemporaryDirectory() as folder:
                    path = Path(folder, name)
                    options = {"save_as_external_data": external, "size_threshold": 0}
                    onnx.save(copy.deepcopy(model), path, "protobuf", **options)
                    self.agree(lambda api, path=path: api.InferenceSession(path).run(None, FEEDS))
                    self.agree(lambda api, path=path: api.InferenceSession(path)._model_path)

    def test_default_options_and_enums(self):
        for kind in ("SessionOptions", "RunOptions"):
            theirs, mine = getattr(real, kind)(), getattr(ours, kind)()
            for name in dir(theirs):
                if not name.startswith("_") and not callable(value := getattr(theirs, name)):
                    self.assertEqual(getattr(mine, name), getattr(value, "value", value), name)
        for kind in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"):
            self.agree(
                lambda api, k=kind: {n: int(v) for n, v in getattr(api, k).__members__.items()}
            )
        self.agree(lambda api: setattr(api.SessionOptions(), "threads", 1), "AttributeError")

    def test_has_every_exception(self):
        def exceptions(api):
            names = vars(api.capi.onnxruntime_pybind11_state)
            return {n for n, v in names.items() if isinstance(v, type) and issubclass(v, Exception)}

        self.agree(exceptions)

    def test_tuning_is_accepted(self):
        def use(api):
            options = api.SessionOptions()
            options.intra_op_num_threads = options.inter_op_num_threads = 1
            options.graph_optimization_level = api.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.enable_cpu_mem_arena = False
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            options.add_session_config_entry("session.set_denormal_as_zero", "0")
            options.add_free_dimension_override_by_name("N", 1)
            providers = [(CPU, {"arena_extend_strategy": "kSameAsRequested"})]
            session = api.InferenceSession(MODEL, sess_options=options, providers=providers)
            return [session.run(None, FEEDS, api.RunOptions()), session.get_inputs()]

        self.agree(use)

    def test_a_gpu_before_the_cpu(self):
        def use(api):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                session = api.InferenceSession(MODEL, None, [GPU, CPU], [{"device_id": 0}, {}])
            return session.get_providers(), [GPU in str(each.message) for each in caught]

        self.agree(use)

    def test_terminate(self):
        def use(api):
            session, options = api.InferenceSession(ENDLESS), api.RunOptions()
            x = np.array(1, "f4")
            threading.Timer(0.05, setattr, (options, "terminate", True)).start()
            for _ in ("in progress", "not yet begun"):
                with self.assertRaises(api.capi.onnxruntime_pybind11_state.Fail):
                    session.run(None, {"go": np.array(True), "x": x}, options)
            options.terminate = False
            return session.run(None, {"go": np.array(False), "x": x}, options)

        self.agree(use)

    def test_subclass(self):
        def use(api):
            class Picklable(api.InferenceSession):
                def __init__(self, model):
                    super().__init__(model, providers=[CPU])
                    self._model = self.model = model

            return Picklable(MODEL).run(None, FEEDS)

        self.agree(use)


class DifferencesTest(unittest.TestCase):
    def test_refuses_a_gpu_alone(self):
        with self.assertRaisesRegex(ValueError, GPU):
            ours.InferenceSession(MODEL, providers=[(GPU, {})])
        with self.assertRaisesRegex(ValueError, GPU):
            ours.InferenceSession(MODEL).set_providers([GPU])

    def test_refuses_what_changes_results(self):
        refusal = ours.capi.onnxruntime_pybind11_state.NotImplemented
        options = ours.SessionOptions()
        with self.assertRaisesRegex(refusal, "gelu"):
            options.add_session_config_entry("optimization.enable_gelu_approximation", "1")
        with self.assertRaisesRegex(refusal, "custom_ops"):
            options.register_custom_ops_library("ops.so")

    def test_options_can_be_pickled(self):
        session, run = ours.SessionOptions(), ours.RunOptions()
        session.intra_op_num_threads, run.terminate = 3, True
        session.add_session_config_entry("key", "value")
        session, run = pickle.loads(pickle.dumps((session, run)))
        self.assertEqual((session.intra_op_num_threads, run.terminate), (3, True))
        self.assertEqual(session.get_session_config_entry("key"), "value")

    def test_install(self):
        script = """
            import importlib.metadata, importlib.util, sys
            if sys.argv[1] == "after the real one":
                import onnxruntime
            import sluice.onnxruntime as ours
            assert ("onnxruntime" in sys.modules) == (sys.argv[1] != "first")
            ours.install()
            ours.install()

            import onnxruntime.capi.onnxruntime_pybind11_state
            from onnxruntime.capi.onnxruntime_pybind11_state import Fail
            assert onnxruntime is ours and Fail is ours.capi.onnxruntime_pybind11_state.Fail
            assert all(map(importlib.util.find_spec, ["onnxruntime", "onnxruntime.capi"]))
            assert importlib.metadata.distribution("onnxruntime").files is None  # not the real one
            assert importlib.metadata.version("onnxruntime") == ours.__version__
            print(importlib.util.find_spec("onnxruntime.quantization"))
            """
        for when in ("first", "after the real one"):
            self.assertEqual(run_python(script, when), "None")
