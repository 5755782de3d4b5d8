"""Which files prompt a reading."""

import asyncio

import pytest

from moorage_agent import checkpoints
from moorage_cli.waiting import wait_until
from tests.integration.topology.node import Kubelet


@pytest.mark.parametrize(
    "name",
    ["cpu_manager_state", "memory_manager_state", "kubelet_internal_checkpoint", "kubelet_qrm_checkpoint"],
)
async def test_checkpoint_is_noticed_in_a_directory_that_appears_later(tmp_path, monkeypatch, name):
    monkeypatch.setattr(checkpoints, "RECHECK_MILLISECONDS", 50)
    late, changed = Kubelet(tmp_path / "device-plugins", {}), asyncio.Event()
    following = asyncio.create_task(checkpoints.follow_checkpoints([tmp_path, late.root], changed.set))
    await asyncio.sleep(0)
    late.root.mkdir()

    async def is_noticed():
        late.checkpoint(name)
        return changed.is_set()

    try:
        await wait_until(is_noticed, f"{name} to be noticed", interval=0.2)
    finally:
        following.cancel()
        await asyncio.wait([following])
