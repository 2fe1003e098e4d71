import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
from processes import have_ended, simulators_under, wait_until

import acimsim

COMMAND = [sys.executable, "-m", "acimsim"]


def test_arrays_give_the_bytes_that_the_command_line_gives_for_files(demo, tmp_path):
    line = [*COMMAND, "run", demo["model"], "--chip", "tiny", "--seed", "3", "--out", tmp_path]
    line += ["--set", "adc.bits=6", "--set", "device.read_noise=false", "--layer-errors"]
    for name in "inputs", "labels", "calib":
        np.save(tmp_path / f"{name}.npy", demo[name])
        line += [f"--{name}", tmp_path / f"{name}.npy"]
    printed = subprocess.run(line, check=True, capture_output=True, text=True).stdout

    settings = {"adc.bits": np.int64(6), "device.read_noise": False, "device.age_s": None}
    result = acimsim.run(**demo, seed=3, set=settings, layer_errors=True, ideal=False, samples=None)
    assert result.json == (tmp_path / "result.json").read_text()
    assert str(result) == printed
    assert np.array_equal(result.output, np.load(tmp_path / "outputs.npy"))
    assert result.summary.top1 == np.mean(result.outputs["logits"].argmax(1) == demo["labels"])


def test_a_model_with_no_data_is_timed(demo):
    result = acimsim.run(demo["model"], chip="tiny", samples=4)
    assert result.engine == "timing"
    assert result.summary.energy_per_inference_j > 0
    assert any("no outputs or accuracy" in note for note in result.notes)


def test_data_and_models_come_in_several_forms(demo):
    usual = acimsim.run(**demo, engine="functional")
    for change in (
        {"inputs": {"pixels": np.asfortranarray(demo["inputs"].astype(">f8"))}},
        {"inputs": [demo["inputs"]], "labels": demo["labels"].tolist()},
        {"model": onnx.load(demo["model"])},
    ):
        assert acimsim.run(**demo | change, engine="functional").json == usual.json


def test_an_artifact_runs_like_its_model(demo, tmp_path):
    artifact = acimsim.compile(demo["model"], tmp_path / "a.json", calib=demo["calib"], chip="tiny")
    assert "tiles" in str(artifact)
    result = acimsim.run(artifact, demo["inputs"], engine="functional")
    assert np.array_equal(result.output, acimsim.run(**demo, engine="functional").output)


def test_a_result_is_tables_and_travels(demo, tmp_path):
    ages = np.array([0, 86400.0])
    result = acimsim.run(**demo, over={"device.age_s": ages}, out=tmp_path)
    assert result.frame().macs.sum() == result.summary.macs
    assert result.frame("counters").value.to_dict() == result.counters
    assert result.frame("experiments.over")["output_error.mean"].is_monotonic_increasing
    with pytest.raises(acimsim.InputError, match="no table 'experiments.under'"):
        result.frame("experiments.under")
    for copy in pickle.loads(pickle.dumps(result)), acimsim.Result(tmp_path):
        assert copy.summary == result.summary
        assert np.array_equal(copy.output, result.output)


def test_what_an_engine_cannot_know_is_absent(demo):
    result = acimsim.run(demo["model"], chip="tiny", engine="estimate")
    assert result.summary.latency_cycles > 0
    assert not hasattr(result.summary, "top1")
    with pytest.raises(acimsim.InputError, match="no values"):
        _ = result.output


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "absent.onnx"}, "absent.onnx"),
        ({"model": 3}, "not a int"),
        ({"engin": "timing"}, "--engine"),
        ({"set": {"adc.bit": 4}}, "adc.bits"),
        ({"set": {"adc.bits": object()}}, "cannot be the value"),
        ({"inputs": np.zeros((2, 5))}, "pixels"),
        ({"inputs": np.array(["a"])}, "real numbers"),
    ],
)
def test_bad_input_raises(demo, change, message):
    with pytest.raises(acimsim.InputError, match=message):
        acimsim.run(**demo | change)


def test_a_failure_of_the_chip_raises(demo):
    with pytest.raises(acimsim.ChipFailure):
        acimsim.run(**demo, set={"stress.lost_credit": 1}, samples=1)


def test_notes_reach_pythons_own_stream_unless_quiet(demo, capsys):
    options = {"calib": None, "engine": "functional"}
    result = acimsim.run(**demo | options)
    assert capsys.readouterr().err == ""
    acimsim.run(**demo | options | {"quiet": False})
    assert result.notes[0] in capsys.readouterr().err


def test_diff_and_report(demo, tmp_path):
    usual = {"chip": "tiny", "engine": "estimate"}
    old = acimsim.run(demo["model"], **usual, out=tmp_path / "old")
    new = acimsim.run(demo["model"], **usual, set={"adc.sample_cycles": 7})
    assert not acimsim.diff(old, tmp_path / "old")
    assert "latency_cycles" in str(acimsim.diff(old, new, all=True))
    assert acimsim.diff(old, new).differs
    assert not acimsim.diff(old, new, ignore=["*"])
    page = acimsim.report(old, tmp_path / "page.html")
    assert page.read_text() == acimsim.report(tmp_path / "old").read_text()


def test_a_scenario_needs_only_its_options(demo):
    result = acimsim.run(
        demo["model"], chip="tiny", engine="timing", scenario="single-stream", queries=5
    )
    assert result.scenario.queries == 5


def test_chips_probes_and_the_version():
    assert {"m1076", "tiny"} <= set(acimsim.chips())
    assert acimsim.chips("tiny", set={"adc.bits": 5})["adc.bits"] == 5
    assert acimsim.chips("tiny", set={"adc.bits": np.array(5)})["adc.bits"] == 5
    assert acimsim.probe("mvm", rows=16, columns=4, ideal=True).nrmse == 0
    assert acimsim.command(version=True).split() == ["acimsim", acimsim.__version__]


def test_the_extras_are_not_imported_unasked():
    script = "import acimsim, sys; print({'torch', 'pandas', 'distributed'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


LONG_RUN = "acimsim.run(model, chip='tiny', engine='timing', samples=10**6)"
LONG_SWEEP = (
    "acimsim.sweep(model, chip='tiny', samples=10**6, vary={'seed': [1, 2]}, out='s', jobs=2"
)
SCRIPT = """
import acimsim, concurrent.futures, os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
model = acimsim.demo()["model"]
try:
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        {}
except KeyboardInterrupt:
    try:
        os.wait()
    except ChildProcessError:
        print("no children")
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize(
    ("call", "processes"),
    [(LONG_RUN, 1), (LONG_SWEEP + ")", 3), (LONG_SWEEP + ", executor=pool, shards=2)", 2)],
    ids=["run", "sweep", "executor"],
)
def test_no_simulator_outlives_an_interrupted_call(call, processes, how, tmp_path):
    line = [sys.executable, "-c", SCRIPT.format(call)]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    python = subprocess.Popen(line, cwd=tmp_path, env=environment, stdout=subprocess.PIPE)
    try:
        wait_until(lambda: len(simulators_under(python.pid)) >= processes)
        simulators = simulators_under(python.pid)
        python.send_signal(how)  # to Python alone, where a terminal would tell its children too
        printed = python.communicate(timeout=60)[0]
    finally:
        python.kill()
    wait_until(lambda: have_ended(simulators))
    if how == signal.SIGINT:
        assert printed == b"no children\n"
        assert not list(tmp_path.rglob(".acimsim-*"))
