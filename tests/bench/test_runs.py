"""The benchmarks still run. Nothing is timed here."""

from xml.etree import ElementTree

from tests.bench import everyday, latency, load, plot, scale, volcano
from tests.bench.rig import run_rig
from tests.opt_in import only_under

pytestmark = only_under("test-bench")


async def test_volcano(capsys):
    await volcano.main(quick=True)
    assert capsys.readouterr().out.count("ratio") == 2


async def test_latency_and_scale(tmp_path, capsys):
    async with run_rig(tmp_path, nodes=60) as rig:
        rows = await latency.report(rig, rounds=2, only=["all five"])
        assert await latency.report(rig, rounds=2, only=["spread"], candidates=30)
        costs = await scale.costs(rig, rounds=1)
        scale.report_growth(costs, costs)
        await scale.report_delay(rig, rounds=1)
        await scale.report_pauses(rig)
    assert "all five" in ElementTree.fromstring(plot.draw(rows)).itertext()
    assert "Peak MB" in capsys.readouterr().out


async def test_everyday(tmp_path, capsys):
    sizes = everyday.Sizes(nodes=9, pods=10, rounds=1, backlog=5, policies=10, calls=2, quiet_seconds=0.1)
    await everyday.report(tmp_path, sizes, ["bursts"])
    assert capsys.readouterr().out.count("| Burst, ") == 5


async def test_load(tmp_path, capsys):
    await load.report(tmp_path, nodes=4, seconds=2, seeds=1)
    assert "| A ceiling of 65% |" in capsys.readouterr().out
