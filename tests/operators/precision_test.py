"""Models with grids of their own, on chips of few bits, against onnxruntime."""

import numpy as np
import onnx
import pytest
from case import Case
from chip_test import chip_error
from oracle import expected_outputs


def clipped(least, most, relu=False):
    def rounded(case, x, step):
        scale, zero = case.constant(step, "f4"), case.constant(0, "i1")
        codes = case.node("QuantizeLinear", case.node("Relu", x) if relu else x, scale, zero)
        codes = case.node("Clip", codes, case.constant(least, "i1"), case.constant(most, "i1"))
        return case.node("DequantizeLinear", codes, scale, zero)

    return rounded


def typed(element, zero_point):
    def rounded(case, x, step):
        zero = f"zero{step}"
        case.constants.append(onnx.helper.make_tensor(zero, element, [], [zero_point]))
        scale = case.constant(step, "f4")
        return case.node(
            "DequantizeLinear", case.node("QuantizeLinear", x, scale, zero), scale, zero
        )

    return rounded


def by_hand(case, x, step):
    scale = case.constant(step, "f4")
    levels = case.node("Round", case.node("Div", x, scale))
    levels = case.node("Clip", levels, case.constant(0, "f4"), case.constant(7, "f4"))
    return case.node("Mul", levels, scale)


@pytest.mark.parametrize(
    ("rounded", "bits"),
    [
        *((clipped(0, 15), 4), (clipped(-8, 7), 4), (clipped(-1, 1), 1), (clipped(0, 3), 8)),
        *((clipped(-8, 7, relu=True), 3), (clipped(-128, 127, relu=True), 7), (by_hand, 4)),
        *((typed(onnx.TensorProto.INT4, 0), 4), (typed(onnx.TensorProto.UINT4, 3), 4)),
    ],
)
def test_a_grid_that_fits_is_kept_exactly(rounded, bits, tmp_path):
    case = Case("grids", 0)
    case.opset = 21
    random = np.random.default_rng(0)
    x = case.input(random.normal(size=(1, 4, 6, 6)).astype("f4"))
    for step in (0.3017, 0.2113):
        weights = case.constant(random.integers(-8, 8, (4, 4, 3, 3)) * 0.0371, "f4")
        x = case.node("Conv", rounded(case, x, step), weights, pads=[1, 1, 1, 1])
    onnx.save(case.model(), tmp_path / "model.onnx")
    [values] = case.feeds.values()
    np.save(tmp_path / "x.npy", values)
    [expected] = expected_outputs(case, case.model())
    files = tmp_path / "model.onnx", [tmp_path / "x.npy"], expected, tmp_path / "out"
    options = "--chip=tiny", "--ideal", f"--set=input.bits={bits}", "--set=weights.bits=4"
    assert chip_error(*files, *options) < 1e-5
