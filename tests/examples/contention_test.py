"""Runs every example of docs/contention.md, and prints the figures that the page gives.

usage: contention_test.py ACIMSIM [unittest's arguments]
"""

import json
import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
VECTORS = 64
FIRING_CYCLES = 96
CHIP_FAILED = 3


@dataclass
class Run:
    name: str
    figures: dict[str, int]
    outputs: bytes

    def __getitem__(self, key: str) -> int:
        print(f"{self.name:40} {key:45} {self.figures[key]}")
        return self.figures[key]

    @property
    def latency(self) -> int:
        return self["latency_cycles"]


class Contention(unittest.TestCase):
    acimsim: str
    folder: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        script = EXAMPLES / "contention/generate.py"
        subprocess.run([sys.executable, "-B", script, cls.folder], check=True)

    def start(self, name: str, *options: str | Path) -> subprocess.CompletedProcess[str]:
        command = [self.acimsim, "run", self.folder / f"{name}.json", "--samples", "1", *options]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def result(self, name: str, *options: str | Path) -> tuple[dict[str, int], Path]:
        out = Path(tempfile.mkdtemp(dir=self.folder))
        process = self.start(name, "--out", out, *options)
        self.assertEqual(process.returncode, 0, process.stderr)
        result = json.loads((out / "result.json").read_text())
        return result["summary"] | result["counters"], out

    def runs(self, name: str, *options: str) -> Run:
        """The figures of `timing`, as on the page, and the outputs of `cycle`."""
        figures, _ = self.result(name, "--engine", "timing", *options)
        valued, out = self.result(name, "--inputs", self.folder / "x.npy", "--ideal", *options)
        self.assertEqual(valued["latency_cycles"], figures["latency_cycles"])
        outputs = (out / "outputs.npy").read_bytes()
        self.assertGreater(len(set(outputs)), 200, "the outputs are too uniform to compare")
        return Run(name + (" --set" if options else ""), figures, outputs)

    def pair(self, example: str, symptom: str, remedy: str) -> tuple[Run, Run]:
        runs = self.runs(f"{example}/{symptom}"), self.runs(f"{example}/{remedy}")
        self.assertEqual(runs[0].outputs, runs[1].outputs)
        return runs

    def assert_fails(self, name: str, *phrases: str) -> None:
        process = self.start(name, "--engine", "timing")
        print(process.stderr)
        self.assertEqual(process.returncode, CHIP_FAILED)
        for phrase in phrases:
            self.assertIn(phrase, process.stderr)

    def assert_falls(self, key: str, symptom: Run, remedy: Run, factor: float) -> None:
        self.assertGreater(symptom[key], factor * remedy[key], key)

    def assert_safe(self, name: str) -> None:
        """It gives the outputs of the plain two stages, whatever the delays."""
        expected = self.runs("firmware").outputs
        run = self.runs(name)
        self.assertEqual(run.outputs, expected)
        self.assertLess(run.latency, 1.2 * VECTORS * FIRING_CYCLES)
        self.assertEqual(self.runs(name, "--set", "stress.delay_cycles=20").outputs, expected)

    def test_fan_out(self) -> None:
        unicast, multicast = self.pair("fan_out", "unicast", "multicast")
        self.assertEqual(unicast["host.dma.bytes_sent"], 8 * multicast["host.dma.bytes_sent"])
        self.assert_falls("host.interface.flits_sent", unicast, multicast, 5)
        self.assert_falls("tile_0_0.sequencer.input_starved_cycles", unicast, multicast, 10)
        self.assertGreater(unicast["host.interface.flits_sent"], 0.8 * unicast.latency)
        self.assert_falls("latency_cycles", unicast, multicast, 2)

    def test_convergence(self) -> None:
        star, tree = self.pair("convergence", "star", "tree")
        self.assert_falls("tile_0_0.interface.flits_received", star, tree, 2.5)
        self.assert_falls("tile_1_0.interface.network_stall_cycles", star, tree, 10)
        self.assert_falls("latency_cycles", star, tree, 1.5)

    def test_small_tiles(self) -> None:
        pieces, whole = self.pair("small_tiles", "pieces", "whole")
        self.assertEqual(pieces["tile_1_0.dma.bytes_sent"], whole["tile_1_0.dma.bytes_sent"])
        self.assert_falls("tile_1_0.interface.packets_sent", pieces, whole, 30)
        self.assert_falls("tile_1_0.interface.flits_sent", pieces, whole, 5)
        self.assert_falls("latency_cycles", pieces, whole, 2)

    def test_bursts(self) -> None:
        together, staggered = self.pair("bursts", "together", "staggered")
        key = "host.interface.flits_received"
        self.assertEqual(together[key], staggered[key])
        self.assert_falls("host.interface.latency_worst", together, staggered, 2)
        self.assert_falls("tile_2_0.router.most_queued_east", together, staggered, 2)
        self.assert_falls("tile_2_0.router.blocked_north", together, staggered, 10)
        self.assertLess(staggered.latency, 1.02 * together.latency)

    def test_early_consumption(self) -> None:
        self.assert_fails("early_consumption/eager", "read before the write landed", "'layer'")
        self.assert_safe("early_consumption/waiting")

    def test_premature_reuse(self) -> None:
        self.assert_fails("premature_reuse/unreserved", "overwrite of a slot still in use")
        self.assert_safe("premature_reuse/reserved")

    def test_reordering(self) -> None:
        self.assert_fails("reordering/flag", "ready flag overtook its data")
        self.assert_safe("reordering/ordered")
        self.assert_safe("reordering/barrier")

    def test_cyclic_wait(self) -> None:
        self.assert_fails("cyclic_wait/short", "deadlock", "'load'", "'gap'", "'peak'")
        x = (self.folder / "x.npy").read_bytes()[-VECTORS * 128 :]
        groups = [x[first : first + 8 * 128] for first in range(0, len(x), 8 * 128)]
        gaps = bytes(max(g[n % 128 :: 128]) - value for g in groups for n, value in enumerate(g))
        self.assertEqual(self.runs("cyclic_wait/deep").outputs[-len(gaps) :], gaps)

    def test_synchronisation(self) -> None:
        barriers, overlapped = self.pair("synchronisation", "barriers", "overlapped")
        self.assert_falls("tile_0_0.array.idle_cycles", barriers, overlapped, 3)
        self.assert_falls("latency_cycles", barriers, overlapped, 1.2)

    def test_more_tiles(self) -> None:
        runs = {tiles: self.runs(f"more_tiles/{tiles}") for tiles in (1, 2, 4, 8, 16, 32)}
        self.assertEqual(len({run.outputs for run in runs.values()}), 1)
        load = {n: run["host.interface.flits_received"] / run.latency for n, run in runs.items()}
        self.assert_falls("latency_cycles", runs[1], runs[4], 3)
        self.assert_falls("latency_cycles", runs[32], runs[4], 1.5)
        self.assertLess(load[1], 0.25)
        self.assertGreater(load[32], 0.85)

    def test_firmware(self) -> None:
        elf = EXAMPLES / "firmware/every_firing.elf"
        each = self.runs("firmware", "--set", f"controller.firmware={elf}")
        builtin = self.runs("firmware")
        self.assertEqual(each.outputs, builtin.outputs)
        self.assertEqual(each["tile_0_0.controller.commands"], VECTORS)
        self.assertEqual(builtin["tile_0_0.controller.commands"], 1)
        self.assert_falls("tile_0_0.array.idle_cycles", each, builtin, 3)
        self.assert_falls("latency_cycles", each, builtin, 1.3)


if __name__ == "__main__":
    Contention.acimsim = sys.argv.pop(1)
    unittest.main()
