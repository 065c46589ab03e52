"""`nlbench.suspects`: finds likely wrong labels, scoring each by a model that never saw it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from nlbench import api
from nlbench.api import Data, Listing, Votes, stream
from nlbench.commands.all_samples import collect_votes
from nlbench.commands.out_of_fold import OutOfFoldPredictor
from nlbench.commands.workspace import open_workspace
from nlbench.detection.annotator_model import AnnotatorModel
from nlbench.detection.annotator_summary import summarise_annotators
from nlbench.detection.consensus import (
    estimate_consensus,
    estimate_from_votes,
    score_with_consensus,
)
from nlbench.detection.scoring import Detection, score_with_learners, score_with_method
from nlbench.detection.summary import (
    compute_expected_counts,
    estimate_noise_rate,
    list_confusions,
    summarise_classes,
)
from nlbench.errors import UsageError
from nlbench.files import ensure_writable
from nlbench.inputs.suite import Suite
from nlbench.outputs import OutputDirectory
from nlbench.publishing.pages import render_gallery_page
from nlbench.results.csv_writer import format_csv
from nlbench.specs import BASELINE
from nlbench.tasks.records import read_dataset

MAX_TEXT_LENGTH = 2000


@dataclass(frozen=True)
class Suspects:
    table: pd.DataFrame
    """The contents of suspects.csv: most suspect first, and the verified samples last."""
    noise_rate: float
    """The fraction of the given labels that are wrong: in the audit sample, else an estimate."""
    files: list[Path]
    noise_rate_interval: tuple[float, float] | None
    """The 95% confidence interval, if the audit sample is verified."""
    classes: pd.DataFrame
    """label, count and the estimated noise_rate, highest first."""
    confusions: pd.DataFrame
    """label, suggested and the estimated count, highest first."""
    annotators: pd.DataFrame | None = None
    """The contents of annotators.csv, if the data has votes with annotators: worst first."""


def suspects(dataset: Any, *, method: Any = None, folds: int = 5, **settings: Any) -> Suspects:
    """Write suspects.csv to `out`, with suspects.html for images and annotators.csv for votes with
    annotators. Settings are as for `run`."""
    suite = Suite.from_settings(
        None, settings | {"dataset": [dataset], "methods": [method or BASELINE], "noise": "none"}
    )
    if not 2 <= folds <= 100:
        raise UsageError(f"folds={folds} is not allowed: it should be from 2 to 100")
    with open_workspace(suite) as workspace:
        cell, *others = workspace.cells
        if others:
            raise UsageError("suspects takes one backbone")
        data = read_dataset(workspace.store.read(cell.data.task.key))
        if cell.data.listing is None and data.groups is not None:
            raise UsageError("suspects scores every sample, so it takes no train= or holdout=")
        listing = cell.data.listing or create_listing(data)
        ensure_writable(suite.out, "results directory")
        assigned = api.folds(listing.labels, folds, stream("suspects"), listing.groups)
        predictor = OutOfFoldPredictor(workspace, method, data, assigned)
        if (votes := collect_votes(cell.data, listing.labels)) is None:
            detection, annotators = score_labels(predictor, listing), None
        else:
            detection, annotators = score_votes(predictor, listing, votes)
    table = rank_samples(listing, data.classes, detection, votes)
    counts = compute_expected_counts(detection.posterior, listing)
    rate, interval = estimate_noise_rate(counts, listing)
    with OutputDirectory(suite.out) as output:
        files = [output.write_file("suspects.csv", format_csv(table))]
        if data.train.inputs.ndim == 4:
            count = len(data.train)

            def get_image(row: int) -> np.ndarray:
                return data.train.inputs[row] if row < count else data.test.inputs[row - count]

            page = render_gallery_page(cell.dataset.spec, table, get_image, rate)
            files.append(output.write_file("suspects.html", page))
        if annotators is not None:
            files.append(output.write_file("annotators.csv", format_csv(annotators)))
        elif "annotators.csv" in output.checksums:  # It describes an earlier run's data.
            output.delete_file("annotators.csv")
    summaries = summarise_classes(counts, data.classes), list_confusions(counts, data.classes)
    return Suspects(table.reset_index(drop=True), rate, files, interval, *summaries, annotators)


def score_labels(predictor: OutOfFoldPredictor, listing: Listing) -> Detection:
    predictions = predictor.predict_classes(listing.corrected_labels)
    if predictor.uses_learners:
        return score_with_learners(predictions, listing.labels)
    return score_with_method(predictions["method"], listing.labels)


def score_votes(
    predictor: OutOfFoldPredictor, listing: Listing, votes: Votes
) -> tuple[Detection, pd.DataFrame | None]:
    """Return the scores of the majority labels, and the table of annotators if they are known."""
    model, verified = AnnotatorModel(votes), listing.verified_labels
    initial = estimate_from_votes(model, verified)
    # Beside votes, the slowest learner adds nothing.
    predictions = predictor.predict_classes(initial.argmax(1), use_boosting=False)
    with threadpool_limits(1):
        posterior = estimate_consensus(model, list(predictions.values()), initial, verified)
    detection = score_with_consensus(posterior, listing.labels)
    if not votes.has_annotators:
        return detection, None
    names = listing.annotator_names or list(map(str, range(votes.annotator_count)))
    return detection, summarise_annotators(model, posterior, names, predictor.data.classes)


def create_listing(data: Data) -> Listing:
    """For a dataset without ids: each sample's id is its index."""
    labels = np.concatenate([data.train.labels, data.test.labels])
    return Listing(list(map(str, range(len(labels)))), labels, np.arange(len(labels)))


def rank_samples(
    listing: Listing, classes: tuple[str, ...], detection: Detection, votes: Votes | None
) -> pd.DataFrame:
    """The table of suspects.csv, indexed by each sample's index in `listing`."""
    names, verified = np.array([*classes, ""], object), listing.verified_labels
    is_verified = verified >= 0
    table = pd.DataFrame(
        {
            "id": listing.ids,
            "label": names[listing.labels],
            "suggested": names[np.where(is_verified, verified, detection.suggestions)],
            "score": np.where(is_verified, 0, detection.scores),
            "flagged": detection.is_flagged & ~is_verified,
            "audit": False if listing.is_audited is None else listing.is_audited,
            "verified": names[verified],
        }
    )
    if votes is not None:
        table["consensus"], table["confidence"] = table.suggested, detection.posterior.max(1)
        table["vote_count"] = votes.count_by_class().sum(1).round().astype(int)
    if listing.texts is not None:
        table["text"] = [text[:MAX_TEXT_LENGTH] for text in listing.texts]
    return table.iloc[np.lexsort([-table.score, is_verified])]
