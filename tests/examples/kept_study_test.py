"""A sweep loses no result of an earlier one, and leaves nothing stale beside its own."""

import csv
import json
import resource
import shutil
import subprocess
import unittest

from in_folder import PROGRAM, ROOT, InFolder

SMALL = ROOT / "tests" / "released" / "v1"
SWEEP = ["sweep", "model.onnx", "--chip=chip.json", "--engine=estimate", "--out=study"]
AXES = ["--vary=adc.count=8,64", "--vary=simd.lanes=4,16"]


class WithStudy(InFolder):
    def setUp(self) -> None:
        super().setUp()
        shutil.copytree(SMALL, self.folder, dirs_exist_ok=True)
        self.succeed(*SWEEP, *AXES)
        self.succeed("report", "study")

    def study(self, name: str = "study") -> dict[str, bytes]:
        inside = (item for item in self.files().items() if item[0].startswith(name + "/"))
        return {file.removeprefix(name + "/"): content for file, content in inside}

    def assert_as_if_fresh(self, *arguments: str) -> None:
        shutil.rmtree(self.folder / "fresh", ignore_errors=True)
        self.succeed(*(word.replace("=study", "=fresh") for word in arguments))
        self.assertEqual(self.study(), self.study("fresh"))


class DifferentSweep(WithStudy):
    def assert_kept(self, *arguments: str) -> None:
        before = self.files()
        self.assert_refused(self.acimsim(*arguments), "--replace")
        self.assertEqual(self.files(), before)

    def test_it_is_refused_and_changes_nothing(self) -> None:
        for other in (
            ["--vary=adc.bits=4,5"],
            ["--vary=adc.count=8", AXES[1]],
            ["--vary=adc.bits=4,5", "--shard=1/2"],
            [*AXES, "--seed=1"],
            [*AXES, "--samples=9"],
            [*AXES, "--set=clock_hz=5e8"],
        ):
            self.assert_kept(*SWEEP, *other)
        self.assert_kept(*(word.replace("estimate", "timing") for word in SWEEP), *AXES)
        self.write("device.csv", "g_us,sigma_us\n1,0.5\n30,0.5\n")
        self.assert_kept(*SWEEP, *AXES)

    def test_a_table_without_its_points_is_kept_too(self) -> None:
        shutil.rmtree(self.folder / "study/points")
        self.assert_kept(*SWEEP, "--vary=adc.bits=4,5")

    def test_replace_lets_it_take_the_folder(self) -> None:
        other = [*SWEEP, "--vary=adc.count=64,128", AXES[1], "--where=simd.lanes > 0"]
        self.assertIn("2 run now, 2 reused", self.succeed(*other, "--replace"))
        self.assert_as_if_fresh(*other)

    def test_a_sweep_with_no_result_is_no_obstacle(self) -> None:
        barren = ["sweep", "model.onnx", "--chip=tiny", "--out=barren"]
        self.assert_refused(self.acimsim(*barren, "--vary=dram.banks=1,2"), "no point gave")
        self.succeed(*barren, "--vary=seed=1")


