"""Splits a plan's rows among the jobs of an array, so that no network is trained twice."""

from collections import defaultdict

lazy from scipy.cluster.hierarchy import DisjointSet

from nlbench.errors import UsageError
from nlbench.planning.plan import Plan, list_targets
from nlbench.tasks import Corrupt, Estimate, Fit, Train, list_upstream_tasks


def select_shard(plan: Plan, shard_number: int, shard_count: int) -> list[int]:
    """The indices of the shard's rows. Every job finds the same split, from the plan's order."""
    if shard_count == 1:
        return list(range(len(plan)))
    if any(task.is_uncacheable for task in list_targets(plan)):
        raise UsageError("--shard needs plugins whose source can be fingerprinted")
    linked, first_rows = DisjointSet(range(len(plan))), dict[str, int]()
    row_durations = defaultdict[int, float](float)
    for index, row in enumerate(plan):
        for task in list_upstream_tasks(row.tasks):
            if isinstance(task, Corrupt | Estimate | Train | Fit):
                row_durations[index] += 0 if task.key in first_rows else task.duration
                linked.merge(index, first_rows.setdefault(task.key, index))

    groups = [(sum(row_durations[i] for i in rows), rows) for rows in map(sorted, linked.subsets())]
    totals, selected = [0.0] * shard_count, []
    for duration, rows in sorted(groups, key=lambda group: (-group[0], group[1])):
        lightest = totals.index(min(totals))
        totals[lightest] += duration
        selected += rows if lightest == shard_number - 1 else []
    return sorted(selected)
