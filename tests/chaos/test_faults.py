"""The short set. `make chaos` runs every fault, and several times."""

import pytest

from tests.chaos.faults import FAULTS
from tests.chaos.trial import Trial

SHORT_SET = (
    "filter-killed",
    "watcher-deposed",
    "redis-failed-over",
)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(SHORT_SET)), ids=SHORT_SET)
async def test_burst_ends_exact(rig, seed, name):
    await Trial(rig, seed).run(FAULTS[name])
