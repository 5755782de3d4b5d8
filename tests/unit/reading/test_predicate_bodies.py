import json
import tracemalloc

from moorage_gateway.volcano import predicates
from moorage_gateway.volcano.predicates import read_predicate
from tests.volcano import ALLOCATED, GPU, member, node_info, task


def read(asking, node, *, node_first=False):
    body = {"node": node, "task": asking} if node_first else {"task": asking, "node": node}
    call = read_predicate(json.dumps(body, separators=(",", ":")).encode())
    (snapshot,) = call.snapshots
    return call.pod.name, snapshot.node, [each.name for each in snapshot.tentative], snapshot.is_busy


def test_remembered_bytes_never_stand_for_other_tasks_or_nodes():
    small, large = (
        task(member("job", n)) | {"InitResreq": {"ScalarResources": {GPU: 1000 * n}}} for n in (1, 4)
    )
    empty = node_info("n1") | {"Idle": {"ScalarResources": {GPU: 2000}}}
    taken = empty | node_info("n1", task(member("earlier"), status=ALLOCATED))
    for node_first in (False, True, False):
        assert read(small, empty, node_first=node_first) == ("job-1", "n1", [], False)
        assert read(small, taken, node_first=node_first) == ("job-1", "n1", ["earlier-0"], False)
        assert read(large, node_info("n2"), node_first=node_first) == ("job-4", "n2", [], False)
        assert read(large, empty, node_first=node_first) == ("job-4", "n1", [], True)


def test_remembered_nodes_are_bounded_by_their_size(monkeypatch):
    monkeypatch.setattr(predicates, "MAX_BYTES", 2**18)
    asking, tasks = task(member("job")), [task(member("earlier", n), status=ALLOCATED) for n in range(30)]
    read(asking, node_info("n", *tasks))
    tracemalloc.start()
    try:
        for number in range(100):
            read(asking, node_info(f"n{number}", *tasks))
        assert tracemalloc.get_traced_memory()[0] < 2**20
    finally:
        tracemalloc.stop()
