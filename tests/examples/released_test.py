"""Files that a release wrote open whole, and its artifacts keep their bits and their cycles."""

import csv
import json
import shutil
import unittest
from pathlib import Path
from typing import Any

from in_folder import ROOT, InFolder

ARTIFACTS = ("analog", "digital")
CYCLES = ("latency_cycles", "run_cycles", "launch_cycles")


class OwnFiles(InFolder):
    source = ROOT / "tests" / "released" / "v1"

    def setUp(self) -> None:
        super().setUp()
        if not self.source.exists():
            self.skipTest("needs the reference data in ../shared")
        for file in self.source.rglob("*"):
            if file.is_file():
                self.write(str(file.relative_to(self.source)), file.read_bytes())

    def read(self, name: str | Path) -> Any:
        return json.loads((self.folder / name).read_text())

    def run_ideal(self, name: str, engine: str) -> Any:
        self.succeed(
            "run", f"{name}.json", "--ideal", "--inputs=x.npy", f"--engine={engine}", "--out=out"
        )
        return self.read("out/result.json")

    def assert_same_bits(self, name: str) -> None:
        files = self.files()
        self.assertEqual(files["out/outputs.npy"], files[f"{name}_result/outputs.npy"])

    def assert_same_cycles(self, result: Any, name: str) -> None:
        then = self.read(f"{name}_result/result.json")["summary"]
        for key in CYCLES:
            self.assertEqual(result["summary"][key], then[key], key)

    def test_an_artifact_keeps_its_bits_and_cycles(self) -> None:
        for name in ARTIFACTS:
            with self.subTest(name):
                self.assert_same_cycles(self.run_ideal(name, "cycle"), name)
                self.assert_same_bits(name)
                self.run_ideal(name, "functional")
                self.assert_same_bits(name)
                self.assert_same_cycles(self.run_ideal(name, "timing"), name)
                self.run_ideal(name, "estimate")

    def test_an_artifact_keeps_every_setting(self) -> None:
        for name in ARTIFACTS:
            then = self.read(f"{name}_result/result.json")
            now = self.run_ideal(name, "functional")
            self.assertEqual({key: now["chip"].get(key) for key in then["chip"]}, then["chip"])

    def test_an_artifact_runs_with_its_analog_error(self) -> None:
        self.succeed("run", "analog.json", "--inputs=x.npy", "--engine=functional", "--out=out")
        files = self.files()
        self.assertNotEqual(files["out/outputs.npy"], files["analog_result/outputs.npy"])

    def test_an_artifact_finds_its_device_by_an_absolute_path(self) -> None:
        device = self.folder / "elsewhere" / "device.csv"
        device.parent.mkdir()
        shutil.move(self.folder / "device.csv", device)
        artifact = self.read("analog.json")
        artifact["chip"]["device.model"] = str(device)
        self.write("analog.json", json.dumps(artifact))
        self.assertEqual(self.run_ideal("analog", "cycle")["chip"]["device.model"], "device.csv")
        self.assert_same_bits("analog")

    def test_a_result_is_compared_and_drawn(self) -> None:
        for folder in ("analog_result", "digital_result", "sweep/points/00000"):
            self.assertIn("No differences", self.succeed("diff", folder, folder))
            self.succeed("report", folder)
        self.assertEqual(self.acimsim("diff", "analog_result", "digital_result").returncode, 1)

    def test_the_chip_and_its_device_are_read(self) -> None:
        chip = json.loads(self.succeed("chips", "chip.json", "--json"))
        self.assertEqual(chip["adc.bits"], self.read("chip.json")["adc.bits"])
        self.assertEqual(Path(chip["device.model"]).name, "device.csv")
        self.succeed("run", "model.onnx", "--chip=chip.json", "--inputs=x.npy")

    def test_a_sweep_is_drawn_and_runs_again(self) -> None:
        def table(folder: str) -> list[dict[str, str]]:
            return list(csv.DictReader(self.files()[f"{folder}/points.csv"].decode().splitlines()))

        then = table("sweep")
        self.succeed("report", "sweep")
        page = self.files()["sweep/report.html"].decode()
        for row in then:
            self.assertIn(row["energy_per_inference_j"], page)
        self.succeed("sweep", "sweep.json", "--out=again")
        for column in ("point", "status", "adc.count"):
            self.assertEqual([row[column] for row in table("again")], [row[column] for row in then])


class SharedFiles(OwnFiles):
    source = ROOT.parent / "shared" / "released"


if __name__ == "__main__":
    unittest.main()
