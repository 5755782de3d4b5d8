"""A file that is caught half written never takes objects out of the cluster."""

import asyncio
from contextlib import suppress

import pytest

from moorage.cluster.kinds import NODES
from moorage.framework.watching.outbox import Outbox
from moorage_cli.waiting import wait_until
from moorage_watcher import file_source
from moorage_watcher.file_source import FileSource


def nodes(*names):
    return "".join(f"---\napiVersion: v1\nkind: Node\nmetadata: {{name: {name}}}\n" for name in names)


class Followed(Outbox):
    """Also notes every listing of nodes."""

    def __init__(self, directory):
        super().__init__()
        self.file, self.listings = directory / "cluster.yaml", []
        self.source = FileSource([self.file])

    def replace(self, kind, records):
        super().replace(kind, records)
        if kind is NODES:
            self.listings.append("".join(records))

    async def until(self, condition):
        async def holds():
            return condition()

        await wait_until(holds, "the source", interval=0.02, timeout=20)


@pytest.fixture
async def followed(tmp_path):
    followed = Followed(tmp_path)
    followed.file.write_text(nodes("a", "b", "c"))
    running = asyncio.create_task(followed.source.run(followed))
    await followed.until(lambda: followed.listings)
    yield followed
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running


async def test_a_writer_that_pauses_is_waited_for(followed, monkeypatch):
    monkeypatch.setattr(file_source, "STILL_SECONDS", 0)
    with followed.file.open("w") as file:
        file.write(nodes("a"))
        file.flush()
        await followed.source.refresh(followed)
        file.write(nodes("b", "d"))

    await followed.until(lambda: "abd" in followed.listings)
    assert set(followed.listings) == {"abc", "abd"}


async def test_a_script_that_appends_one_by_one_is_waited_for(followed):
    followed.file.write_text(nodes("a"))
    caught = asyncio.create_task(followed.source.refresh(followed))
    await asyncio.wait([caught], timeout=file_source.STILL_SECONDS / 5)
    with followed.file.open("a") as file:
        file.write(nodes("b", "d"))

    await followed.until(lambda: "abd" in followed.listings)
    caught.cancel()
    assert set(followed.listings) == {"abc", "abd"}


async def test_only_an_empty_list_empties_the_cluster(followed):
    for beginning in ("", "# The nodes\n---\n", "apiVersion: v1\nkind: List\nitems:\n", nodes("a")[:27]):
        followed.file.write_text(beginning)
        await followed.source.refresh(followed)
        assert followed.listings == ["abc"]
        assert "cluster.yaml: " in followed.source.problem()

    followed.file.write_text("[]")
    await followed.until(lambda: followed.listings[-1] == "")
    assert followed.source.problem() == ""
