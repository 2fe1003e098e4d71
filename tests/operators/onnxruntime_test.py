"""Compares the importer's float reference with onnxruntime, on random models of each operator.

ACIM_CASES sets how many are drawn from each generator.
"""

import os
import re
import subprocess
from pathlib import Path

import generators  # noqa: F401
import numpy as np
import onnx
import pytest
from case import GENERATORS, Case
from oracle import expected_outputs

CASES = int(os.environ.get("ACIM_CASES", 40))
PROGRAM = Path(os.environ["ACIM_BUILD"]) / "tests" / "operators" / "float_reference"
MANUAL = Path(__file__).parents[2] / "docs" / "models.md"


@pytest.fixture(scope="module")
def importer():
    pipe = subprocess.PIPE
    with subprocess.Popen([PROGRAM], stdin=pipe, stdout=pipe, text=True) as process:
        yield process


def imported_outputs(importer, case, model, folder):
    onnx.save(model, folder / "model.onnx")
    for name, values in case.feeds.items():
        np.save(folder / f"{name}.npy", values)
    print(folder, file=importer.stdin, flush=True)
    answer = importer.stdout.readline().strip()
    assert answer == "done", answer or "the importer crashed"
    return [np.load(folder / f"{output.name}.npy") for output in model.graph.output]


def compare(found, expected, tolerance):
    if isinstance(expected, list):  # of a ZipMap
        expected = [list(scores.values()) for scores in expected]
    expected = np.asarray(expected)
    assert found.shape == expected.shape
    assert (found.dtype.kind == "f") == (expected.dtype.kind == "f")
    if expected.dtype.kind == "f":
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * scale / 4)
    else:
        difference = np.abs(found.astype(np.int64) - expected.astype(np.int64))
        assert difference.max(initial=0) <= tolerance, f"{found} should be {expected}"
        # A generator allows a level for the few results that lie at a tie.
        assert np.count_nonzero(difference) <= 2 + found.size // 20, f"{found} should be {expected}"


@pytest.mark.parametrize(
    ("operator", "generator"),
    [(operator, each) for operator, several in GENERATORS.items() for each in several],
)
def test_the_float_reference_agrees(operator, generator, importer, tmp_path):
    for seed in range(CASES):
        case = Case(operator, seed)
        generator(case)
        model = case.model()
        try:
            expected = expected_outputs(case, model)
            found = imported_outputs(importer, case, model, tmp_path)
            for ours, theirs in zip(found, expected, strict=True):
                compare(ours, theirs, case.tolerance)
        except Exception as error:
            error.add_note(f"seed {seed}:\n{onnx.printer.to_text(model)}")
            raise


def test_every_claimed_operator_has_a_generator():
    section = MANUAL.read_text().split("## Operators")[1].split("Other operators")[0]
    claimed = set(re.findall(r"`([A-Z]\w+)`", section))
    assert len(claimed) > 150
    assert claimed - set(GENERATORS) == set()


@pytest.mark.parametrize("operator", GENERATORS)
def test_a_generator_makes_its_operator(operator):
    for generator in GENERATORS[operator]:
        case = Case(operator, 0)
        generator(case)
        assert operator in [node.op_type for node in case.nodes]
