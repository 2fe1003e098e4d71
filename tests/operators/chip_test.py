"""Models that import once got wrong, all the way through a chip with no analog error."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from case import Case
from oracle import expected_outputs

PROGRAM = Path(os.environ["ACIM_BUILD"]) / "acimsim"
SHARED_CASES = Path(__file__).parents[3] / "shared" / "cases" / "values"
MOST_ERROR = 0.06


def chip_error(model, inputs, expected, out, *options):
    """The largest difference over the largest expected value."""
    line = [PROGRAM, "run", model, "--engine=functional", "--quiet", f"--out={out}", *options]
    subprocess.run([*line, *(f"--inputs={file}" for file in inputs)], check=True)
    found = np.load(out / "outputs.npy").reshape(expected.shape)
    return np.abs(found - expected).max() / np.abs(expected).max()


def resize_align_corners(case):
    scales, rule = case.constant([1, 1, 0.6, 0.6], "f4"), "align_corners"
    x = case.input(case.array([1, 2, 6, 7]))
    case.node("Resize", x, None, scales, mode="linear", coordinate_transformation_mode=rule)


def attention_inputs(case):
    return [case.input(case.array([1, 2, 5, 4], "f4", -1, 1)) for _ in range(3)]


def constant_left_padding(case):
    mask = case.constant(np.tile(np.arange(5) >= 2, (5, 1)))
    case.node("Attention", *attention_inputs(case), mask, is_causal=1)


def left_padding_as_an_input(case):
    mask = np.tile(np.arange(5) >= 2, (1, 1, 5, 1))
    case.node("Attention", *attention_inputs(case), case.input(mask), is_causal=1)


def short_mask_and_window(case):
    case.opset = 25
    mask = case.constant(case.array([5, 3]))
    case.node("Attention", *attention_inputs(case), mask, left_window_size=1, right_window_size=-1)


def subgraph_shadows_name(case):
    x, outer = case.input(case.array([1, 3])), case.constant([2], "f4")
    branch = onnx.parser.parse_graph(
        f"g () => (y) <float[1] {outer} = {{5}}> {{ y = Add({x}, {outer}) }}"
    )
    y = case.node("If", case.constant(True), then_branch=branch, else_branch=branch)
    case.node("Mul", y, outer)


def qlinear_softmax(case):
    before = case.constant(0.05, "f4"), case.constant(128, "u1")
    after = case.constant(1 / 256, "f4"), case.constant(0, "u1")
    x = case.node("QuantizeLinear", case.input(case.array([1, 3, 5])), *before)
    y = case.node("QLinearSoftmax", x, *before, *after, domain="com.microsoft", axis=1, opset=13)
    case.node("DequantizeLinear", y, *after)


def cast_like_int4(case):
    case.constants.append(onnx.helper.make_tensor("like", onnx.TensorProto.INT4, [1], [0]))
    x = case.input(np.arange(-12, 20, dtype="i4")[None])
    case.node("Cast", case.node("CastLike", x, "like"), to=onnx.TensorProto.FLOAT)


@pytest.mark.parametrize(
    "build",
    [
        *(resize_align_corners, constant_left_padding, left_padding_as_an_input),
        *(short_mask_and_window, subgraph_shadows_name, qlinear_softmax, cast_like_int4),
    ],
)
def test_an_ideal_chip_follows_onnxruntime(build, tmp_path):
    case = Case(build.__name__, 0)
    case.opset = 23
    build(case)
    onnx.save(case.model(), tmp_path / "model.onnx")
    for name, values in case.feeds.items():
        np.save(tmp_path / name, values)
    inputs = [tmp_path / f"{name}.npy" for name in case.feeds]
    [expected] = expected_outputs(case, case.model())
    files = tmp_path / "model.onnx", inputs, expected, tmp_path / "out"
    assert chip_error(*files, "--chip=tiny", "--ideal") < MOST_ERROR


@pytest.mark.skipif(not SHARED_CASES.is_dir(), reason="../shared is missing")
@pytest.mark.parametrize(
    "name",
    ["resize_align_corners", "attention_left_padding", "subgraph_shadows_name", "qlinear_softmax"],
)
def test_a_shared_case_has_its_expected_value(name, tmp_path):
    folder = SHARED_CASES / name
    files = folder / "model.onnx", sorted(folder.glob("x*.npy")), np.load(folder / "expected.npy")
    assert chip_error(*files, tmp_path, f"--chip={folder / 'chip.json'}") < MOST_ERROR
