"""Under the configuration that Moorage prints, Volcano evicts as stock does, less the protected pods."""

import os
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from moorage_cli.volcano_config import stock_config, volcano_config
from tests.e2e.volcano.layouts import Job, Layout, Trials, random_layout
from tests.e2e.volcano.scheduler import run_volcano, version_of

LAYOUTS = int(os.environ.get("VC_LAYOUTS", "10"))
ACTIONS = pytest.mark.parametrize("action", ["preempt", "reclaim"])


@pytest.fixture
def trials_under(vc_scheduler, volcano_kinds, sandbox, site):
    @asynccontextmanager
    async def run(name, config):
        name = f"{name}-{site.namespace}"
        async with run_volcano(vc_scheduler, sandbox.api_server, config, name) as process:
            yield Trials(site, sandbox.api_server.directory / f"{name}.log")
            assert process.returncode is None, "vc-scheduler crashed"

    return run


@pytest.fixture
def version(vc_scheduler):
    return version_of(vc_scheduler)


@pytest.fixture
def printed(sandbox, version):
    return volcano_config(sandbox.moorage.gateway_url, version=version)


@ACTIONS
async def test_whole_gangs_are_evicted_unless_they_are_protected(trials_under, printed, action):
    old, young = Job("old", 2), Job("young", 2, is_young=True)
    system = (Job("system", 1, system="namespace"), Job("critical", 1, system="class"))

    async with trials_under("moorage", printed) as trials:

        async def evicted(*jobs, budget=None, is_placed):
            outcome = await trials.play(Layout(action, jobs, 2, budget), expect_placed=is_placed)
            assert outcome.is_placed == is_placed
            return outcome.evicted

        assert len(await evicted(Job("gang", 4), is_placed=True)) == 2
        assert await evicted(young, old, *system, is_placed=True) == [old, old]
        assert await evicted(young, *system, is_placed=False) == []
        assert len(await evicted(Job("gang", 4), budget=1, is_placed=False)) <= 1
        assert len(await evicted(Job("gang", 4), budget=2, is_placed=True)) == 2


async def test_a_budget_of_one_takes_the_surplus_pod_and_breaks_no_gang(trials_under, printed):
    elastic = Job("elastic", 2, surplus=1, is_urgent=True)
    async with trials_under("moorage", printed) as trials:
        outcome = await trials.play(Layout("reclaim", (Job("gang", 3), elastic), 1, 1), expect_placed=True)
    assert outcome.evicted == [elastic]


def breaks_protection(layout, outcome):
    is_over_budget = layout.budget is not None and len(outcome.evicted) > layout.budget
    return is_over_budget or any(job.is_young for job in outcome.evicted)


def must_be_placed(layout, stock, opted_out, version):
    if layout.budget is not None and layout.budget < layout.wanted:
        return False
    # Up to v1.10 Volcano reclaims nothing but surplus pods from a node that has some, protected or not.
    if (
        version < (1, 11)
        and layout.action == "reclaim"
        and any(j.surplus and j.is_young for j in layout.jobs)
    ):
        return False
    return stock.is_placed and opted_out.is_placed


@pytest.mark.timeout(120 + 60 * LAYOUTS)
async def test_random_layouts_against_stock_volcano(trials_under, printed, version):
    """There are two controls: stock as it is, and stock with the pods that Moorage spares opted out."""
    layouts, controls, counts = [random_layout(seed) for seed in range(LAYOUTS)], [], Counter()
    async with trials_under("stock", stock_config()) as trials:
        for layout in layouts:
            stock = await trials.play(layout)
            controls.append((stock, await trials.play(layout, opt_out=True) if layout.protects else stock))

    async with trials_under("moorage", printed) as trials:
        for layout, (stock, opted_out) in zip(layouts, controls, strict=True):
            is_due = must_be_placed(layout, stock, opted_out, version)
            ours = await trials.play(layout, expect_placed=is_due)
            case = f"{layout}\nstock: {stock}\nopted out: {opted_out}\nMoorage: {ours}"

            assert not breaks_protection(layout, ours), case
            assert ours.is_placed or not is_due, case
            assert opted_out.is_placed or not ours.is_placed, case
            assert len(ours.evicted) <= max(len(stock.evicted), len(opted_out.evicted)), case
            if layout.protects or layout.action == "preempt":
                assert not any(job.system for job in ours.evicted), case
            if layout.action == "preempt":
                assert not any(job.is_urgent for job in ours.evicted), case
            if not layout.protects:
                assert (len(ours.evicted), ours.is_placed) == (len(stock.evicted), stock.is_placed), case
            counts["stock evicted"] += bool(stock.evicted)
            counts["stock broke a protection"] += breaks_protection(layout, stock)
            counts["nothing was protected"] += not layout.protects
            counts["the job had to be placed"] += is_due
            counts["Moorage let it be placed"] += ours.is_placed
            counts[f"{layout.action} broke a whole gang"] += any(not job.surplus for job in ours.evicted)

    print(f"Of {LAYOUTS} layouts: {dict(counts)}")
    assert counts["stock broke a protection"], "the layouts test no protection"
    assert counts["the job had to be placed"], "the layouts test no eviction"
