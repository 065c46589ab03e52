"""Connects the stages that every training command needs: inputs, planning and execution."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from nlbench.api import OwnDataset
from nlbench.execution.executor import Executor, open_executor
from nlbench.files import ensure_writable, get_data_directory, get_store_directory
from nlbench.inputs.cache import InputCache
from nlbench.inputs.cells import Cell, expand_grid
from nlbench.inputs.suite import Suite
from nlbench.planning.plan import Plan, Planner
from nlbench.planning.sharding import select_shard
from nlbench.registry.discovery import load_registry
from nlbench.store import Store


@dataclass(frozen=True)
class Workspace:
    suite: Suite
    store: Store
    inputs: InputCache
    cells: list[Cell]
    executor: Executor

    @property
    def planner(self) -> Planner:
        return Planner(self.suite, self.inputs, self.executor.environment)

    def create_plan(self) -> Plan:
        """This shard's rows. Noise that trains a network is a first plan, which runs here."""
        plan = self.planner.create_plan(self.cells)
        indices = select_shard(plan, *self.suite.shard)
        if labellers := {task.key: task for index in indices if (task := plan[index].labeller)}:
            if not self.inputs.is_dry_run:
                self.executor.execute(list(labellers.values()))
            stored = (task for key, task in labellers.items() if self.store.has_entry(key))
            labels = {task.key: self.inputs.load_computed_labels(task) for task in stored}
            planner = replace(self.planner, labeller_results=labels | self.executor.failures)
            plan = planner.create_plan(self.cells)
        return tuple(plan[index] for index in indices)


@contextmanager
def open_workspace(suite: Suite, is_dry_run: bool = False) -> Iterator[Workspace]:
    store = Store(get_store_directory())
    if not is_dry_run:
        ensure_writable(store.directory, "store (NLBENCH_CACHE)")
    with open_executor(suite, store) as executor:
        inputs = InputCache(load_registry(suite.plugin), store, get_data_directory(), is_dry_run)
        cells = [cell for grid in suite.grid for cell in expand_grid(grid, inputs, suite.tune > 1)]
        inputs.registry.warn_of_load_errors()
        for description in dict.fromkeys(
            f"{cell.dataset.spec}: {cell.data.description}\n"
            f"  backbone {cell.backbone.spec}, recipe {cell.recipe.spec}"
            for cell in cells
            if isinstance(cell.dataset, OwnDataset) and cell.data.info
        ):
            print(description, file=sys.stderr)
        yield Workspace(suite, store, inputs, cells, executor)
