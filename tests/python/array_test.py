import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.helper
import onnx.numpy_helper
import pytest

import acimsim
from acimsim import AnalogArray, InputError

SMALL_SHAPE = {"array.rows": 32, "array.columns": 16}
SMALL_ARRAYS = SMALL_SHAPE | {"adc.count": 16}
SLOW = {"device.read_noise_mode": "per_cell"}


def error(got, exact):
    return np.linalg.norm(got - exact) / np.linalg.norm(exact)


@pytest.fixture
def weights(random):
    return random.normal(0, 0.25, (100, 40)).astype(np.float32)


@pytest.fixture
def inputs(random):
    return random.random((150, 100), np.float32)


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", ">i4", "i4", "i8", "u8", "?"])
def test_an_ideal_array_multiplies_integers_exactly(random, dtype):
    for _ in range(5):
        rows, columns, vectors = random.integers(1, 140, 3)
        weights = random.integers(-127, 128, (rows, columns))
        least = -128 if np.dtype(dtype).kind == "i" else 0
        inputs = random.integers(least, least + 256, (vectors, rows)).astype(dtype)
        outputs = inputs @ AnalogArray(weights, inputs, ideal=True, set=SMALL_SHAPE)
        assert outputs.dtype == np.int32
        assert np.array_equal(outputs, inputs.astype(np.int64) @ weights)


def test_fractions_are_not_taken_for_levels(random):
    weights, pixels = random.integers(-127, 128, (20, 4)), random.integers(0, 256, (8, 20))
    array = AnalogArray(weights, pixels, ideal=True)
    assert np.array_equal(array(pixels.astype(float)), pixels @ weights)
    with pytest.raises(InputError, match="whole levels"):
        array(pixels / 255)


@pytest.mark.parametrize("offset", [0, -0.3, -1])
def test_floats_lose_only_their_rounding(weights, inputs, offset):
    weights = weights * np.logspace(-6, 6, 40)  # each column has its own scale
    weights[:, 7] = 0
    inputs = inputs + offset
    outputs, exact = AnalogArray(weights, inputs, ideal=True)(inputs), inputs @ weights
    assert not outputs[:, 7].any()
    assert max(error(outputs[:, i], exact[:, i]) for i in range(40) if i != 7) < 0.03


def test_layout_and_type_change_no_value(weights, inputs):
    usual = AnalogArray(weights, inputs)(inputs)
    packed = np.zeros(inputs.shape, [("flag", "u1"), ("value", "f4")])
    packed["value"] = inputs
    for form in (
        np.asfortranarray,
        lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
        lambda x: np.repeat(x, 3, 1)[:, ::3],
        lambda x: x.astype(">f4"),
    ):
        assert np.array_equal(AnalogArray(form(weights), form(inputs))(form(inputs)), usual)
    assert np.array_equal(AnalogArray(weights, inputs)(packed["value"]), usual)
    wide = AnalogArray(weights, inputs)(inputs.astype(np.float64).reshape(3, 50, 100))
    assert (wide.dtype, wide.shape) == (np.float64, (3, 50, 40))
    assert np.array_equal(wide.astype(np.float32).reshape(150, 40), usual)
    array = AnalogArray(weights, inputs, ideal=True)
    assert np.array_equal(array(np.broadcast_to(inputs[0], (2, 100)))[1], array(inputs[0]))
    assert array(inputs[:0]).shape == (0, 40)


def test_noise_follows_the_seed_and_the_vector_but_not_batches_or_threads(weights, inputs):
    array = AnalogArray(weights, inputs, set=SMALL_ARRAYS, threads=2)
    first = array(inputs)
    assert array.reads == len(inputs)
    copy = pickle.loads(pickle.dumps(array))
    second = array(inputs)
    assert not np.array_equal(second, first)
    assert np.array_equal(copy(inputs), second)
    array.reads = 0
    assert np.array_equal([array(vector) for vector in inputs], first)
    assert np.array_equal(array.replace(threads=1)(inputs), first)
    assert not np.array_equal(array.replace(seed=1)(inputs), first)


