"""A sweep's point equals the same run alone, figure for figure."""

import csv
import json
import random
import unittest
from typing import Any

from in_folder import ROOT, InFolder, npy

SMALL = ROOT / "tests" / "released" / "v1"

# One axis is drawn from each group, so that neighbours can share every stage but the last ones.
GROUPS: list[dict[str, list[Any]]] = [
    {
        "input.bits": [8, 4],
        "weights.bits": [8, 3],
        "weights.encoding": ["one_sided", "offset"],
        "weights.scale": ["channel", "layer"],
        "array.rows": [256, 16],
        "digital.tiles": [0, 1],
        "mapper.objective": ["throughput", "energy"],
        "quantiser.activation_range": ["least_error", "min_max"],
        "layers.conv2.weights.bits": [8, 4],
    },
    {
        "adc.bits": [8, 4],
        "adc.count": [2, 64],
        "adc.step_cycles": [1, 200],
        "simd.lanes": [1, 64],
        "sram.bytes": [512, 65536],
        "noc.flit_bytes": [2, 32],
        "host.link_bytes_per_s": [1e6, 2e9],
        "weights.empty_cells": ["erased", "programmed"],
        "faults.stuck_on": [0, 0.01],
        "power.analog_cap_w": ["none", 0.05],
    },
    {
        "energy.adc_step_pj": [0.001, 50],
        "energy.sram_byte_pj": [0.01, 500],
        "area.cell_um2": [0.01, 1],
        "adc.noise_lsb": [0, 2],
        "input.gain_sigma": [0, 0.1],
        "layers.dense.adc.offset_lsb": [0, 3],
        "seed": [1, 2],
    },
]
WITH_VALUES = ("functional", "cycle")


class Points(InFolder):
    def read(self, name: str) -> Any:
        return json.loads((self.folder / name).read_text())

    def check(self, row: dict[str, str], keys: list[str], engine: str, common: list[str]) -> None:
        own = [f"--seed={row[key]}" if key == "seed" else f"--set={key}={row[key]}" for key in keys]
        run = ["run", SMALL / "model.onnx", *common, *own, "--quiet", "--out=alone"]
        done = self.acimsim(*run, f"--engine={engine}")
        if row["status"] != "ok":
            self.assertEqual(row["status"], "refused")
            return self.assert_refused(done, row["reason"].split("; ")[0])
        self.assertEqual(done.returncode, 0, done.stderr)
        swept = self.read(f"study/points/{int(row['point']):05}/result.json")
        alone = self.read("alone/result.json") | {"outputs": []}
        if "--labels=y.npy" in common and engine not in WITH_VALUES:
            self.succeed(*run, "--engine=functional")
            accuracy = self.read("alone/result.json")
            for key, value in accuracy["summary"].items():
                if key.startswith("top1") or "_error" in key:
                    alone["summary"][key] = value
            alone |= {"digests": accuracy["digests"], "notes": swept["notes"]}
        self.assertEqual(swept, alone)
        for key, value in alone["summary"].items():
            self.assertEqual(type(value)(row[key]), value, key)

    def test_random_sweeps(self) -> None:
        self.write("y.npy", npy("|u1", (4,), bytes([0, 1, 2, 3])))
        data = [f"--inputs={SMALL / 'x.npy'}", "--labels=y.npy"]
        statuses = []
        for seed, engine in enumerate(("estimate", "timing", "functional", "cycle") * 3):
            draw = random.Random(seed)
            axes = dict(draw.choice(sorted(group.items())) for group in GROUPS)
            common = ["--chip=tiny", *draw.choice([[], ["--samples=3"]])]
            common += draw.choice([[], [f"--calib={SMALL / 'x.npy'}"]])
            common += data if engine in WITH_VALUES else draw.choice([[], data])
            vary = [f"--vary={key}={a},{b}" for key, (a, b) in axes.items()]
            options = [*common, *vary, f"--engine={engine}", "--jobs=1", "--replace"]
            done = self.acimsim("sweep", SMALL / "model.onnx", *options, "--out=study")
            self.assertIn("8 points", done.stdout, done.stderr)
            with (self.folder / "study/points.csv").open() as table:
                for row in csv.DictReader(table):
                    with self.subTest(options=options, point=row["point"]):
                        self.check(row, list(axes), engine, common)
                    statuses.append(row["status"])
        self.assertGreater(statuses.count("ok"), len(statuses) * 3 // 4)


if __name__ == "__main__":
    unittest.main()
