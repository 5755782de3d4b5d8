"""The benchmarks still run. Nothing is timed here."""

from tests.bench import kube_scheduler, volcano


async def test_volcano(capsys):
    await volcano.main(quick=True)
    assert capsys.readouterr().out.count("ratio") == 2


async def test_kube_scheduler(capsys):
    await kube_scheduler.main(nodes=60, rounds=2)
    assert "| all five |" in capsys.readouterr().out
