"""Opens reports in Chromium, and reads the page that their scripts leave."""

import csv
import json
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from html import escape
from pathlib import Path

PROGRAM = sys.argv.pop(1)
DEMO = Path(__file__).parents[2] / "models" / "fashion_cnn"
SKIPPED = 77
AWKWARD_NAME = "</script><b>=1+1"

# Works the page as a reader would: picks the last entry of each menu, and sorts by two clicks.
READER = """<script>
for (const select of document.querySelectorAll("select")) {
  select.selectedIndex = select.length - 1;
  select.dispatchEvent(new Event("change"));
}
const button = [...document.querySelectorAll("th button")].find((b) => b.textContent === "tops");
button?.click();
button?.click();
</script>"""


class Report(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_demo(self, *options: str) -> None:
        command = [PROGRAM, "run", DEMO / "model.onnx", "--inputs", DEMO / "calib.npy"]
        command += ["--chip", "tiny", "--samples", "4", "--out", self.folder, *options]
        subprocess.run(command, check=True, capture_output=True)

    def page(self) -> str:
        subprocess.run([PROGRAM, "report", self.folder], check=True, capture_output=True)
        report = self.folder / "report.html"
        report.write_text(report.read_text().replace("</body>", READER + "</body>"))
        command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"]
        command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        command += ["--enable-logging=stderr", f"--user-data-dir={self.folder / 'profile'}"]
        browser = subprocess.run(
            [*command, report.as_uri()], check=True, capture_output=True, text=True
        )
        self.assertNotIn(":CONSOLE", browser.stderr)  # a script's error, or a blocked request
        return browser.stdout.partition("<main>")[2].partition("</main>")[0]

    def assert_sections(self, page: str, expected: str) -> None:
        found = set(re.findall(r'<section id="([^"]+)"', page)) - {"notes"}
        self.assertEqual(found, set(expected.split()))

    def test_a_run_has_every_section_and_names_stay_text(self) -> None:
        self.run_demo("--layer-errors")
        result = self.folder / "result.json"
        result.write_text(result.read_text().replace("/stem/stem.0/Conv", AWKWARD_NAME))
        page = self.page()
        self.assert_sections(
            page,
            "bottleneck mesh engines timeline bounds sram roofline power energy area layer-energy"
            " error layers chip",
        )
        self.assertIn(f">{escape(AWKWARD_NAME)}</td>", page)
        flits = json.loads(result.read_text())["counters"]["tile_1_0.router.flits_north"]
        self.assertIn(f"tile_1_0 to the north: {flits:,} flits", page)

    def test_a_run_without_time_leaves_time_out(self) -> None:
        self.run_demo("--engine", "functional")
        self.assert_sections(self.page(), "mesh sram area layer-energy layers chip")

    def test_a_sweep_sorts_by_number_with_failures_last(self) -> None:
        objectives = [{"name": "tops", "goal": "max"}, {"name": "area_mm2", "goal": "min"}]
        sweep = {"varied": ["adc.bits"], "objectives": objectives}
        (self.folder / "sweep.json").write_text(json.dumps(sweep))
        with (self.folder / "points.csv").open("w", newline="") as file:
            csv.writer(file).writerows(
                [
                    ["point", "status", "reason", "adc.bits", "tops", "area_mm2", "pareto"],
                    [0, "failed", AWKWARD_NAME, 2, "", "", 0],
                    [1, "ok", "", 4, 9, 1, 1],
                    [2, "ok", "", 6, 100, 2, 1],
                    [3, "ok", "", 8, 20, 3, 0],
                ]
            )
        page = self.page()
        self.assert_sections(page, "pareto parameters points")
        self.assertIn(f">{escape(AWKWARD_NAME)}</td>", page)
        self.assertEqual(re.findall(r"<tr class[^>]*><td[^>]*>(\d)", page), ["2", "3", "1", "0"])


if __name__ == "__main__":
    if shutil.which("chromium") is None:
        print("Skipped: install chromium to test the report in a browser")
        sys.exit(SKIPPED)
    unittest.main()
