"""The generated reference pages are current, and list every counter that the sources declare."""

import re
import runpy
import unittest
from collections.abc import Iterator

from in_folder import PROGRAM, ROOT

PAGES = runpy.run_path(str(ROOT / "docs/refresh.py"))["pages"](PROGRAM)
COUNTING_PARTS = ["soc", "result", "estimate", "functional"]

# {name, "unit", "Meaning"} of a counter, whose name may be computed and which may end in its event,
# or {"x_cycles", "Meaning"}.
DECLARATION = re.compile(
    r"""\{ \s* (?: (?: "(?P<name>\w+)" | [\w.()]+ ) , \s* "[^"]*" | "(?P<state>\w+_cycles)" ) ,
        \s* (?P<meaning> "[A-Z0-9][^"]*" (?: \s* "[^"]*" )* ) (?: , \s* [\w:]+ )? \s* \}""",
    re.VERBOSE,
)
ENGINE_TIMER = re.compile(r'EngineTimer \w+\{\s*\*this,\s*"([^"]*)",\s*(?:"([^"]*)")?')


def declarations() -> Iterator[tuple[str, str | None, str]]:
    """Each one's file, its name if that is a literal, and its meaning."""
    for part in COUNTING_PARTS:
        for file in [*ROOT.glob(f"src/{part}/**/*pp"), *ROOT.glob(f"include/acim/{part}/**/*pp")]:
            text = file.read_text()
            for idle, busy in ENGINE_TIMER.findall(text):
                yield file.name, "idle_cycles", idle
                if busy:
                    yield file.name, "busy_cycles", busy
            for found in DECLARATION.finditer(text):
                meaning = "".join(re.findall(r'"([^"]*)"', found["meaning"]))
                yield file.name, found["name"] or found["state"], meaning


class References(unittest.TestCase):
    def test_the_pages_are_current(self) -> None:
        stale = [page.name for page, text in PAGES.items() if page.read_text() != text]
        self.assertEqual(stale, [], "out of date: run docs/refresh.py")

    def test_the_page_and_the_sources_have_the_same_counters(self) -> None:
        page = PAGES[ROOT / "docs/counters.md"]
        rows = set(re.findall(r"^\| `(\w+)` \| .*? \| (.*?) \|", page, re.M))
        listed = {meaning for _, meaning in rows}
        declared = list(declarations())
        missed = [
            f"{file}: {name or meaning}"
            for file, name, meaning in declared
            if not ((name, meaning) in rows if name else meaning in listed)
        ]
        self.assertEqual(missed, [], "no run reports these: add to RUNS in docs/refresh.py")
        # Otherwise a new way to declare a counter would escape the check above.
        unseen = listed - {meaning for _, _, meaning in declared}
        self.assertEqual(unseen, set(), "the patterns above do not find these in the sources")

    def test_no_section_is_empty(self) -> None:
        sections = PAGES[ROOT / "docs/counters.md"].split("\n## ")[1:]
        self.assertEqual([text.partition("\n")[0] for text in sections if "| `" not in text], [])


if __name__ == "__main__":
    unittest.main()
