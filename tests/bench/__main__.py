"""Moorage's benchmarks. docs/performance.md says what they measure."""

import argparse
import os
import tempfile
from pathlib import Path

import uvloop

from tests.bench import everyday, latency, load, plot, scale, throughput
from tests.bench.rig import run_rig

SAMPLES = {100: 1000, 500: 5000}
"""Candidates, and the cluster's size. kube-scheduler samples at least 100 nodes, and 500 of 5,000."""
PARTS = ("everyday", "sampled", "latency", "scale", "load")


async def main(directory, parts=PARTS, nodes=5000, rounds=200, bursts=3, picture=None, rows=everyday.ROWS):
    def place(name):
        (directory / name).mkdir()
        return directory / name

    if "everyday" in parts:
        sizes = everyday.Sizes(nodes // 5, nodes // 100 * 10, bursts, nodes * 2 // 5, nodes // 5, rounds)
        await everyday.report(place("everyday"), sizes, rows)
    for candidates, size in SAMPLES.items() if "sampled" in parts else ():
        async with run_rig(place(f"sampled-{candidates}"), max(candidates, size * nodes // 5000)) as rig:
            await latency.report(rig, rounds, candidates=candidates)
    if "latency" in parts or "scale" in parts:
        await _whole_cluster(place, parts, nodes, rounds, picture)
    if "load" in parts:
        await load.report(place("load"))
    if "vc-scheduler" in parts:
        await throughput.report(
            place("volcano"), nodes // 50, nodes // 500 * 10, bursts, os.environ["VC_SCHEDULER"]
        )


async def _whole_cluster(place, parts, nodes, rounds, picture):
    if "scale" in parts:
        async with run_rig(place("tenth"), nodes // 10) as rig:
            tenth = await scale.costs(rig, rounds)
    async with run_rig(place("whole"), nodes) as rig:
        if "latency" in parts:
            rows = await latency.report(rig, rounds)
            if picture:
                picture.write_text(plot.draw(rows))
        if "scale" in parts:
            scale.report_growth(tenth, await scale.costs(rig, rounds))
            await scale.report_delay(rig, rounds)
            await scale.report_pauses(rig)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=(*PARTS, "vc-scheduler"), default=PARTS)
    parser.add_argument(
        "--rows", nargs="+", choices=everyday.ROWS, default=everyday.ROWS, help="of `everyday`"
    )
    parser.add_argument("--nodes", type=int, default=5000, help="bursts get a fifth of these")
    parser.add_argument("--rounds", type=int, default=200, help="calls for each figure")
    parser.add_argument("--bursts", type=int, default=3, help="for each figure")
    parser.add_argument("--picture", type=Path, help="write the plot to this SVG file")
    options = parser.parse_args()
    if options.nodes < 500:
        parser.error("--nodes must be at least 500")
    if "vc-scheduler" in options.parts and not os.environ.get("VC_SCHEDULER"):
        parser.error("set VC_SCHEDULER to the path of a vc-scheduler")
    with tempfile.TemporaryDirectory() as name:
        uvloop.run(main(Path(name), **vars(options)))
