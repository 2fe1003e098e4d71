"""Includes run down the floors of docs/architecture.md."""

import re
import unittest
from collections.abc import Iterator

from in_folder import ROOT

FLOORS = [
    {"base"},
    {"config", "kernel"},
    {"graph", "analog", "digital", "riscv"},
    {"artifact", "result"},
    {"perf"},
    {"estimate"},
    {"compiler", "soc", "functional", "firmware"},
    {"report"},
    {"study"},
    {"cli", "python"},
]
FLOOR_OF = {part: floor for floor, parts in enumerate(FLOORS) for part in parts}
WITH_SYSTEMC = {"soc", "cli"}


def fault(part: str, header: str) -> str | None:
    """Why a file of `part` may not include `header`."""
    if part not in WITH_SYSTEMC and re.match(r"systemc|tlm|sysc/|(acim/)?soc/", header):
        return "only soc and cli include SystemC"
    if ".." in header.split("/"):
        return "name it from include/ or src/"
    other, in_folder, _ = header.removeprefix("acim/").partition("/")
    if in_folder and other != part and FLOOR_OF.get(other, -1) >= FLOOR_OF[part]:
        return f"{other} is not on a floor below {part}"
    return None


def includes() -> Iterator[tuple[str, str, str]]:
    """Each include's file, part and header."""
    for top in (ROOT / "src", ROOT / "include/acim"):
        for file in sorted(top.rglob("*")):
            if file.suffix in {".cpp", ".hpp", ".c", ".h"}:
                part = file.relative_to(top).parts[0]
                for header in re.findall(
                    r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text(), re.M
                ):
                    yield str(file.relative_to(ROOT)), part, header


class Floors(unittest.TestCase):
    def test_includes_run_down(self) -> None:
        found = list(includes())
        self.assertGreater(len(found), 1000)
        self.assertEqual({part for _, part, _ in found} - FLOOR_OF.keys(), set(), "has no floor")
        faults = [
            f"{file} includes {header}: {why}"
            for file, part, header in found
            if (why := fault(part, header))
        ]
        self.assertFalse(faults, "\n".join(["", *faults]))

    def test_the_rule_refuses_each_kind_of_fault(self) -> None:
        self.assertIsNone(fault("study", "acim/base/error.hpp"))
        for part, header in [
            ("base", "acim/config/chip.hpp"),
            ("analog", "acim/digital/array.hpp"),
            ("kernel", "analog/math.hpp"),
            ("graph", "../compiler/map/plan.hpp"),
            ("functional", "systemc"),
            ("python", "acim/soc/simulate.hpp"),
        ]:
            self.assertIsNotNone(fault(part, header), header)

    def test_the_manual_has_the_same_floors(self) -> None:
        rows = re.findall(
            r"^\| (\d) \| (`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.M
        )
        self.assertEqual(len(rows), len(FLOORS))
        for floor, parts in rows:
            self.assertLessEqual(set(re.findall(r"`(\w+)`", parts)), FLOORS[int(floor)])


if __name__ == "__main__":
    unittest.main()
