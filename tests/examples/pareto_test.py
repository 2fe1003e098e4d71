"""The worked example in examples/pareto: its table obeys physics, and its report has the plot."""

import csv
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

PROGRAM = sys.argv.pop(1)
SWEEP = Path(__file__).parents[2] / "examples" / "pareto" / "adc_and_links.json"
AXES = ["adc.bits", "adc.count", "noc.flit_bytes"]

Row = dict[str, str]


def costs(row: Row) -> list[float]:
    """Less is better."""
    rate = float(row["inferences_per_s"])
    return [-rate, float(row["area_mm2"]), float(row["energy_per_inference_j"])]


def dominates(winner: Row, loser: Row) -> bool:
    pairs = list(zip(costs(winner), costs(loser), strict=True))
    return all(a <= b for a, b in pairs) and any(a < b for a, b in pairs)


class Pareto(unittest.TestCase):
    folder: Path
    rows: list[Row]

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        subprocess.run([PROGRAM, "sweep", SWEEP, "--out", cls.folder], check=True)
        with (cls.folder / "points.csv").open(newline="") as file:
            cls.rows = list(csv.DictReader(file))

    def steps(self, axis: str, figure: str) -> Iterator[tuple[float, float]]:
        """The figure before and after each step up the axis, with the other axes held."""
        lines: dict[tuple[str, ...], list[float]] = {}
        for row in sorted(self.rows, key=lambda row: int(row[axis])):
            others = tuple(row[key] for key in AXES if key != axis)
            lines.setdefault(others, []).append(float(row[figure]))
        for line in lines.values():
            yield from pairwise(line)

    def test_more_hardware_takes_more_area(self) -> None:
        self.assertEqual(len(self.rows), 36)
        for axis in AXES:
            for before, after in self.steps(axis, "area_mm2"):
                self.assertGreater(after, before, axis)

    def test_bits_buy_precision_with_energy(self) -> None:
        for before, after in self.steps("adc.bits", "float_error"):
            self.assertLess(after, before)
        for before, after in self.steps("adc.bits", "analog_energy_per_inference_j"):
            self.assertGreater(after, before)
        for row in self.rows:
            self.assertEqual(row["status"], "infeasible" if row["adc.bits"] == "2" else "ok")

    def test_links_change_time_and_hardly_any_value(self) -> None:
        for before, after in self.steps("noc.flit_bytes", "quantisation_error"):
            self.assertEqual(after, before)
        # Each point has its own mapping, and each block of a mapping its own ADC range.
        for before, after in self.steps("noc.flit_bytes", "float_error"):
            self.assertAlmostEqual(after, before, delta=0.15 * before)
        for before, after in self.steps("noc.flit_bytes", "inferences_per_s"):
            self.assertGreater(after, 0.95 * before)  # the engines differ a little
        rates = {
            tuple(row[key] for key in AXES): float(row["inferences_per_s"]) for row in self.rows
        }
        for (bits, adcs, flit), rate in rates.items():
            if flit == "1" and adcs != "8":  # eight ADCs are about as slow as such links
                self.assertLess(rate, 0.75 * rates[bits, adcs, "4"])
        for row in self.rows:
            # With few ADCs, the mapper answers narrow links with fewer replicas.
            if (row["noc.flit_bytes"], row["adc.count"]) == ("1", "128"):
                self.assertRegex(row["bottleneck_block"], "router|interface")
            if row["noc.flit_bytes"] == "16":
                self.assertNotRegex(row["bottleneck_block"], "router|interface")

    def test_more_adcs_are_faster_where_the_links_keep_up(self) -> None:
        for bits in ("4", "6"):
            wide = [row for row in self.rows if (row[AXES[0]], row[AXES[2]]) == (bits, "16")]
            rates = [float(row["inferences_per_s"]) for row in wide]
            self.assertEqual(rates, sorted(rates))
            # Four times the ADCs, and a mapping may be slower than the best by mapper.tolerance.
            self.assertLess(rates[1], 4 * 1.03 * rates[0])

    def test_the_front_is_confirmed_and_undominated(self) -> None:
        confirmed = [row for row in self.rows if row["engine"] == "timing"]
        self.assertLess(len(confirmed), len(self.rows) / 2)
        ranked = [row for row in confirmed if row["inferences_per_s"]]
        front = [row for row in ranked if not any(dominates(other, row) for other in ranked)]
        self.assertEqual([row for row in self.rows if row["pareto"] == "1"], front)
        self.assertEqual({row["adc.count"] for row in front}, {"8", "32", "128"})

    def test_the_report_plots_it(self) -> None:
        subprocess.run([PROGRAM, "report", self.folder], check=True)
        page = (self.folder / "report.html").read_text()
        self.assertIn("pareto", page)
        for row in self.rows:
            self.assertTrue(row["area_mm2"][:7] in page, row["point"])


if __name__ == "__main__":
    unittest.main()
