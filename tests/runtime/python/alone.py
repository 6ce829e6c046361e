"""The wheel in an environment that has nothing else but NumPy."""

import importlib.metadata
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import sluice

ROOT = Path(__file__).resolve().parents[3]
SPELLER = ROOT / "docs/examples/speller/speller.pb"
PREFIX = Path(sys.prefix).resolve()


class WheelTest(unittest.TestCase):
    def test_runs_the_demo(self):
        text, *_ = sluice.load(SPELLER).run({"digits": [1, 9, 8, 4]}).values()
        self.assertEqual(text.item(), "one thousand nine hundred and eighty-four.")

    def test_needs_only_numpy(self):
        installed = {each.name for each in importlib.metadata.distributions()}
        self.assertEqual(installed, {"numpy", "sluice"})
        self.assertEqual(sluice.__version__, importlib.metadata.version("sluice"))

    def test_brings_its_libraries(self):
        binaries = [*PREFIX.glob("**/sluice/_native*.so"), *PREFIX.glob("**/sluice.scripts/sluice")]
        self.assertEqual(len(binaries), 2)
        listing = subprocess.check_output(["ldd", *binaries], text=True)
        outside = {
            name
            for name, path in re.findall(r"(\S+?)\.so\S* => (\S+)", listing)
            if not Path(path).resolve().is_relative_to(PREFIX)
        }
        everywhere = {"libc", "libdl", "libgcc_s", "libm", "libpthread", "libstdc++", "libz"}
        self.assertIn("libc", outside)
        self.assertLessEqual(outside, everywhere)

    def test_brings_the_command(self):
        output = subprocess.check_output([PREFIX / "bin/sluice", "inspect", SPELLER], text=True)
        self.assertIn("digits", output)

    def test_brings_its_types(self):
        for name in ("py.typed", "_native.pyi"):
            self.assertTrue(Path(sluice.__file__).with_name(name).exists(), name)

    def test_a_build_names_all_missing_packages(self):
        with tempfile.TemporaryDirectory() as empty:
            command = ["cmake", "-S", ROOT, "-B", empty, "-DSKBUILD=2"]
            command += [f"-DCMAKE_FIND_ROOT_PATH={empty}"]
            command += [f"-DCMAKE_FIND_ROOT_PATH_MODE_{k}=ONLY" for k in ("INCLUDE", "PROGRAM")]
            result = subprocess.run(command, capture_output=True, text=True)
        self.assertNotEqual(result.returncode, 0)
        named = set(re.search("apt install (.*)", result.stderr)[1].split())
        needed = set(re.search(r"build_packages=\(([^)]*)", (ROOT / "dev").read_text())[1].split())
        # pip fetches its own CMake and Ninja, and builds no tests.
        needed -= {"ccache", "cmake", "lld", "ninja-build"}
        needed -= {"libbenchmark-dev", "libgmock-dev", "libgtest-dev"}
        needed -= {"libsimde-dev", "nlohmann-json3-dev"}
        self.assertEqual(named | {"g++"}, needed | {"python3-dev"})


if __name__ == "__main__":
    unittest.main()
