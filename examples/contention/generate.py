#!/usr/bin/env python3
"""Writes the artifacts that docs/contention.md runs, and their input x.npy.

Each example is one function, and its argument is all that differs between symptom and remedy.
"""

import argparse
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

from builder import LENGTH, VECTORS, Artifact


def split_columns(art: Artifact, columns: int, tiles: int) -> None:
    """One layer, cut along N: every tile needs the whole vector, and gives part of the result."""
    vectors = art.load()
    results = art.tensor("results", "int32", columns)
    each = columns // tiles
    for n in range(tiles):
        art.product(f"shard{n}", n, vectors, results, columns=range(n * each, (n + 1) * each))
    art.store(results)


def two_stages(piece: int = LENGTH) -> Artifact:
    """load -> `halve` on tile_1_0 -> `layer` on tile_0_0, which is the slower -> store."""
    art = Artifact()
    halves = art.map("halve", 1, [art.load(piece)], "shift_right($0, 1)")
    art.store(art.product("layer", 0, halves, art.tensor("results", "int32", 32)))
    return art


def fan_out(multicast: bool) -> Artifact:
    """Eight tiles need the same vectors."""
    art = Artifact()
    split_columns(art, columns=16, tiles=8)
    art.tensors["vectors"]["multicast"] = multicast
    return art


def convergence(children: int) -> Artifact:
    """One layer, cut along K among eight tiles. Each adds the partial sums of its `children`."""
    art = Artifact()
    vectors = art.load()
    tiles = 8
    each = LENGTH // tiles
    sums = [art.tensor(f"sums{k}", "int32", 32) for k in range(tiles)]
    for k in range(tiles):
        below = tuple(sums[k * children + 1 :][:children])
        rows = range(k * each, (k + 1) * each)
        art.product(f"shard{k}", k, vectors, sums[k], rows=rows, partials=below)
    art.store(sums[0])
    return art


def small_tiles(piece: int) -> Artifact:
    """A vector travels in pieces of `piece` bytes, each with its own step, header and credit."""
    return two_stages(piece)


def bursts(stagger_cycles: int) -> Artifact:
    """Eight tiles fire every 288 cycles, and send their results over the same link."""
    art = Artifact()
    art.chip["adc"]["step_cycles"] = 4
    split_columns(art, columns=128, tiles=8)
    # All wait until their buffers have filled, so that from then on only the arrays set the pace.
    for n in range(8):
        art.tasks[f"shard{n}"]["pacing"] = {"delay_cycles": 1000 + n * stagger_cycles}
    return art


def early_consumption(wait_for_inputs: bool) -> Artifact:
    art = two_stages()
    art.tasks["layer"]["pacing"] = {"wait_for_inputs": wait_for_inputs}
    return art


def premature_reuse(reserve_outputs: bool) -> Artifact:
    art = two_stages()
    art.tasks["halve"]["pacing"] = {"reserve_outputs": reserve_outputs}
    return art


def reordering(notice: str) -> Artifact:
    art = two_stages()
    art.tensors["halve_out"]["notice"] = notice
    return art


def cyclic_wait(skip_tokens: int) -> Artifact:
    """As in a softmax: `gap` needs each vector, and also the maximum over its group of eight."""
    art = Artifact()
    vectors = art.load()
    peaks = art.group_max("peak", 0, vectors, group=8)
    art.store(art.map("gap", 1, [vectors, peaks], "sub($1, $0)"))
    art.buffer("gap", vectors)["tokens"] = skip_tokens
    return art


def synchronisation(barrier: bool) -> Artifact:
    art = two_stages()
    for task in art.tasks.values():
        task["pacing"] = {"barrier": barrier}
    return art


def more_tiles(tiles: int) -> Artifact:
    """A layer of 64 columns on tiles with 16 ADCs each, so that one tile needs four rounds."""
    art = Artifact()
    art.chip["noc"].update(width=8, height=4)
    art.chip["adc"]["count"] = 16
    split_columns(art, columns=64, tiles=tiles)
    return art


# Each is written as FUNCTION/VARIANT.json.
EXAMPLES: dict[Callable[[Any], Artifact], dict[str, object]] = {
    fan_out: {"unicast": False, "multicast": True},
    convergence: {"star": 7, "tree": 2},
    small_tiles: {"pieces": 2, "whole": LENGTH},
    bursts: {"together": 0, "staggered": 36},
    early_consumption: {"eager": False, "waiting": True},
    premature_reuse: {"unreserved": False, "reserved": True},
    reordering: {"flag": "flag", "ordered": "ordered", "barrier": "barrier"},
    cyclic_wait: {"short": 4, "deep": 16},
    synchronisation: {"barriers": True, "overlapped": False},
    more_tiles: {str(tiles): tiles for tiles in (1, 2, 4, 8, 16, 32)},
}


def write_input(file: Path) -> None:
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': ({VECTORS}, {LENGTH})}}"
    start = b"\x93NUMPY\x01\x00" + (118).to_bytes(2, "little") + f"{header:117}\n".encode()
    file.write_bytes(start + random.Random(1).randbytes(VECTORS * LENGTH))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write them")
    folder = parser.parse_args().folder
    for example, variants in EXAMPLES.items():
        (folder / example.__name__).mkdir(parents=True, exist_ok=True)
        for variant, argument in variants.items():
            (folder / example.__name__ / f"{variant}.json").write_text(example(argument).text())
    (folder / "firmware.json").write_text(two_stages().text())
    write_input(folder / "x.npy")


if __name__ == "__main__":
    main()