def test_threads_can_share_an_array(weights, inputs):
    array = AnalogArray(weights, inputs, set={"device.read_noise": False})
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(array, [inputs] * 16))
    assert array.reads == 16 * len(inputs)
    assert all(np.array_equal(each, array(inputs)) for each in outputs)


def test_programming_error_has_the_size_of_its_formula(random):
    # Far from both ends of the range no error is floored, so each of two cells adds alpha * g_max.
    weights = random.integers(-40, 41, (128, 256))
    inputs = np.eye(128, dtype=np.uint8) * 255
    settings = {"device.model": "normal_independent", "device.read_noise": False}
    settings |= {"weights.encoding": "two_sided", "adc.rounding": False, "adc.clipping": False}
    errors = AnalogArray(weights, inputs, set=settings)(inputs) / 255 - weights
    assert errors.std() == pytest.approx(2**0.5 * 0.02 * 25 / 24.75 * 127, rel=0.02)


def test_the_error_is_that_of_a_whole_run(random):
    weights = random.normal(0, 1, (200, 128)).astype(np.float32)
    inputs = random.random((128, 200), np.float32)
    make = onnx.helper
    graph = make.make_graph(
        [make.make_node("MatMul", ["x", "w"], ["y"])],
        "product",
        [make.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 200])],
        [make.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, 128])],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 13)])
    settings = {"device.model": "pcm_hermes_2dev", "device.age_s": 3600, "adc.bits": 6}
    mapping = {"mapper.replicate": False, "layers.*.mapping.rows": 200}
    run = acimsim.run(model, inputs, calib=inputs, engine="functional", set=settings | mapping)
    alone = AnalogArray(weights, inputs, set=settings)(inputs)
    exact = inputs @ weights
    assert error(alone, exact) == pytest.approx(error(run.output, exact), rel=0.1)


def test_cells_age_and_compensation_helps(weights, inputs):
    fresh = AnalogArray(weights, inputs, set={"device.model": "pcm_hermes_2dev"})
    aged = fresh.replace(set={"device.age_s": 3e7})
    cured = aged.replace(set={"compensation.drift": "global"})
    exact = inputs @ weights
    assert error(fresh(inputs), exact) < error(cured(inputs), exact) < error(aged(inputs), exact)
    assert aged.blocks[0].adc_range == fresh.blocks[0].adc_range


def test_calibration_sets_the_converters_range(weights, inputs):
    calibrated = AnalogArray(weights, inputs, set={"adc.bits": 6})
    full = calibrated.replace(set={"adc.range_method": "full_scale"})
    narrow = calibrated.replace(set={"adc.range": 20})
    exact = inputs @ weights
    assert 3 * error(calibrated(inputs), exact) < min(
        error(x(inputs), exact) for x in (full, narrow)
    )
    assert full.activity.saturations == 0 < narrow.activity.saturations


def test_blocks_and_firing_describe_the_arrays(weights, inputs):
    array = AnalogArray(weights, inputs, set=SMALL_ARRAYS | {"faults.stuck_on": 0.05})
    assert len(array.blocks) == 4 * 3
    assert sum(block.rows * block.columns for block in array.blocks) == weights.size
    stuck = sum(block.stuck_on_cells for block in array.blocks)
    assert stuck == pytest.approx(0.05 * 2 * weights.size, rel=0.2)
    assert array.firing.interval_cycles == 8 * (8 + 6 + 8 * 24)


def test_clipping_is_counted_and_much_of_it_warns(weights, inputs):
    array = AnalogArray(weights, inputs, input_range=(0, 0.9), ideal=True)
    assert array.input_range == pytest.approx((0, 0.9))
    assert np.array_equal(array(inputs), array(inputs.clip(0, 0.9)))
    assert array.activity.clipped_inputs == np.sum(inputs > 0.9 * 255.5 / 255)
    with pytest.warns(RuntimeWarning, match="far beyond"):
        array(-inputs)


def test_a_setting_that_plays_no_part_warns(weights, inputs):
    with pytest.warns(UserWarning, match=r"layers\.\*\.adc\.bits, noc\.vcs"):
        AnalogArray(weights, inputs, set={"noc.vcs": 8, "layers.*.adc.bits": 4})


