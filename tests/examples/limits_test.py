"""Past each limit of docs/limits.md, the program refuses with little memory and little time."""

import json
import os
import resource
import struct
import unittest
import zipfile
from pathlib import Path

from in_folder import DEMO, EXAMPLE, ROOT, InFolder, npy

CAPS = {resource.RLIMIT_AS: 400 << 20, resource.RLIMIT_CPU: 5, resource.RLIMIT_FSIZE: 1 << 20}
ARTIFACT = EXAMPLE / "two_tiles.json"
TIMING = ["--engine", "timing", "--threads", "1"]


class Limits(InFolder):
    def setUp(self) -> None:
        super().setUp()
        if "Sanitizer" in self.acimsim("--version", limits=CAPS).stderr:
            self.skipTest("AddressSanitizer cannot start under a cap on address space")

    def refused(self, words: str, *arguments: str | Path) -> None:
        self.assert_refused(self.acimsim(*arguments, limits=CAPS), words)

    def sparse(self, name: str, size: int) -> str:
        os.truncate(self.folder / self.write(name, "{"), size)
        return name

    def artifact(self, *changes: tuple[str, str], name: str = "a.json") -> str:
        text = ARTIFACT.read_text()
        for old, new in changes:
            self.assertIn(old, text)
            text = text.replace(old, new)
        return self.write(name, text)

    def test_the_chip(self) -> None:
        page = (ROOT / "docs/limits.md").read_text()
        for key, most in {
            "noc.width": 256,
            "noc.height": 256,
            "system.chips": 256,
            "array.rows": 16384,
            "array.columns": 16384,
            "array.count": 1024,
            "sram.bytes": 1 << 30,
        }.items():
            self.assertIn(f"`{key}`", page)
            self.succeed("chips", "tiny", "--set", f"{key}={most}")
            run = ["run", DEMO / "model.onnx", *TIMING]
            self.refused(f"to {most}", *run, "--set", f"{key}={most + 1}")
        mesh = ["--set", "noc.width=256", "--set", "noc.height=256", "--set", "system.chips=2"]
        self.refused("at most 65536", "run", DEMO / "model.onnx", *TIMING, *mesh)

    def test_nesting(self) -> None:
        self.refused("deeper than 64", "chips", self.write("a.json", '{"a":' * 1_000_000))
        self.refused(
            "longer than 65536", "chips", self.write("a.json", json.dumps({"a" * 70_000: 1}))
        )
        for link in range(20):
            self.write(f"{link}.json", json.dumps({"extends": f"{link + 1}.json"}))
        self.refused("16 deep", "chips", "0.json")
        for piece, limit in (("(", "200 deep"), ("1+", "2000 terms")):
            cell = {"g_min_us": 0, "g_max_us": 1, "sigma_us": piece * 99_999}
            device = self.write("d.json", json.dumps(cell))
            self.refused(limit, "probe", "mvm", "--set", f"device.model={device}")

    def test_file_sizes(self) -> None:
        for command in (["chips"], ["run", *TIMING], ["sweep", "--out", "o"], ["probe", "wires"]):
            self.refused("512 MiB", *command, self.sparse("a.json", (1 << 29) + 1))
        self.refused(
            "512 MiB", "probe", "mvm", "--set", f"device.model={self.sparse('a.csv', 1 << 30)}"
        )
        self.refused("2048 MiB", "probe", "core", self.sparse("a.elf", 1 << 32))
        self.refused("a.onnx", "run", self.sparse("a.onnx", 1 << 32), *TIMING)
        self.refused("a device, not a file", "chips", "/dev/zero")

    def test_a_chip_with_very_many_keys(self) -> None:
        chip = self.write("a.json", json.dumps({f"key{i}": 1 for i in range(200_000)}))
        self.refused("unknown parameter", "chips", chip)

    def test_arrays_of_data(self) -> None:
        def inputs(words: str, name: str) -> None:
            self.refused(words, "run", ARTIFACT, "--threads", "1", "--inputs", name)

        inputs("2^40", self.write("x.npy", npy("|u1", (1 << 30, 1 << 30))))
        inputs("truncated", self.write("x.npy", npy("|u1", (1 << 35, 3, 4))))
        inputs("64 axes", self.write("x.npy", npy("|u1", (1,) * 65, b"1")))
        for size, words in ((1 << 60, "less room"), (100, "x.npz")):
            with zipfile.ZipFile(self.folder / "x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("x.npy", bytes(4 << 20))
                archive.getinfo("x.npy").file_size = size
            inputs(words, "x.npz")

    def test_tensors(self) -> None:
        stream = '"name": "vectors", "type": "uint8", "shape": [3, 4]'
        for shape, words in (("[1e9, 1e9]", "2^40"), ("[1e10, 4]", "4 GiB")):
            self.refused(
                words, "run", self.artifact((stream, stream.replace("[3, 4]", shape))), *TIMING
            )
        model = (DEMO / "model.onnx").read_bytes()
        # The input's 28 x 28 pixels, as dimensions of the same encoded length that have no size.
        sized, free = b"\x0a\x02\x08\x1c" * 2, b"\x0a\x02\x08\x1c"[:2] + b"\x12\x00"
        self.assertIn(sized, model)
        self.write("free.onnx", model.replace(sized, free * 2))
        self.write("x.npy", npy("|u1", (1, 1, 1 << 16, 1 << 16)))
        os.truncate(self.folder / "x.npy", (1 << 32) + 4096)
        self.refused("2^31", "run", "free.onnx", "--threads", "1", "--inputs", "x.npy")

    def test_a_sweep(self) -> None:
        axes = ["--vary", "seed=1..2000", "--vary", "simd.lanes=1..2000"]
        self.refused("1000000", "sweep", DEMO / "model.onnx", *axes, "--out", "o")

    def test_a_tensor_file_stays_in_its_folder(self) -> None:
        bias = struct.pack("<ii", 1000, -1000)
        self.write("bias", bias)
        self.write("in/bias", bias)
        (self.folder / "in/link").symlink_to("../bias")

        def naming(file: str | Path) -> str:
            header = ('"inputs": ["x"],', f'"inputs": ["x"], "tensor_file": "{file}",')
            stored = ('"values": [1000, -1000]', '"file_offset": 0')
            return self.artifact(header, stored, name="in/a.json")

        self.succeed("run", naming("bias"), *TIMING)
        for file in ("../bias", self.folder / "bias", "link"):
            self.refused("leads out of the folder", "run", naming(file), *TIMING)


if __name__ == "__main__":
    unittest.main()
