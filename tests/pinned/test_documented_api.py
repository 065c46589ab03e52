"""The public names that the user docs show, used by plugins written as docs/plugins.md says."""

from compression import zstd
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from pydantic import Field
from scipy.special import softmax
from torch import nn
from torch.nn.functional import cross_entropy

import nlbench
from nlbench.testing import parametrize_with_checks
from tests.helpers import method

pytestmark = pytest.mark.pinned

SAMPLE_COUNT, CLASS_NAMES, EPOCHS = 120, ("ash", "elm", "oak"), 2
TRANSITION = np.array([[1, 0, 0], [0.3, 0.7, 0], [0.3, 0, 0.7]])
# What the plugins saw. With debug=True they run in this process.
observed = SimpleNamespace()


@pytest.fixture(autouse=True)
def clear_observations():
    vars(observed).clear()


def make_vectors(count):
    """Column 0 encodes the sample's index, and the largest of the others is its class."""
    labels = np.arange(count) % 3
    inputs = np.column_stack([np.arange(count) / 1000, 2 * np.eye(3)[labels]])
    return nlbench.Samples(inputs.astype(np.float32), labels)


def decode_classes(inputs):
    return np.asarray(inputs)[:, 1:].argmax(1)


class Vectors(nlbench.Dataset):
    name = "vectors"
    backbone = "mlp:width=6"
    recipe = {"lr": 0.1, "batch": 16, "epochs": EPOCHS, "schedule": "constant"}

    def load(self, directory):
        return nlbench.Data(
            make_vectors(SAMPLE_COUNT), CLASS_NAMES, attributes=np.eye(3), test=make_vectors(30)
        )


class Sink(nlbench.TransitionNoise):
    """Sends wrong labels to the first class."""

    name = "sink"
    terms = "Sink labels are synthetic."
    rate: float = Field(ge=0, le=1)

    def transition(self, data):
        identity = np.eye(len(data.classes))
        return (1 - self.rate) * identity + self.rate * identity[0]


def run_benchmark(**settings):
    defaults = {"dataset": Vectors, "noise": Sink(rate=0.3), "methods": "ce", "seeds": 1}
    return nlbench.run(**defaults | settings, debug=True, device="cpu", precision="float32")


def get_row(results, method):
    [row] = results.table[results.table.method == method].itertuples()
    return row


class Recorder(nlbench.Evaluation):
    """Keeps each method's predictions, the baseline's first."""

    name = "recorder"

    def score(self, fitted, truth, context):
        vars(observed).setdefault("checkpoints", []).append(
            {
                (checkpoint, name): np.array(getattr(getattr(fitted, checkpoint), name))
                for checkpoint in ("last", "early_stopped")
                for name in ("train", "validation", "test", "suspicion")
            }
        )
        observed.truth = truth
        return {"accuracy": 0.5}


def has_recorded(name, expected, checkpoint="last"):
    return any(np.allclose(each[checkpoint, name], expected) for each in observed.checkpoints)


def test_training_hooks_run_in_the_documented_order():
    calls = []

    class Traced(nlbench.TrainingMethod):
        name = "traced"

        def fit(self, trainer):
            calls.append("fit")
            return trainer.train(self, batch=60)

        def start(self):
            calls.append("start")

        def before_epoch(self):
            calls.append("before_epoch")

        def step(self, batch):
            calls.append("step")
            return super().step(batch)

        def loss(self, output, batch):
            calls.append("loss")
            return super().loss(output, batch)

        def after_backward(self):
            calls.append("after_backward")
            self.previous = self.run.network.head.bias.detach().clone()
            assert self.run.network.head.bias.grad.any()

        def after_step(self):
            calls.append("after_step")
            assert not torch.equal(self.run.network.head.bias, self.previous)

        def after_epoch(self):
            calls.append("after_epoch")

    run_benchmark(methods=Traced)
    epoch = ["before_epoch", *["step", "loss", "after_backward", "after_step"] * 2, "after_epoch"]
    assert calls == ["fit", "start", *epoch * EPOCHS]


