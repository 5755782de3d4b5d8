"""`make chaos`: seeded faults, then a soak. docs/contributing/faults.md says what the figures mean."""

import argparse
import asyncio
import os
import shutil
import statistics
import sys
import tempfile
import time
import traceback
from collections import defaultdict, deque
from pathlib import Path
from random import Random

import structlog

from tests.chaos.faults import FAULTS
from tests.chaos.rig.rig import run_rig
from tests.chaos.soak import soak
from tests.chaos.trial import Trial

TARGET_SECONDS = 15


def plan(names, count, seed):
    """Trial seeds with their faults. Every fault comes up once before any comes again."""
    random, order = Random(seed), []
    while len(order) < count:
        order += random.sample(names, len(names))
    return list(enumerate(order[:count], seed))


async def run_trials(directory, trials):
    """Return the timings by fault, and the trials that failed. After a failure the rig is built anew."""
    timings, failed, trials = defaultdict(list), [], deque(trials)
    while trials:
        (logs := directory / f"from-seed-{trials[0][0]}").mkdir()
        async with run_rig(logs) as rig:
            while trials:
                (seed, name), started = trials.popleft(), time.monotonic()
                print(f"{time.strftime('%X')} seed {seed:<5} {name:<24}", end="", flush=True)
                try:
                    timing = await Trial(rig, seed).run(FAULTS[name])
                except Exception:
                    print(f"FAILED, see {logs}\n{traceback.format_exc()}")
                    failed.append((seed, name))
                    break
                timings[name].append(timing.placed)
                took = time.monotonic() - started
                print(
                    f"ready {timing.ready:4.1f} s  placed {timing.placed:4.1f} s  whole trial {took:4.1f} s"
                )
    return timings, failed


def summarise(timings, failed):
    every = [seconds for each in timings.values() for seconds in each]
    print(f"\n{'Fault':<24}{'Passed':>7}{'Slowest placement':>19}")
    for name in filter(timings.__contains__, FAULTS):
        print(f"{name:<24}{len(timings[name]):>7}{max(timings[name]):>17.1f} s")
    print(f"\n{len(every)} trials passed, {len(failed)} failed.")
    if every:
        late = sum(seconds > TARGET_SECONDS for seconds in every)
        print(
            f"Placed after {statistics.median(every):.1f} s in the median and {max(every):.1f} s at most;",
            end="",
        )
        print(f" {late} took over {TARGET_SECONDS} s.")
    for seed, name in failed:
        print(f"To repeat: make chaos ARGS='--only {name} --seed {seed} --faults 1 --soak 0'")


async def main(options, directory):
    timings, failed = await run_trials(directory, plan(options.only, options.faults, options.seed))
    summarise(timings, failed)
    if not options.soak:
        return not failed
    (logs := directory / "soak").mkdir()
    os.environ["SMALL_CACHES"] = "true"
    async with run_rig(logs) as rig:
        return await soak(rig, options.soak, options.seed) and not failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make chaos ARGS=...")
    parser.add_argument("--faults", type=int, default=100, help="how many trials (default: 100)")
    parser.add_argument("--seed", type=int, default=1, help="of the order and the first trial (default: 1)")
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=list(FAULTS), metavar="FAULT")
    parser.add_argument("--soak", type=float, default=600, help="seconds, or 0 for none (default: 600)")
    options, directory = parser.parse_args(), Path(tempfile.mkdtemp(prefix="moorage-chaos-"))
    # The stand-ins for the kubelets and the provisioner log each retry.
    structlog.configure(logger_factory=structlog.PrintLoggerFactory((directory / "stand-ins.log").open("w")))
    print(f"The logs are in {directory}, and stay there if anything fails.")
    if not asyncio.run(main(options, directory)):
        sys.exit(1)
    shutil.rmtree(directory)
