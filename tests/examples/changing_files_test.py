"""A job whose files change gives the result of the files that it started with, or none."""

import json
import shutil
import signal
import struct
import subprocess
import time
import unittest
from collections.abc import Callable

from in_folder import PROGRAM, ROOT, InFolder, first_rows, npy

SMALL = ROOT / "tests" / "released" / "v1"
CHANGED = "changed while it was in use"
SWEEP = ["sweep", "model.onnx", "--chip=child.json", "--inputs=x.npy", "--engine=functional"]
SWEEP += ["--vary=adc.bits=3..8", "--vary=seed=1..8", "--jobs=1"]


def field(number: int, content: bytes | str | int) -> bytes:
    """In the wire format of Protocol Buffers, for numbers and lengths below 128."""
    if isinstance(content, int):
        return bytes([number << 3, content])
    data = content.encode() if isinstance(content, str) else content
    return bytes([number << 3 | 2, len(data)]) + data


def model_with_external_weights() -> bytes:
    """y = MatMul(x, w), for a 2x2 matrix in w.bin."""
    shape = field(2, field(1, field(1, 1)) + field(1, field(1, 2)))
    x, y = (field(1, name) + field(2, field(1, field(1, 1) + shape)) for name in "xy")
    location = field(13, field(1, "location") + field(2, "w.bin"))
    weights = field(1, 2) * 2 + field(2, 1) + field(8, "w") + location + field(14, 1)
    node = field(1, "x") + field(1, "w") + field(2, "y") + field(4, "MatMul")
    graph = field(1, node) + field(5, weights) + field(11, x) + field(12, y)
    return field(1, 8) + field(7, graph) + field(8, field(2, 17))


class WithFiles(InFolder):
    def setUp(self) -> None:
        super().setUp()
        for name in ("model.onnx", "x.npy", "chip.json", "device.csv"):
            shutil.copy(SMALL / name, self.folder)
        self.write("child.json", '{"extends": "chip.json"}')
        self.write("external.onnx", model_with_external_weights())
        self.write("w.bin", struct.pack("<4f", 1, 2, 3, 4))
        self.write("pairs.npy", npy("<f4", (2, 2), struct.pack("<4f", 1, 0.5, -1, 0.25)))

    def overwrite_end(self, name: str) -> None:
        with (self.folder / name).open("r+b") as file:
            file.seek(-4, 2)
            file.write(struct.pack("<f", 0.125))


class DuringAJob(WithFiles):
    def meanwhile(
        self, sign: str, change: Callable[[], object], *arguments: str
    ) -> subprocess.CompletedProcess[str]:
        """Holds the command still for the change, as soon as a file like `sign` exists."""
        with subprocess.Popen(
            [PROGRAM, *arguments],
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            while process.poll() is None and not any(self.folder.glob(sign)):
                time.sleep(0.001)
            process.send_signal(signal.SIGSTOP)
            self.assertIsNone(process.poll(), "it ended too soon")
            change()
            process.send_signal(signal.SIGCONT)
            out, errors = process.communicate()
        return subprocess.CompletedProcess(arguments, process.returncode, out, errors)

    def test_a_sweep_keeps_to_the_chip_and_device_that_it_started_with(self) -> None:
        def change() -> None:
            self.write("chip.json", '{"extends": "tiny", "adc.noise_lsb": 9}')
            self.write("device.csv", "g_us,sigma_us\n1,5\n30,5\n")
            (self.folder / "child.json").unlink()

        self.succeed(*SWEEP, "--out=calm")
        done = self.meanwhile("study/points/*/result.json", change, *SWEEP, "--out=study")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(self.files()["study/points.csv"], self.files()["calm/points.csv"])
        self.write("child.json", '{"extends": "chip.json"}')
        self.assert_refused(self.acimsim(*SWEEP, "--out=study"), "--replace")

    def test_a_sweep_stops_when_weights_or_data_change_and_keeps_no_wrong_row(self) -> None:
        sweep = ["sweep", "external.onnx", "--chip=tiny", "--inputs=pairs.npy", "--jobs=1"]
        sweep += ["--engine=functional", "--vary=seed=1..100"]
        self.succeed(*sweep, "--out=calm")
        for name in ("w.bin", "pairs.npy"):
            original = self.files()[name]
            out = f"{name}.study"
            done = self.meanwhile(
                f"{out}/points/*/result.json",
                lambda name=name: self.overwrite_end(name),
                *sweep,
                f"--out={out}",
            )
            self.assert_refused(done, f"{name}' {CHANGED}")
            self.assert_refused(self.acimsim(*sweep, f"--out={out}"), "--replace")
            self.write(name, original)
            self.assertNotIn(" 0 reused", self.succeed(*sweep, f"--out={out}"))
            self.assertEqual(self.files()[f"{out}/points.csv"], self.files()["calm/points.csv"])

    def test_a_run_stops_when_its_inputs_or_labels_are_overwritten(self) -> None:
        descr, shape, data = first_rows(SMALL / "x.npy", 4)
        run = ["run", "model.onnx", "--chip=tiny", "--inputs=x.npy", "--labels=y.npy", "--out=out"]
        for name in ("x.npy", "y.npy"):
            self.write("x.npy", npy(descr, (2000, *shape[1:]), data * 500))
            self.write("y.npy", npy("|u1", (2000,), bytes(2000)))
            same_size = self.files()[name][:-4] + bytes([1] * 4)
            done = self.meanwhile("out/.outputs.npy*", lambda: self.write(name, same_size), *run)  # noqa: B023
            self.assertEqual(done.returncode, 2, done.stderr)
            self.assertRegex(done.stderr, f"{name}' {CHANGED}")
            self.assertEqual(list((self.folder / "out").iterdir()), [])


class Digests(WithFiles):
    RUN = ("run", "external.onnx", "--chip=tiny", "--inputs=pairs.npy", "--engine=functional")

    def differences(self, *options: str) -> str:
        done = self.acimsim("diff", "golden.json", "new", "--tolerance=*=1e9", *options)
        self.assertEqual(done.returncode, 1, done.stdout + done.stderr)
        return done.stdout

    def setUp(self) -> None:
        super().setUp()
        self.succeed(*self.RUN, "--out=old")
        self.succeed("diff", "golden.json", "old", "--update")

    def test_other_weights_fail_a_golden_result(self) -> None:
        self.overwrite_end("w.bin")
        self.succeed(*self.RUN, "--out=new")
        self.assertRegex(self.differences(), r"(?s)digests\.model .*digests\.outputs ")
        self.assertIn("digests.outputs", self.differences("--ignore=digests.model"))

    def test_other_inputs_fail_it(self) -> None:
        self.overwrite_end("pairs.npy")
        self.succeed(*self.RUN, "--out=new")
        self.assertRegex(self.differences(), r"(?s)digests\.inputs .*digests\.outputs ")
        self.assertNotIn("digests.model", self.differences())

    def test_the_outputs_digest_is_that_of_the_files(self) -> None:
        result = json.loads(self.files()["old/result.json"])
        del result["digests"]
        self.write("old/result.json", json.dumps(result))
        self.assertNotIn("only one", self.succeed("diff", "old", "golden.json"))

    def test_the_files_places_change_no_byte(self) -> None:
        for name in ("external.onnx", "w.bin", "pairs.npy"):
            self.write(f"other/{name}", self.files()[name])
        moved = [word.replace("ext", "other/ext").replace("=pa", "=other/pa") for word in self.RUN]
        self.succeed(*moved, "--out=new")
        self.assertEqual(self.files()["new/result.json"], self.files()["old/result.json"])


if __name__ == "__main__":
    unittest.main()
