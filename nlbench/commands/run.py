"""`nlbench.run`, `dry_run` and `fetch`: from a suite to its results directory."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nlbench.commands.collection import collect_results
from nlbench.commands.report import Results, rank_results
from nlbench.commands.workspace import Workspace, open_workspace
from nlbench.errors import ClusterError, UsageError
from nlbench.execution.remaining_time import Cost, DurationModel
from nlbench.files import ensure_writable
from nlbench.inputs.suite import Suite
from nlbench.planning.plan import Plan, list_targets
from nlbench.planning.row_reuse import find_reusable_rows
from nlbench.planning.tuning import choose_trial
from nlbench.results.directory import read_output_directory
from nlbench.results.merging import DIFFERENCES
from nlbench.results.result_set import ResultSet
from nlbench.results.selection import View
from nlbench.tasks import list_upstream_tasks


def run(suite: str | Path | None = None, /, **settings: Any) -> Results:
    """Train, evaluate and rank, and add the rows to the results directory.

    `suite` is a suite file. The settings are the flags of `nlbench run`, and override the file.
    Wherever they take a spec, they take a plugin class or instance too.
    """
    resolved = Suite.from_settings(suite, settings)
    before = read_output_directory(resolved.out)  # Raises now if it could not be added to later.
    with open_workspace(resolved) as workspace:
        if not (plan := workspace.create_plan()):
            raise UsageError("this shard has nothing to run: the grid splits into fewer parts")
        ensure_writable(resolved.out, "results directory")
        plan, executor = split_kept_rows(plan, before, workspace)[0], workspace.executor
        try:
            executor.execute(list_targets(plan), lambda: publish_finished_rows(plan, workspace))
            if any(row.chosen_index is None for row in plan):
                plan = tuple(choose_trial(row, workspace.store, executor.failures) for row in plan)
                executor.execute(list_targets(plan), lambda: publish_finished_rows(plan, workspace))
        except ClusterError as error:
            publish_finished_rows(plan, workspace)
            raise ClusterError(
                f"{str(error).rstrip('.')}. To resume, run the same command again"
            ) from error
        results = collect_results(plan, workspace)
    return rank_results(results, resolved.out, View())


def split_kept_rows(plan: Plan, before: ResultSet, workspace: Workspace) -> tuple[Plan, Plan]:
    """The rows to compute, and those that `keep` takes from the results directory."""
    out, store = workspace.suite.out, workspace.store
    indices, differing_columns = find_reusable_rows(plan, before, store)
    if not workspace.suite.keep:
        if count := sum(not store.has_entry(plan[index].trial.fit.key) for index in indices):
            print(
                f"{count} rows of {out} will be trained again; --keep would keep them",
                file=sys.stderr,
            )
        return plan, ()
    for difference in (text for column, text in DIFFERENCES.items() if column in differing_columns):
        print(
            f"Some rows of {out} differ in their {difference}; they are superseded", file=sys.stderr
        )
    if indices:
        print(
            f"{len(indices)} rows kept as {out} has them, whatever version or machine made them; "
            "--no-keep trains them here",
            file=sys.stderr,
        )
    remaining = tuple(row for index, row in enumerate(plan) if index not in indices)
    return remaining, tuple(plan[index] for index in sorted(indices))


def publish_finished_rows(plan: Plan, workspace: Workspace) -> None:
    """Write the rows of an incomplete run whose tasks have all been stored or have failed."""
    failures, out = workspace.executor.failures, workspace.suite.out
    finished = tuple(
        row
        for row in plan
        if row.chosen_index is not None
        and all(task.key in failures or workspace.store.has_entry(task.key) for task in row.tasks)
    )
    if finished:
        rank_results(collect_results(finished, workspace), out, View())
    print(f"{len(finished)} of {len(plan)} rows are finished and written to {out}", file=sys.stderr)


@dataclass(frozen=True)
class Preview:
    """What a run would do."""

    rows: int
    methods: list[str]
    """Those with a row that is neither kept, skipped nor wholly in the store."""
    to_run: list[str]
    reused: list[str]
    skipped: list[str]
    kept: list[str]
    """Rows that `keep` takes from the results directory."""
    absent: list[str]
    """Files that the run would have to download, or be given."""
    seconds: float
    """Roughly what the run would cost, summed over its workers."""


def dry_run(suite: str | Path | None = None, /, **settings: Any) -> Preview:
    """Plan what `run` would do with the same arguments. It trains and downloads nothing."""
    resolved = Suite.from_settings(suite, settings).model_copy(update={"scheduler": None})
    with open_workspace(resolved, is_dry_run=True) as workspace:
        before = read_output_directory(resolved.out)
        plan, kept = split_kept_rows(workspace.create_plan(), before, workspace)
        targets = [row.labeller for row in plan if row.labeller] + list_targets(plan)
        pending = {task.key: task for task in workspace.executor.list_pending_tasks(targets)}
    all_tasks = list_upstream_tasks(targets)
    durations = DurationModel.from_store(workspace.store, all_tasks)
    titled = [task for task in all_tasks if task.title]
    describe = "{0.method}, {0.evaluation} ({0.dataset}, {0.backbone}, {0.noise})".format
    skipped = (f"{describe(row.columns)}: {row.failure.reason}" for row in plan if row.failure)
    unfinished = (row for row in plan if any(task.key in pending for task in row.tasks))
    return Preview(
        rows=len(plan) + len(kept),
        methods=list(dict.fromkeys(row.columns.method for row in unfinished)),
        to_run=[task.title for task in titled if task.key in pending],
        reused=[task.title for task in titled if task.key not in pending],
        skipped=list(dict.fromkeys(skipped)),
        kept=list(dict.fromkeys(describe(row.columns) for row in kept)),
        absent=list(dict.fromkeys(workspace.inputs.missing_files)),
        seconds=sum(durations.predict_seconds(Cost.from_task(task)) for task in pending.values()),
    )


def fetch(suite: str | Path | None = None, /, **settings: Any) -> None:
    """Download the data and weights that `run` would need, for machines with no network."""
    resolved = Suite.from_settings(suite, settings | {"device": "cpu", "seeds": 1})
    with open_workspace(resolved.model_copy(update={"scheduler": None})) as workspace:
        workspace.planner.create_plan(workspace.cells)
