import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from processes import have_ended, simulators_under, wait_until

import acimsim
from acimsim import sweeps

VARY = {"adc.bits": [6, 8], "adc.count": [64, 256], "noc.flit_bytes": range(16, 33, 16)}


def table(sweep):
    return (sweep.folder / "points.csv").read_bytes()


def test_a_sweep_is_records_a_frame_and_a_report(demo, tmp_path):
    sweep = acimsim.sweep(
        **demo, vary=VARY, engine="estimate", where="adc.bits + adc.count < 264", out=tmp_path
    )
    assert [point.status for point in sweep.points] == ["ok"] * 6 + ["excluded"] * 2
    assert sweep.points[-1].top1 is None
    frame = sweep.frame()
    assert frame["adc.bits"].tolist() == [6] * 4 + [8] * 4
    assert frame.index[frame.pareto == 1].tolist() == [point.point for point in sweep.front] != []
    assert frame.latency_cycles[3] == sweep.result(3).summary.latency_cycles
    assert acimsim.report(sweep) == tmp_path / "report.html"
    assert acimsim.Sweep(tmp_path).points == sweep.points


def test_any_executor_gives_the_same_table_and_resumes(demo, tmp_path, monkeypatch):
    options = demo | {"vary": VARY, "engine": "estimate"}
    local = acimsim.sweep(**options, out=tmp_path / "local")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        pool.submit(os.getpid).result()
        monkeypatch.chdir(tmp_path)  # which that worker does not follow
        spread = acimsim.sweep(**options, out="pool", executor=pool, shards=3)
    assert table(spread) == table(local)
    assert "0 run now, 8 reused" in str(spread)
    with ThreadPoolExecutor(2) as pool:
        again = acimsim.sweep(**options, out="local", executor=pool, shards=9)
    assert table(again) == table(spread)
    assert sorted(os.listdir("pool")) == ["points", "points.csv", "sweep.json"]


def test_dask_gives_the_same_table_though_a_worker_is_killed(demo, tmp_path):
    options = demo | {"vary": VARY, "timing_samples": 24}
    local = acimsim.sweep(**options, out=tmp_path / "local")
    folder = tmp_path / "dask"
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, local_directory=tmp_path, **loopback
        ) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor(1) as caller,
    ):
        workers = list(client.run(os.getpid).values())
        executor = client.get_executor()
        call = caller.submit(acimsim.sweep, **options, out=folder, executor=executor, shards=4)
        wait_until(lambda: call.done() or list(folder.glob("points/*/result.json")))
        victim, orphans = wait_until(
            lambda: next(((pid, own) for pid in workers if (own := simulators_under(pid))), None)
        )
        os.kill(victim, signal.SIGKILL)
        assert not (folder / "points.csv").exists()
        spread = call.result(timeout=300)
    assert have_ended(orphans)
    assert "0 run now, 8 reused" in str(spread)  # the workers ran every point
    assert table(spread) == table(local)


@pytest.mark.parametrize("spread", [False, True])
def test_a_finished_study_is_extended_but_replaced_only_on_request(demo, tmp_path, spread):
    with ThreadPoolExecutor(2) as pool:
        options = {"chip": "tiny", "engine": "estimate", "out": tmp_path}
        options |= {"executor": pool, "shards": 3} if spread else {}
        first = acimsim.sweep(demo["model"], vary={"adc.bits": [6, 8]}, **options)
        kept = table(first)
        with pytest.raises(acimsim.InputError, match="--replace"):
            acimsim.sweep(demo["model"], vary={"adc.bits": [5]}, **options)
        assert table(first) == kept
        written = (tmp_path / "points/00001/result.json").stat().st_mtime_ns
        more = acimsim.sweep(demo["model"], vary={"adc.bits": [4, 6, 8]}, **options)
        assert (tmp_path / "points/00002/result.json").stat().st_mtime_ns == written
        assert more.result(2).chip["adc.bits"] == 8
        with pytest.raises(acimsim.InputError, match="other points now"):
            first.result(1)
        other = acimsim.sweep(demo["model"], vary={"adc.bits": [5]}, replace=True, **options)
    assert [point["adc.bits"] for point in other.points] == [5]
    assert os.listdir(tmp_path / "points") == ["00000"]


def test_tasks_that_read_different_chips_give_no_table(demo, tmp_path):
    class Editing(ThreadPoolExecutor):
        def submit(self, *arguments):
            future = super().submit(*arguments)
            future.exception()
            chip.write_text('{"extends": "tiny", "adc.count": 8}')
            return future

    chip = tmp_path / "chip.json"
    chip.write_text('{"extends": "tiny"}')
    options = {"chip": chip, "engine": "estimate", "vary": {"seed": [1, 2]}, "replace": True}
    with Editing(1) as pool, pytest.raises(acimsim.InputError, match="file contents"):
        acimsim.sweep(demo["model"], **options, out=tmp_path / "out", executor=pool, shards=2)
    assert not (tmp_path / "out/points.csv").exists()


def test_a_released_sweep_and_result_are_read():
    released = Path(__file__).parents[1] / "released" / "v1"
    sweep = acimsim.Sweep(released / "sweep")
    assert [point["adc.count"] for point in sweep.points] == [2, 64]
    assert sweep.result(1).summary.latency_cycles == sweep.points[1].latency_cycles
    assert acimsim.Result(released / "analog_result").output.shape == (4, 5)


def test_a_workers_error_reaches_the_caller(demo, tmp_path):
    with ThreadPoolExecutor(1) as pool, pytest.raises(acimsim.InputError, match="adc.bits"):
        acimsim.sweep(**demo, vary={"adc.bit": [4]}, out=tmp_path, executor=pool)


def test_a_worker_refuses_what_the_caller_could_not_gather(tmp_path):
    with pytest.raises(acimsim.InputError, match="file system that all workers share"):
        sweeps._run_shard([], str(tmp_path), str(tmp_path / "elsewhere"), "")
    with pytest.raises(acimsim.InputError, match="another build"):
        sweeps._run_shard([], str(tmp_path), str(tmp_path), "0" * 64)


@pytest.mark.parametrize(
    "options", [{"shards": 2}, {"shard": "1/2"}, {"point": 0}, {"executor": 2}]
)
def test_parts_need_an_executor(demo, tmp_path, options):
    with pytest.raises(acimsim.InputError, match="executor"):
        acimsim.sweep(**demo, vary=VARY, out=tmp_path, **options)
