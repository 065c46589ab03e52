"""`nlbench.export`: saves the model behind a row of a results directory."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from nlbench.commands.refit import refit_trial
from nlbench.commands.replay import replay_row
from nlbench.errors import UsageError
from nlbench.persistence.exported_model import ExportedModel, is_model_file, save_model
from nlbench.store import Record
from nlbench.tasks import Fit
lazy from nlbench.persistence import state


def export(
    folder: str | Path,
    method: str,
    out: str | Path,
    *,
    seed: int | None = None,
    plugin: Iterable[str | Path] = (),
    source: Any = None,
    refit: bool = False,
    **cell: str | None,
) -> ExportedModel:
    """Write the method's model, at the checkpoint that ranks, from the seed with the best noisy
    validation accuracy. `dataset`, `backbone`, `recipe` or `noise` choose among several cells;
    `source` gives again the arrays or data frame that the run had. `refit` trains the method again,
    on all samples and their corrected labels."""
    if Path(out).exists() and not is_model_file(Path(out)):
        raise UsageError(f"{out} exists and is not a model; choose another name")
    with replay_row(folder, method, seed, plugin, source, cell) as replay:
        planned_cell, executor = replay.planned.cell, replay.workspace.executor
        trial, checkpoint = (
            refit_trial(replay) if refit else (replay.planned.trial, replay.checkpoint)
        )
        context = executor.create_task_context("cpu")
        sample_counts = trial.fit.problem.count_samples(context)
        weights = trial.network.load_weights(context, checkpoint) if trial.network else {}
        arrays, probe = {f"weights/model/{name}": array for name, array in weights.items()}, None
        if isinstance(fit := trial.fit, Fit):
            executor.execute(fit.dependencies)
            with threadpool_limits(executor.suite.threads):
                classifier = fit.fit_classifier(
                    context, inputs := fit.load_inputs(context, checkpoint)
                )
                sample = inputs["validation" if sample_counts["validation"] else "train"]
                archive = state.serialize_state(classifier, sample)
                probe = state.record_probe(classifier, archive, sample)
            arrays["classifier"] = np.frombuffer(archive, np.uint8)
        data, registry = planned_cell.data, replay.workspace.inputs.registry
        info = {
            "method": trial.pipeline.spec,
            "backbone": planned_cell.backbone.spec,
            "reader": planned_cell.dataset.name,
            "classes": data.info["classes"],
            "preprocessing": {**data.info["preprocessing"], "shape": data.shapes["inputs"][1:]},
            "bfloat16": executor.machine.bfloat16,
            "seed": replay.planned.columns.seed,
            "checkpoint": checkpoint,
            "accuracy": replay.accuracy,
            "accuracy_sample_count": replay.planned.trial.fit.problem.count_samples(context)[
                "train"
            ],
            "sample_count": sample_counts["train"],
            "refit": refit,
            "probe": probe,
        }
        used_types = set(
            map(type, (planned_cell.dataset, planned_cell.backbone, *trial.pipeline.parts))
        )
        packages = [entry.package for entry in registry.entries if entry.plugin in used_types]
        save_model(Path(out), Record(arrays, info), packages)
        return ExportedModel(Path(out), registry)
