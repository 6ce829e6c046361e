"""Sluice as a guest in a Python process: signals, fork, exit and other frameworks."""

import textwrap
import unittest

from support import COUNTDOWN, ROOT, run_python

PRELUDE = """
import os, signal, sys, threading, time
import sluice
model = sluice.load(sys.argv[1], threads=2)
runner = sluice.Service(model) if sys.argv[2] == "service" else model

def endless(timeout=60):
    try:
        runner.run({"n": [-1]}, timeout=timeout)
    except BaseException as error:
        print(type(error).__name__)

def press(times=1):
    # Waits for the loop to have used the processor. It could not, if a run held the GIL.
    def work(start=time.process_time()):
        while time.process_time() < start + 0.1:
            time.sleep(0.01)
        for _ in range(times):
            signal.raise_signal(signal.SIGINT)
    threading.Thread(target=work).start()

runner.run({"n": [1]})
"""


class ProcessTest(unittest.TestCase):
    def check(self, script, expected):
        for kind in ("model", "service"):
            with self.subTest(kind):
                printed = run_python(PRELUDE + textwrap.dedent(script), COUNTDOWN, kind)
                self.assertEqual(printed.split(), expected.split())

    def test_ctrl_c_stops_an_endless_loop(self):
        script = """
            for _ in range(2):
                signal.signal(signal.SIGINT, signal.default_int_handler)
                press()
                endless(timeout=None)
                print(runner.run({"n": [5]})["y"])
            """
        self.check(script, "KeyboardInterrupt [5] " * 2)

    def test_ctrl_c_stops_a_loop_on_another_thread(self):
        script = """
            signal.signal(signal.SIGINT, signal.default_int_handler)
            thread = threading.Thread(target=endless)
            try:
                press()
                thread.start()
                while True:
                    time.sleep(0.01)
            except KeyboardInterrupt:
                thread.join()
            """
        self.check(script, "CancelledError")

    def test_an_applications_handler_lets_the_run_go_on_until_a_second_press(self):
        script = """
            signal.signal(signal.SIGINT, lambda *_: print("handled"))
            press()
            try:
                runner.run({"n": [-1]}, timeout=1)
            except sluice.DeadlineExceededError:
                time.sleep(0.1)
            signal.signal(signal.SIGINT, lambda *_: sys.exit())
            press(times=2)
            endless()
            """
        self.check(script, "handled SystemExit")

    def test_an_ignored_signal_stays_ignored(self):
        script = """
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            press(times=2)
            endless(timeout=0.5)
            """
        self.check(script, "DeadlineExceededError")

    def test_exit_while_daemon_threads_run(self):
        script = """
            def short_runs():
                while True:
                    runner.run({"n": [100]})
            class Slow:
                def __array__(self, *_, **__):
                    while True:
                        time.sleep(0.001)
            class SlowExit:
                def __del__(self, sleep=time.sleep):
                    sleep(0.1)
            sluice.slow_exit = SlowExit()
            threading.Thread(target=runner.run, args=[{"n": Slow()}], daemon=True).start()
            threading.Thread(target=endless, daemon=True).start()
            for _ in range(3):
                threading.Thread(target=short_runs, daemon=True).start()
            time.sleep(0.1)
            """
        self.check(script, "")

    def test_fork_while_another_thread_runs(self):
        script = """
            import multiprocessing
            def child(n):
                fresh = sluice.load(sys.argv[1])
                return int(runner.run({"n": [n]})["y"][0] + fresh.run({"n": [n]})["y"][0])
            def short_runs():
                while True:
                    runner.run({"n": [1000]})
            threading.Thread(target=short_runs, daemon=True).start()
            with multiprocessing.get_context("fork").Pool(2) as pool:
                print(*pool.map(child, range(4)))
            """
        self.check(script, "0 2 4 6")

    def test_beside_the_peers_in_either_order(self):
        script = """
            import importlib, sys
            for name in sys.argv[2:]:
                importlib.import_module(name)
            import numpy as np, onnx, onnxruntime, sluice, tensorflow as tf

            graph = "g (float[N] x) => (float[N] y) { y = Neg(x) }"
            negate = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + graph)
            negate = negate.SerializeToString()
            x = tf.sqrt([16.0])
            print(*sluice.load(negate).run({"x": x})["y"])
            print(*onnxruntime.InferenceSession(negate).run(None, {"x": x.numpy()})[0])
            text, *_ = sluice.load(sys.argv[1]).run({"digits": tf.constant([4, 2])}).values()
            print(text.item())
            """
        speller = ROOT / "docs/examples/speller/speller.pb"
        names = ["sluice", "onnxruntime", "tensorflow"]
        for order in (names, names[::-1]):
            with self.subTest(order):
                printed = run_python(script, speller, *order)
                self.assertEqual(printed.split(), ["-4.0", "-4.0", "forty-two."])