ONES = np.ones((2, 2))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: AnalogArray(ONES[0], ONES), r"\[inputs, outputs\]"),
        (lambda: AnalogArray(ONES[:, :0], ONES), "empty"),
        (lambda: AnalogArray(ONES, np.ones(3)), "calib: its vectors have 3"),
        (lambda: AnalogArray(ONES, ONES[:0]), "at least one"),
        (lambda: AnalogArray(ONES, ONES * 0), "no range"),
        (lambda: AnalogArray(ONES * np.inf, ONES), r"weights: the value at \[0, 0\] is inf"),
        (lambda: AnalogArray([[-129]], [1]), "-128 to 127"),
        (lambda: AnalogArray([[1]], [[-100], [200]]), "more than 256"),
        (lambda: AnalogArray([[1]], [1])([-1]), "levels run from"),
        (lambda: AnalogArray([[1]], [1])(np.array([2**64 - 1], "u8")), "levels run from"),
        (lambda: AnalogArray(ONES, ONES)([1, np.nan]), r"inputs: the value at \[0, 1\] is nan"),
        (lambda: AnalogArray(ONES, ONES)(np.ones(3)), "3 values each"),
        (lambda: AnalogArray(ONES, ONES)(ONES * 1j), "real numbers"),
        (lambda: AnalogArray(ONES, ONES, input_range=(1, 0)), "input_range"),
        (lambda: AnalogArray(ONES, ONES, seed=-1), "seed"),
        (lambda: AnalogArray(ONES, ONES, threads=0), "threads"),
        (lambda: AnalogArray(ONES, ONES, chip="m1067"), "m1076"),
        (lambda: AnalogArray(ONES, ONES, set={"adc.bit": 3}), "adc.bits"),
        (lambda: AnalogArray(ONES, ONES, set={"device.age_s": 1e9}), "age_s"),
    ],
)
def test_bad_input_raises(action, message):
    with pytest.raises(InputError, match=message):
        action()


def test_a_long_product_lets_python_run_and_ctrl_c_stop_it(weights, inputs):
    array = AnalogArray(weights, inputs, set=SLOW)
    endless = np.broadcast_to(inputs[0], (10**6, 100))

    def interrupt():
        while array.reads == 0:  # seen only if the product has released the GIL
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        array(endless)
    assert array(inputs[0]).shape == (40,)


def test_settings_that_an_array_cannot_honour_are_named():
    with pytest.raises(acimsim.InputError, match="is digital"):
        AnalogArray([[1.0]], [[1.0]], chip="tpu-v1")
    with pytest.warns(UserWarning, match="ignores adc.bits"):
        AnalogArray([[1.0]], [[1.0]], ideal=True, set={"adc.bits": 2})


NO_ERROR = {
    "device.programming_error": False,
    "device.read_noise": False,
    "adc.rounding": False,
    "adc.clipping": False,
}


@pytest.mark.parametrize("levels", [(-1, 1), (-2, -1, 0, 1), range(-8, 8), range(-64, 64)])
@pytest.mark.parametrize("step", [1, 0.37])
def test_values_on_a_narrow_grid_are_multiplied_exactly(levels, step):
    bits = len(levels).bit_length() - 1
    random = np.random.default_rng(bits)
    w = random.choice(levels, (40, 6)) * step
    x = random.integers(0, 2**bits, (30, 40)) * step
    settings = {"weights.bits": bits, "input.bits": bits}
    for array in (
        AnalogArray(w, x, set=settings | NO_ERROR),
        AnalogArray(w, x, set=settings, ideal=True),
    ):
        np.testing.assert_allclose(array(x), x @ w, atol=1e-6 * np.abs(x @ w).max())


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_an_ideal_array_keeps_its_precision(dtype):
    w = np.random.default_rng(0).integers(-127, 128, (64, 3)).astype(dtype)
    x = np.eye(64, dtype=dtype)
    for scale, most in (("channel", 21), ("layer", 7)):
        settings = {"weights.bits": 3, "weights.scale": scale}
        stored = AnalogArray(w, x, set=settings, ideal=True)(x)
        assert most - 7 < len(np.unique(stored)) <= most
        assert np.abs(stored - w).max() < 127 / 5