class SameSweep(WithStudy):
    def test_repeating_it_changes_nothing(self) -> None:
        before = self.files()
        self.assertIn("0 run now", self.succeed(*SWEEP, *AXES))
        self.assertEqual(self.files(), before)

    def test_added_points_join_the_others(self) -> None:
        self.write("study/points/00003/notes.txt", "about 64 ADCs and 16 lanes")
        more = [*SWEEP, "--vary=simd.lanes=2,4,8,16", "--vary=adc.count=64,32,8"]
        self.assertIn("8 run now, 4 reused", self.succeed(*more))
        (self.folder / "study/points/00009/notes.txt").unlink()
        self.assert_as_if_fresh(*more)

    def test_shards_add_points_at_the_same_time(self) -> None:
        more = [*SWEEP, "--vary=adc.count=4,8,64", "--vary=simd.lanes=2,4,16"]
        shards = [
            subprocess.Popen(
                [PROGRAM, *more, f"--shard={i}/3", "--quiet"],
                cwd=self.folder,
                stdout=subprocess.DEVNULL,
            )
            for i in (1, 2, 3)
        ]
        self.assertEqual([shard.wait() for shard in shards], [0, 0, 0])
        self.assertIn("0 run now, 9 reused", self.succeed(*more))
        self.assert_as_if_fresh(*more)

    def test_an_axis_may_be_added_through_the_value_so_far(self) -> None:
        more = [*SWEEP, *AXES, "--vary=adc.bits=5,6"]
        self.assertIn("8 ok", self.succeed(*more))
        self.assert_as_if_fresh(*more)

    def test_other_goals_run_nothing_and_lose_nothing(self) -> None:
        points = {name: text for name, text in self.study().items() if name.startswith("points/")}
        goals = ["--minimise=area_mm2", "--where=adc.count < 64"]
        self.assertIn("0 run now", self.succeed(*SWEEP, *AXES, *goals))
        self.assertLessEqual(points.items(), self.study().items())
        self.assertNotIn("report.html", self.study())
        self.assertIn("0 run now, 4 reused", self.succeed(*SWEEP, *AXES))

    def test_a_confirmed_result_outlasts_other_objectives(self) -> None:
        confirm = [*SWEEP, *AXES, "--confirm=timing", "--margin=0"]
        self.succeed(*confirm, "--minimise=area_mm2")
        small = self.study()
        self.succeed(*confirm, "--maximise=area_mm2")
        self.assertEqual(json.loads(self.study()["points/00000/result.json"])["engine"], "estimate")
        self.assertIn("0 run now", self.succeed(*confirm, "--minimise=area_mm2"))
        self.assertLessEqual(small.items(), self.study().items())

    def test_the_first_failed_write_ends_it(self) -> None:
        many = [*SWEEP, "--vary=adc.count=8,64", "--vary=simd.lanes=4..400", "--jobs=1"]
        done = self.acimsim(*many, limits={resource.RLIMIT_FSIZE: 8192})
        self.assert_refused(done, "cannot write")
        self.assertEqual(len([name for name in self.study() if name.endswith("row.json")]), 4)
        self.assertLessEqual(len(list((self.folder / "study/points").iterdir())), 5)


class ReleasedSweep(WithStudy):
    def test_its_rows_are_computed_again_and_it_is_kept_whole(self) -> None:
        released = self.study("sweep")
        self.assertIn("2 run now", self.succeed("sweep", "sweep.json", "--out=sweep"))
        self.assertEqual(self.study("sweep/earlier1"), released)
        self.succeed("report", "sweep/earlier1")
        self.succeed("sweep", "sweep.json", "--out=fresh")
        self.assertLessEqual(self.study("fresh").items(), self.study("sweep").items())

    def test_a_different_sweep_needs_leave_to_replace_it(self) -> None:
        released = self.study("sweep")
        other = ["sweep", "sweep.json", "--vary=adc.count=2,32", "--out=sweep"]
        self.assert_refused(self.acimsim(*other), "--replace")
        self.assertEqual(self.study("sweep"), released)
        self.assertIn("2 run now", self.succeed(*other, "--replace"))
        rows = csv.DictReader(self.study("sweep")["points.csv"].decode().splitlines())
        self.assertEqual([row["adc.count"] for row in rows], ["2", "32"])


class Run(InFolder):
    def test_no_report_or_output_of_the_last_run_stays(self) -> None:
        run = ["run", SMALL / "digital.json", "--inputs", SMALL / "x.npy", "--out=out"]
        self.succeed(*run)
        self.succeed("report", "out")
        self.succeed(*run, "--engine=timing")
        self.assertEqual(list(self.files()), ["out/result.json"])
        self.write("out/report.html", "mine")
        self.succeed(*run)
        self.assertEqual(self.files()["out/report.html"], b"mine")


if __name__ == "__main__":
    unittest.main()
