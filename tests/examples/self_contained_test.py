"""An artifact and its tensor file run anywhere, whatever becomes of the files behind them."""

import json
import shutil
import unittest

from in_folder import ROOT, InFolder

SMALL = ROOT / "tests" / "released" / "v1"
FIRMWARE = ROOT / "examples" / "firmware" / "every_firing.elf"


def device(sigma_us: float) -> str:
    """With the byte-order mark of a spreadsheet."""
    return f"\ufeffg_us,sigma_us\r\n1,{sigma_us}\r\n30,{sigma_us}\r\n"


class Artifact(InFolder):
    def setUp(self) -> None:
        super().setUp()
        self.write("own/cell.csv", device(0.2))
        self.write("own/dense/cell.csv", "g_us,sigma_us\n1,0.7\n30,0.9\n")
        self.write("own/boot", FIRMWARE.read_bytes())
        chip = {
            "extends": "tiny",
            "device.model": "cell.csv",
            "layers.dense.device.model": "dense/cell.csv",
            "controller.firmware": "./boot",
        }
        self.write("own/chip.json", json.dumps(chip))
        self.model = [SMALL / "model.onnx", "--chip=own/chip.json", "--calib", SMALL / "x.npy"]
        self.inputs = ["--inputs", SMALL / "x.npy"]
        self.succeed("compile", *self.model, "-o", "made/a.json")

    def test_it_gives_the_models_result_after_a_move_without_its_sources(self) -> None:
        self.succeed("run", *self.model, *self.inputs, "--out=direct")
        shutil.rmtree(self.folder / "own")
        shutil.move(self.folder / "made", self.folder / "moved")
        self.write("moved/cell.csv", device(5))
        self.succeed("run", "moved/a.json", *self.inputs, "--out=stored")
        compared = self.acimsim("diff", "direct", "stored").stdout
        # Only the model has a float graph to be measured against.
        self.assertNotRegex(compared, r"(?m)^(Settings|Summary|Counters|Details) \(")
        files = self.files()
        self.assertEqual(files["stored/outputs.npy"], files["direct/outputs.npy"])
        self.assertEqual(len(json.loads(files["stored/result.json"])["files"]), 3)
        for name in ("moved/a.json", "stored/result.json"):
            self.assertNotIn(self.folder.name.encode(), files[name])
        self.succeed("sweep", "moved/a.json", *self.inputs, "--vary=seed=1,2", "--out=study")

    def test_a_setting_replaces_a_file_that_it_holds(self) -> None:
        self.write("own/cell.csv", device(2))
        run = ["run", "made/a.json", *self.inputs, "--engine=functional"]
        self.succeed(*run, "--out=held")
        self.succeed(*run, "--set=device.model=own/cell.csv", "--out=given")
        self.assertNotEqual(self.files()["held/outputs.npy"], self.files()["given/outputs.npy"])

    def test_a_damaged_file_is_refused(self) -> None:
        artifact = json.loads(self.files()["made/a.json"])
        artifact["files"]["controller.firmware"]["hex"] += "0"
        self.write("made/a.json", json.dumps(artifact))
        self.assert_refused(self.acimsim("run", "made/a.json", *self.inputs), "two hexadecimal")


if __name__ == "__main__":
    unittest.main()
