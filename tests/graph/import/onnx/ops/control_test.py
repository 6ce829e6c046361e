"""If, Loop, Scan, sequences and functions, against ONNX Runtime."""

import numpy as np
from harness import OnnxTest, parse
from numpy import float32, int64

DOUBLING = """
g (int64 n, bool go, float[2] x) => (float[2] y, float[?, 2] seen) {{
  limit = Constant <value_float = 50.0> ()
  yes = Constant <value = bool {{1}}> ()
  y, seen = Loop ({count}, {condition}, x) <body = b (int64 i, bool c, float[2] v)
      => (bool c2, float[2] v2, float[2] row) {{
    v2 = Add (v, v)
    row = Identity (v)
    total = ReduceSum <keepdims = 0> (v2)
    c2 = {next}
  }}>
}}"""


class LoopTest(OnnxTest):
    def test_every_kind_of_count_and_condition(self):
        for count, condition, then in (
            ("n", '""', "Identity (c)"),
            ("n", "yes", "Identity (yes)"),
            ("n", "go", "Identity (c)"),
            ("n", "go", "Less (total, limit)"),
            ("n", '""', "Less (total, limit)"),
            ('""', "go", "Less (total, limit)"),
        ):
            model = parse(DOUBLING.format(count=count, condition=condition, next=then))
            for n, go in ((9, True), (2, True), (0, True), (-1, True), (3, False)):
                with self.subTest(count=count, condition=condition, then=then, n=n, go=go):
                    self.assert_matches(model, n=int64(n), go=go, x=float32([1, 2]))

    def test_carried_values_change_shape_and_may_be_sequences(self):
        model = parse("""
        g (int64 n, float[?] x) => (float[?] y, float[?] z) {
          empty = SequenceEmpty ()
          y, all = Loop (n, "", x, empty) <body = b (int64 i, bool c, float[?] v, seq(float[?]) s)
              => (bool c2, float[?] v2, seq(float[?]) s2) {
            c2 = Identity (c)
            v2 = Concat <axis = 0> (v, x)
            s2 = SequenceInsert (s, v)
          }>
          z = ConcatFromSequence <axis = 0> (all)
        }""")
        self.assert_matches(model, n=int64(3), x=self.floats(2))

    def test_outputs_that_nobody_reads_are_not_computed(self):
        body = "unread = local.Unknown (v) twice = Add (v, v)"
        for node in (
            f"""last, a, y = Loop (n, "", x) <body = b (int64 i, bool c, float[2] v)
                => (bool c, float[2] v, float[2] unread, float[2] twice) {{ {body} }}>""",
            f"""a, y = Scan <num_scan_inputs = 1, scan_output_axes = [1, 0], body = b (float[2] v)
                => (float[2] unread, float[2] twice) {{ {body} }}> (rows)""",
            f"""a, y = If (yes) <then_branch = b () => (float[3, 2] unread, float[3, 2] twice) {{
                  v = Identity (rows) {body} }},
                else_branch = b () => (float[3, 2] v, float[3, 2] v) {{ v = Neg (rows) }}>""",
        ):
            model = parse(f"""g (float[2] x) => (float[3, 2] y)
                <int64 n = {{3}}, bool yes = {{1}}, int64[2] shape = {{3, 2}}> {{
                  rows = Expand (x, shape) {node} }}""")
            self.assert_gives(model, {"x": float32([1, 2])}, [float32([[2, 4]] * 3)])

    def test_scan_axes_and_directions_with_an_untyped_body(self):
        model = parse("""
        g (float[2] h, float[2, ?] a, float[?, 2] b) => (float[2] last, float[2, ?] all) {
          last, all = Scan (h, a, b) <
            num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [1, 0],
            scan_output_axes = [1], scan_output_directions = [1],
            body = step (s, p, q) => (s2, out) { t = Mul (s, p)  s2 = Add (t, q)  out = Neg (s2) }>
        }""")
        feeds = {"h": self.floats(2), "a": self.floats(2, 4), "b": self.floats(4, 2)}
        self.assert_matches(model, **feeds)
        self.assert_refused(model, feeds | {"b": self.floats(5, 2)}, "differ in length")


class BranchTest(OnnxTest):
    def test_captures_reach_any_depth_and_siblings_reuse_names(self):
        model = parse("""
        g (bool[1] p, bool q, float[2] x) => (float[2] y) {
          y = If (p) <
            then_branch = a () => (float[2] r) {
              t = Exp (x)
              r = If (q) <then_branch = c () => (float[2] u) { u = Add (t, x) },
                          else_branch = d () => (float[2] u) { u = Sub (t, x) }>
            },
            else_branch = b () => (float[2] r) { t = Neg (x)  r = Mul (t, x) }>
        }""")
        for p, q in ((True, True), (True, False), (False, True)):
            self.assert_matches(model, p=[p], q=q, x=self.floats(2))

    def test_an_invalid_node_fails_only_the_runs_that_reach_it(self):
        model = parse("""
        g (bool p, float[2] x) => (float[2] y) {
          t = If (p) <then_branch = a () => (float[2] r) { bad = Concat (x, x)  r = Celu (bad) },
                      else_branch = b () => (float[2] r) { r = Neg (x) }>
          y = Mean (t, t)
        }""")
        x = self.floats(2)
        self.assert_gives(model, {"p": np.array(False), "x": x}, [-x])
        self.assert_refused(model, {"p": np.array(True), "x": x}, "'bad' (Concat)", "'axis'")

    def test_an_optional_input_may_be_left_out(self):
        model = parse("""
        g (float[2] x, optional(float[2]) extra) => (float[2] y) {
          given = OptionalHasElement (extra)
          y = If (given) <
            then_branch = a () => (float[2] r) { e = OptionalGetElement (extra)  r = Add (x, e) },
            else_branch = b () => (float[2] r) { r = Identity (x) }>
        }""")
        x = self.floats(2)
        self.assert_gives(model, {"x": x}, [x])
        self.assert_gives(model, {"x": x, "extra": x}, [x + x])


class FunctionTest(OnnxTest):
    HEADER = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'

    def test_attributes_pass_through_calls_and_have_defaults(self):
        model = parse(f"""
        g (float[4] x, float top) => (float[4] y, float[4] z) {{
          y = local.Outer <slope = 0.5> (x, top)
          z = local.Outer (x)
        }}
        {self.HEADER} Outer <slope: float = 0.25> (v, high) => (r) {{
          t = local.Inner <a = @slope> (v)
          r = Clip (t, "", high)
        }}
        {self.HEADER} Inner <a> (v) => (r) {{ r = LeakyRelu <alpha: float = @a> (v) }}""")
        self.assert_matches(model, x=float32([-2, -1, 1, 2]), top=float32(1.5))

    def test_recursion_is_refused(self):
        model = parse(f"""
        g (float x) => (float y) {{ y = local.F (x) }}
        {self.HEADER} F (v) => (r) {{ r = local.F (v) }}""")
        self.assert_refused(model, {"x": float32(1)}, "limit")

    def test_exponential_expansion_is_refused(self):
        levels = "".join(
            f"{self.HEADER} F{i} (v) => (r) {{ t = local.F{i + 1} (v)  r = local.F{i + 1} (t) }}"
            for i in range(60)
        )
        model = parse(f"""
        g (float x) => (float y) {{ y = local.F0 (x) }}
        {levels} {self.HEADER} F60 (v) => (r) {{ r = Identity (v) }}""")
        self.assert_refused(model, {"x": float32(1)}, "limit")
