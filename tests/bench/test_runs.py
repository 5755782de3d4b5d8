"""The benchmarks still run. Nothing is timed here."""

from tests.bench import volcano


async def test_volcano(capsys):
    await volcano.main(quick=True)
    assert capsys.readouterr().out.count("ratio") == 2
