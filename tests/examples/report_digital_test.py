"""Opens the reports of a server and of a generation, on digital tiles, in Chromium."""

import json
import shutil
import subprocess
import sys
import unittest
from html import escape

import report_test


class DigitalReport(report_test.Report):
    def test_a_server_with_moved_layers_has_their_sections_and_names_stay_text(self) -> None:
        self.run_demo(
            *("--set", "digital.tiles=1", "--set", "dram.attached=true", "--target-error", "0"),
            *("--scenario", "server", "--qps", "1000", "--latency-bound", "1ms"),
        )
        result = self.folder / "result.json"
        name = report_test.AWKWARD_NAME
        result.write_text(result.read_text().replace("/stem/stem.0/Conv", name))
        page = self.page()
        self.assert_sections(
            page,
            "bottleneck latency mesh engines timeline bounds sram digital-roofline power energy"
            " area layer-energy assignment layers chip",
        )
        self.assertIn(f">{escape(name)}</td>", page)
        self.assertIn("ridge of 40 operations a byte", page)
        self.assertIn("(digital)", page)
        self.assertIn("Error against float", page)
        self.assertIn("too few queries for the tail", page)

    def test_a_generation_has_its_figures_and_not_those_of_a_few_layers(self) -> None:
        shape = self.folder / "shape.json"
        shape.write_text(json.dumps({"layers": 4, "width": 128, "heads": 2, "vocabulary": 200}))
        command = [report_test.PROGRAM, "generate", shape, "--chip", "machine-m", "--batch", "3"]
        command += ["--set", "digital.weights=dram", "--set", "digital.kv_cache=dram"]
        command += ["--prompt-length", "8", "--tokens", "2", "--out", self.folder]
        subprocess.run(command, check=True, capture_output=True)
        result = json.loads((self.folder / "result.json").read_text())
        found = result["generation"]
        found["simulated_layers"] = 2  # whether or not so small a model grows evenly
        (self.folder / "result.json").write_text(json.dumps(result))
        page = self.page()
        heading = page.partition("</header>")[0]
        for figure in (
            f"Time to first token</span><b>{1e6 * found['time_to_first_token_s']:.3g} µs",
            f"Tokens a second</span><b>{found['tokens_per_s']:,.0f}",
            f"Energy a token</span><b>{1e6 * found['energy_per_token_j']:.3g} µJ",
            "Cache</span><b>54 KiB</b><span>in DRAM, 2 KiB a token",
        ):
            self.assertIn(figure, heading)
        self.assertNotIn("in use", heading)
        self.assertIn('Tokens</td><td class="number">24</td><td class="number">3</td>', page)
        self.assertIn("extended to all 4 layers", page)
        self.assertIn('<section id="token-energy"', page)
        self.assertNotIn("only the analog part", page)


if __name__ == "__main__":
    if shutil.which("chromium") is None:
        print("Skipped: install chromium to test the report in a browser")
        sys.exit(report_test.SKIPPED)
    unittest.main(argv=[sys.argv[0], "-k", "test_a_server", "-k", "test_a_generation"])