def test_run_batch_and_output_describe_the_training():
    steps = []

    class Inspector(nlbench.TrainingMethod):
        name = "inspector"

        def loss(self, output: nlbench.Output, batch: nlbench.Batch):
            run = self.run
            steps.append((run.epoch, run.epochs, run.step, run.steps, run.progress, batch.indices))
            assert run.networks == [run.network]
            assert run.device == batch.inputs.device
            assert np.array_equal(run.labels, run.data.train.labels)
            assert np.array_equal(batch.inputs, run.data.train.inputs[batch.indices.numpy()])
            assert torch.equal(batch.labels, run.labels[batch.indices])
            assert torch.equal(run.batch(batch.indices).inputs, batch.inputs)
            assert output.features.shape == (len(batch.labels), 6)
            torch.testing.assert_close(run.outputs().logits[batch.indices], output.logits)
            observed.sample_count = len(run.labels)
            return cross_entropy(output.logits, batch.labels)

    run_benchmark(methods=Inspector)
    count = len(steps)
    expected = [
        (step * EPOCHS // count, EPOCHS, step, count, step / count) for step in range(count)
    ]
    assert [step[:5] for step in steps] == expected
    visited = torch.cat([step[5] for step in steps[: count // EPOCHS]])
    assert sorted(visited.tolist()) == list(range(observed.sample_count))


def test_a_second_view_is_augmented_independently():
    class TwoViews(nlbench.TrainingMethod):
        name = "two-views"

        def step(self, batch):
            observed.views = batch, self.run.batch(batch.indices)
            return super().step(batch)

    run_benchmark(methods=TwoViews, dataset="digits:train=50", recipe="sgd:augment=crop:epochs=1")
    first, second = observed.views
    assert first.inputs.shape[1:] == second.inputs.shape[1:] == (1, 8, 8)
    assert torch.equal(first.labels, second.labels)
    assert not torch.equal(first.inputs, second.inputs)


def test_own_optimisers_step_and_added_groups_keep_their_relative_learning_rate():
    class Scalars(nlbench.TrainingMethod):
        name = "scalars"

        def start(self):
            self.own, self.grouped = (torch.zeros(1, requires_grad=True) for _ in range(2))
            self.run.optimisers.append(torch.optim.SGD([self.own], lr=1))
            self.run.optimisers[0].add_param_group({"params": [self.grouped], "lr": 0.05})

        def loss(self, output, batch):
            return super().loss(output, batch) - (self.own + self.grouped).sum()

        def after_step(self):
            observed.values = self.own.item(), self.grouped.item(), self.run.steps
            observed.rates = [group["lr"] for group in self.run.optimisers[0].param_groups]

    run_benchmark(methods=Scalars, recipe="sgd:schedule=step")
    own, grouped, step_count = observed.values
    assert (own, grouped > 0) == (step_count, True)
    assert observed.rates == pytest.approx([0.001, 0.0005])


def test_trainer_runs_stages_and_models_predict():
    class Staged(nlbench.TrainingMethod):
        name = "staged"

        def needs_baseline(self):
            return True

        def fit(self, trainer):
            train = trainer.data.train
            observed.inputs, observed.out_of_fold = train.inputs, trainer.out_of_fold()
            observed.baseline = trainer.baseline.last.probabilities(train.inputs)
            observed.repeated = trainer.train().last.probabilities(train.inputs)
            shifted = nlbench.Samples(train.inputs, (decode_classes(train.inputs) + 1) % 3)
            observed.result = trainer.train(method=self, samples=shifted, epochs=8)
            return observed.result

        def start(self):
            observed.epochs = self.run.epochs

    run_benchmark(methods=Staged, evaluations=Recorder)
    model, inputs = observed.result.last, observed.inputs
    probabilities, outputs = model.probabilities(inputs), model.outputs(inputs)
    assert observed.repeated == pytest.approx(observed.baseline)
    assert observed.out_of_fold.sum(1) == pytest.approx(np.ones(len(inputs)), abs=1e-5)
    assert observed.epochs == 8
    assert np.array_equal(probabilities.argmax(1), (decode_classes(inputs) + 1) % 3)
    assert has_recorded("train", probabilities)
    early_stopped = observed.result.early_stopped.probabilities(inputs)
    assert has_recorded("train", early_stopped, "early_stopped")
    assert isinstance(model, nlbench.Model)
    assert isinstance(model.network, nlbench.Network)
    assert outputs.logits.softmax(1).numpy() == pytest.approx(probabilities)
    assert model.taps(inputs)["hidden"] == pytest.approx(outputs.features.numpy())


def test_combine_predicts_from_two_networks_and_suspicion_gets_each_checkpoint():
    class Pair(nlbench.TrainingMethod):
        name = "pair"
        networks = 2

        def step(self, batch):
            return sum(self.loss(network(batch.inputs), batch) for network in self.run.networks)

        def after_epoch(self):
            observed.logits = [self.run.outputs(network).logits for network in self.run.networks]

        def combine(self, logits):
            return logits[0] + 2 * logits[1]

        def suspicion(self, model):
            return model.probabilities(self.run.data.train.inputs)[:, 0]

    run_benchmark(methods=Pair, evaluations=Recorder)
    first, second = observed.logits
    assert not torch.allclose(first, second)
    assert has_recorded("train", (first + 2 * second).softmax(1))
    for checkpoint in ("last", "early_stopped"):
        assert any(
            np.allclose(each[checkpoint, "suspicion"], each[checkpoint, "train"][:, 0])
            for each in observed.checkpoints
        )


def test_log_and_notes_reach_the_results_directory():
    class Logging(nlbench.TrainingMethod):
        name = "logging"

        def after_epoch(self):
            self.run.log(logged_marker=1.5)

        def notes(self):
            return {"noted_marker": np.arange(2)}

    run_benchmark(methods=Logging, out="out")
    [curves], [notes] = (Path("out").glob(name) for name in ("curves.csv*", "notes.jsonl*"))
    assert "logged_marker" in zstd.decompress(curves.read_bytes()).decode()
    assert "noted_marker" in pd.read_json(notes, lines=True).to_json()


class Oracle(nlbench.StandaloneMethod):
    """Reads the class from the inputs (Author, 2020)."""

    name = "oracle"
    aliases = ("seer",)
    privileges = ("noise-rate", "transition-matrix", "trusted-subset")
    privileged: bool = True

    def used_privileges(self):
        return self.privileges if self.privileged else ()

    def check(self, setting):
        observed.setting = setting

    def fit(self, data: nlbench.NoisyData):
        observed.data = data
        self.sample_count = len(data.train.labels)

    def predict(self, inputs):
        return np.eye(3)[decode_classes(inputs)]

    def suspicion(self):
        return np.arange(self.sample_count, dtype=float)


def test_a_standalone_method_gets_noisy_data_and_its_privileges():
    results = run_benchmark(methods=Oracle, evaluations=["test", Recorder])
    data, setting = observed.data, observed.setting
    classes = decode_classes(data.train.inputs)
    assert (setting.shape, setting.classes, data.classes) == ((4,), 3, 3)
    assert setting.transition == pytest.approx(TRANSITION)
    assert data.transition == pytest.approx(TRANSITION)
    assert len(data.train.labels) + len(data.validation.labels) == SAMPLE_COUNT
    assert data.noise_rate == pytest.approx((classes != data.train.labels).mean(), abs=0.03)
    assert len(data.trusted.rows) == pytest.approx(0.1 * len(classes), abs=1)
    assert np.array_equal(data.trusted.labels, classes[data.trusted.rows])
    assert np.bincount(data.folds(4)) == pytest.approx([len(classes) / 4] * 4, abs=1)
    assert isinstance(data.rng, np.random.Generator)
    assert np.array_equal(observed.truth.wrong, classes != data.train.labels)
    assert np.array_equal(observed.truth.test.labels, make_vectors(30).labels)
    assert has_recorded("suspicion", np.arange(len(classes)))
    assert has_recorded("validation", np.eye(3)[decode_classes(data.validation.inputs)])
    [row] = results.table.query("method == 'oracle' and evaluation == 'test'").itertuples()
    assert (row.accuracy, set(row.privileges.split())) == (1, set(Oracle.privileges))


def test_an_unused_privilege_is_withheld():
    results = run_benchmark(methods=Oracle(privileged=False))
    assert get_row(results, "oracle:privileged=false").privileges == ""
    with pytest.raises(PermissionError, match="noise-rate"):
        _ = observed.data.noise_rate


def test_unsupported_skips_a_row_and_usage_error_stops_the_run():
    class Refusing(nlbench.TrainingMethod):
        name = "refusing"
        error: Literal["unsupported", "usage"] = "unsupported"

        def check(self, setting):
            error = nlbench.UsageError if self.error == "usage" else nlbench.Unsupported
            raise error("needs images")

    row = get_row(run_benchmark(methods=[Refusing, "gce"]), "refusing")
    assert (row.status, row.reason) == ("skipped", "needs images")
    with pytest.raises(nlbench.UsageError, match="needs images"):
        run_benchmark(methods=[Refusing(error="usage"), "gce"])


def test_tuning_draws_from_the_declared_ranges():
    trials = []

    class Tuned(nlbench.TrainingMethod):
        name = "tuned"
        tunable = {"scale": nlbench.Range(2, 8, log=True), "mode": ("soft", "hard")}
        scale: float = 1
        mode: str = "soft"

        def start(self):
            trials.append((self.scale, self.mode))

    row = get_row(run_benchmark(methods=Tuned, tune=3), "tuned")
    default, *drawn = sorted(set(trials))
    assert (row.trials, default, len(drawn)) == (3, (1, "soft"), 2)
    assert all(2 <= scale <= 8 and mode in ("soft", "hard") for scale, mode in drawn)


def test_a_post_hoc_method_gets_the_backbones_taps_in_order():
    class TwoStages(nlbench.Backbone):
        name = "two-stages"
        recipe = {"lr": 0.07}

        def build(self, shape, classes):
            observed.built = shape, classes
            stages = {"shallow": nn.Conv2d(shape[0], 2, 3), "deep": nn.Conv2d(2, 5, 3)}
            return nlbench.Network(stages, 5, classes)

    class Uniform(nlbench.PostHocMethod):
        name = "uniform"

        def fit(self, data):
            observed.widths = [(name, tap.shape[1:]) for name, tap in data.train.inputs.items()]

        def predict(self, inputs: nlbench.Taps):
            return softmax(np.zeros((len(inputs["deep"]), 10)), axis=1)

    settings = {"dataset": "digits:train=50", "backbone": TwoStages, "epochs": 1}
    results = run_benchmark(methods=[("gce", Uniform)], **settings)
    assert observed.built == ((1, 8, 8), 10)
    assert observed.widths == [("shallow", (2,)), ("deep", (5,))]
    assert "lr=0.07" in get_row(results, "gce+uniform").recipe


class RowMeans(nlbench.Encoder):
    def weights(self, download):
        return Path(__file__)

    def encode(self, images, device, bfloat16):
        return images.mean((2, 3), dtype=np.float32) / 255


def test_an_encoder_replaces_the_images_for_a_backbone_and_for_a_standalone_method():
    class Encoded(nlbench.Backbone):
        name = "encoded"

        def encoder(self):
            return RowMeans()

        def build(self, shape, classes):
            observed.shape = shape
            return nlbench.Network({"features": nn.Identity()}, shape[0], classes)

    class OnVectors(nlbench.StandaloneMethod):
        name = "on-vectors"

        def encoder(self):
            return RowMeans()

        def fit(self, data):
            observed.get_input_shape = data.train.inputs.shape[1:]

        def predict(self, inputs):
            return np.full((len(inputs), 10), 0.1)

    settings = {"dataset": "digits:train=50", "epochs": 1}
    on_backbone = get_row(run_benchmark(backbone=Encoded, **settings), "ce")
    on_method = get_row(run_benchmark(methods=OnVectors, out="other", **settings), "on-vectors")
    assert observed.shape == observed.get_input_shape == (8,)
    assert on_backbone.privileges == on_method.privileges == "pretrained"


def test_a_noise_generator_gets_clean_data_and_a_context(tmp_path):
    class Inspecting(nlbench.Noise):
        name = "inspecting"
        trains = True
        source: nlbench.DatasetSpec = "digits"

        def note(self):
            return "Inspected labels."

        def corrupt(self, data: nlbench.CleanData, context: nlbench.Context):
            observed.clean, observed.directory = data, context.folder
            [observed.source] = context.datasets(self.source)
            model = context.train(data.train, len(data.classes), epochs=10)
            resumed = context.train(data.train, len(data.classes), start=model.network, lr=1e-9)
            observed.models = [each.probabilities(data.train.inputs) for each in (model, resumed)]
            swap = 1 - np.eye(2)
            labels = nlbench.draw(swap[data.train.labels], context.rng)
            return nlbench.Corruption(labels, transition=swap)

    results = run_benchmark(dataset=Vectors(train=40, holdout=1), noise=Inspecting)
    data, (trained, resumed) = observed.clean, observed.models
    assert (data.classes, len(data.attributes)) == (CLASS_NAMES[:2], 2)
    assert np.array_equal(data.train.inputs, make_vectors(SAMPLE_COUNT).inputs[data.indices])
    assert decode_classes(data.outside).tolist() == [2] * 40
    assert (observed.directory, len(observed.source.classes)) == (tmp_path / "data", 10)
    assert np.array_equal(trained.argmax(1), data.train.labels)
    assert resumed == pytest.approx(trained, abs=1e-5)
    row = get_row(results, "ce")
    assert (row.noise_rate, row.note) == (1, "Inspected labels.")


class Replacing(nlbench.Noise):
    """Makes every fourth input one of no class, and trusts those that follow them."""

    name = "replacing"
    verified: bool = True

    def corrupt(self, data, context):
        remainders, labels = np.arange(SAMPLE_COUNT) % 4, data.train.labels
        return nlbench.Corruption(
            labels=labels,
            inputs=data.train.inputs + np.float32([1, 0, 0, 0]) * (remainders == 0)[:, None],
            truth=np.where(remainders == 0, -1, labels),
            trusted=remainders == 1,
            verified=self.verified,
        )


def test_a_corruption_replaces_inputs_truth_and_the_trusted_subset():
    results = run_benchmark(methods=Oracle, noise=Replacing, evaluations=Recorder)
    data = observed.data
    remainders = np.round(data.train.inputs[:, 0] * 1000) % 4
    assert get_row(results, "oracle").noise_rate == 0.25
    assert np.array_equal(observed.truth.wrong, data.train.inputs[:, 0] >= 1)
    assert np.array_equal(data.trusted.rows, np.flatnonzero(remainders == 1))
    unverified = run_benchmark(methods="jocor", noise=Replacing(verified=False), out="other")
    assert get_row(unverified, "jocor").privileges == "estimated-noise-rate"


def test_an_evaluation_declares_its_ranking_network_and_reference():
    class ErrorRate(nlbench.Evaluation):
        name = "error-rate"
        metric = "error"
        higher_is_better = False
        needs_network = True
        reference_name = "Chance"

        def score(self, fitted, truth, context):
            probabilities = fitted.model.probabilities(truth.test.inputs)
            assert probabilities == pytest.approx(fitted.last.test)
            return {"error": float((probabilities.argmax(1) != truth.test.labels).mean())}

        def reference(self, shape, context):
            return 1 / shape[0]

    results = run_benchmark(methods=Oracle, evaluations=[ErrorRate, "test"])
    table = results.table.set_index(["evaluation", "method"])
    row = table.loc["error-rate", "ce"]
    assert (row.metric, row.reference, row.reference_name) == ("error", 0.25, "Chance")
    assert row.direction != table.direction["test", "ce"]
    assert row.error == pytest.approx(1 - table.accuracy["test", "ce"])
    assert table.status["error-rate", "oracle"] == "skipped"


def test_fetch_downloads_missing_data_and_dry_run_does_not(tmp_path):
    class Remote(Vectors):
        name = "remote"

        def load(self, directory):
            if not (directory / "marker").exists():
                raise nlbench.MissingData(f"put marker in {directory}")
            return super().load(directory)

        def download(self, directory):
            directory.mkdir(parents=True, exist_ok=True)
            (directory / "marker").touch()

    nlbench.dry_run(dataset=Remote, methods="ce", debug=True)
    assert not (tmp_path / "data/marker").exists()
    nlbench.fetch(dataset=Remote, methods="ce", debug=True)
    assert (tmp_path / "data/marker").exists()
    assert not Path("results").exists()


PLUGIN_FILE = """
import numpy as np
import nlbench

NLBENCH_API = 1

class Numbers(nlbench.OwnDataset):
    name = "numbers"
    backbone = "linear"

    @classmethod
    def claims(cls, source):
        return getattr(source, "suffix", None) == ".numbers"

    def load(self, directory):
        inputs = np.loadtxt(self.source, np.float32)
        samples = nlbench.Samples(inputs, inputs.argmax(1))
        return nlbench.Data(samples, ("left", "right"), test=samples)

    @classmethod
    def prepare(cls, source, preprocessing):
        inputs = np.loadtxt(source, np.float32)
        return [f"line-{index}" for index in range(len(inputs))], inputs

class Largest(nlbench.StandaloneMethod):
    '''Predicts the largest input (Author, 2020).'''

    name = "largest"
    aliases = ("argmax",)

    def fit(self, data):
        self.identity = np.eye(data.classes)

    def predict(self, inputs):
        return self.identity[inputs.argmax(1)]

class Unlisted(nlbench.TrainingMethod):
    name = "unlisted"

@nlbench.hookimpl
def nlbench_plugins():
    return [Numbers, Largest]
"""


def test_a_plugin_file_is_listed_run_exported_and_loaded():
    Path("mine.py").write_text(PLUGIN_FILE)
    np.savetxt("train.numbers", np.random.default_rng(0).random((40, 2)))
    np.savetxt("new.numbers", [[1, 0], [0, 1]])
    listed = {each["name"]: each for each in nlbench.plugins("methods", plugin=["mine.py"])}
    assert "unlisted" not in listed
    assert listed["largest"]["summary"] == "Predicts the largest input."
    assert listed["largest"]["citation"] == "Author, 2020"

    run_benchmark(
        dataset="train.numbers", methods="argmax", noise="none", plugin="mine.py", epochs=1
    )
    nlbench.export("results", "largest", "model.safetensors", plugin=["mine.py"])
    predictions = nlbench.load_model("model.safetensors", plugin=["mine.py"]).predict("new.numbers")
    assert predictions.to_numpy().tolist() == [["line-0", "left", 1], ["line-1", "right", 1]]

    Path("future.py").write_text(PLUGIN_FILE.replace("NLBENCH_API = 1", "NLBENCH_API = 99"))
    with pytest.raises(nlbench.UsageError, match="99"):
        nlbench.plugins(plugin=["future.py"])


def test_report_repeats_the_results_of_a_run():
    results = run_benchmark(methods="gce", seeds=2, out="first")
    report = nlbench.report("first", out="merged", figures=False)
    means = results.table.groupby("method").accuracy.mean()
    [comparison] = report.comparisons.itertuples()
    assert sorted(report.table.accuracy) == pytest.approx(sorted(results.table.accuracy))
    assert comparison.pairs == 2
    assert abs(comparison.difference) == pytest.approx(means.max() - means.min())
    assert set(results.table.note) == {Sink.terms}
    assert "gce" in report.leaderboard._repr_markdown_()
    assert Path("merged/leaderboard.md").is_file()


def test_a_data_frame_works_with_suspects_export_and_diagnose():
    samples = make_vectors(90)
    frame = pd.DataFrame(samples.inputs, columns=list("abcd"))
    frame["species"] = np.array(CLASS_NAMES)[samples.labels]
    frame.loc[7, "species"] = "oak"
    dataset = nlbench.dataset(frame, label="species")
    settings = {"backbone": "mlp:width=16", "recipe": "sgd:lr=0.1:epochs=8"}
    nlbench.suspects(dataset, method="ce", folds=2, out="review", debug=True, **settings)
    first = pd.read_csv("review/suspects.csv").iloc[0]
    assert (first.id, first.label, first.suggested) == (7, "oak", "elm")

    run_benchmark(dataset=dataset, noise="none", **settings)
    nlbench.export("results", "ce", "model.safetensors", source=dataset)
    predictions = nlbench.load_model("model.safetensors").predict(frame[:3])
    assert tuple(predictions.label) == CLASS_NAMES
    nlbench.diagnose("results", "ce", source=dataset)
    assert list(Path("results/diagnostics").iterdir())


def test_seeded_draws_are_the_same_on_every_machine():
    labels = np.arange(12) % 3
    draws = [
        nlbench.draw(np.full((6, 3), 1 / 3), nlbench.stream("pinned", 1)),
        nlbench.stratified(labels, 6, nlbench.stream("pinned", 2)),
        nlbench.folds(labels, 4, nlbench.stream("pinned", 3)),
    ]
    assert [each.tolist() for each in draws] == [
        [1, 0, 0, 0, 0, 2],
        [0, 4, 7, 8, 9, 11],
        [0, 1, 2, 3, 3, 1, 1, 2, 3, 2, 0, 0],
    ]


def test_table_and_decode_images_read_files():
    Path("table.csv").write_text("name;length\nash;1,5\nelm;2\n")
    table = nlbench.Table("table.csv")
    assert (table.columns, len(table)) == (["name", "length"], 2)
    Image.new("RGB", (12, 8), (10, 20, 30)).save("wide.png")
    [images] = nlbench.decode_images((4, 4, 3), [Path("wide.png")])
    assert np.array_equal(images, np.broadcast_to([10, 20, 30], (1, 4, 4, 3)))


@parametrize_with_checks(Sink)
def test_documented_noise_generator_conforms(check):
    check()


@pytest.mark.parametrize(
    ("name", "parameter"),
    [("gce", "q"), ("sce", "alpha"), ("nce-rce", "alpha"), ("elr", "beta"), ("sop", "lr_u")],
)
def test_a_bare_value_sets_the_same_parameter_as_in_the_first_release(name, parameter):
    assert method(f"{name}:0.25").parameters[parameter] == 0.25
