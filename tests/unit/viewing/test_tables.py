"""The order of rows, which decides what a table's first page shows."""

from moorage.features.registry import FEATURES
from moorage.framework.views.tables import gauge


def test_the_workload_that_is_furthest_off_comes_first_and_whole():
    counts = [("api", 3, 3), ("api", 1, 1), ("db", 1, 2), ("web", 5, 5), ("web", 0, 4), ("web", 2, 2)]
    rows = [{"workload": name, "pods": gauge(actual, wanted)} for name, actual, wanted in counts]

    FEATURES.tables["groups"].sort(rows)

    shown = [(row["workload"], row["pods"]["of"]) for row in rows]
    assert shown == [("web", 5), ("web", 4), ("web", 2), ("db", 2), ("api", 3), ("api", 1)]
