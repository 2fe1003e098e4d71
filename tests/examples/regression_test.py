"""The worked example of docs/regression.md: one more cycle in the SIMD pipeline is caught."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

PROGRAM = sys.argv.pop(1)
EXAMPLE = Path(__file__).parents[2] / "examples" / "hand_written"


def acimsim(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, check=False)


class Regression(unittest.TestCase):
    def test_one_cycle_is_caught_then_tolerated_then_accepted(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        old, new, junit = folder / "old", folder / "new", folder / "junit.xml"
        run = ["run", EXAMPLE / "two_tiles.json", "--inputs", EXAMPLE / "x.npy"]
        acimsim(*run, "--set", "simd.pipeline_cycles=4", "--out", old).check_returncode()
        acimsim(*run, "--set", "simd.pipeline_cycles=5", "--out", new).check_returncode()
        self.assertEqual(acimsim("diff", old, old / "result.json").returncode, 0)

        # Without the parameter itself, only what was measured can give the change away.
        diff = ["diff", old, new, "--ignore", "chip.*"]
        caught = acimsim(*diff, "--junit", junit)
        self.assertEqual(caught.returncode, 1)
        self.assertRegex(caught.stdout, r"summary\.latency_cycles +\d+ +\d+ +\+\d ")
        failed = [case.get("name") for case in ElementTree.parse(junit).iterfind(".//failure/..")]
        self.assertEqual(failed, ["Summary", "Counters", "Details"])

        self.assertEqual(acimsim(*diff, "--tolerance", "*=10,5%").returncode, 0)
        self.assertEqual(acimsim(*diff, "--tolerance", "no_such_block.*=1").returncode, 2)
        self.assertEqual(acimsim("diff", old, new, "--update").returncode, 0)
        self.assertEqual(acimsim("diff", old, new).returncode, 0)


if __name__ == "__main__":
    unittest.main()
