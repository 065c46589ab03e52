"""Every built-in plugin passes, and every check can fail."""

import numpy as np
import pytest
import torch

import nlbench
from nlbench import testing
from nlbench.testing import runner
from nlbench.testing.problems import TinyBackbone, generate_dataset
from nlbench_plugins.noise.uniform import Uniform
from tests.helpers import REGISTRY, write

VARIANTS = [
    "decode:centres=3:count=soft:distance=cosine:margin=0.05:weights=hard:own_class=true:alpha=1",
    "rog:estimator=sample:weights=filtered:priors=equal",
    "boots:soft",
    "sam:preset=cifar10",
    "forward:matrix=anchors",
    "frozen:dinov2-small",
    "finetuned:resnet10t:size=32",
]


@pytest.mark.pinned
@testing.parametrize_with_checks("all", *VARIANTS)
def test_built_in_plugins_conform(check):
    check()


class Centroids(nlbench.StandaloneMethod):
    """Correct, unless `flaw` names a check that it must fail."""

    name = "centroids"
    privileges = ("noise-rate",)
    flaw: str = ""

    def fit(self, data):
        x, y = data.train.inputs.reshape(len(data.train), -1) / 255, data.train.labels
        counts = np.bincount(y, minlength=data.classes)
        self.means = np.eye(data.classes)[y].T @ x / np.maximum(counts, 1)[:, None]
        divisors = {
            "works_with_two_classes": data.classes - 2,
            "works_with_a_missing_class": counts.min(),
            "works_with_no_noise": data.noise_rate,
            "works_with_nearly_all_labels_wrong": int((1 - data.noise_rate) * 32),
            "works_with_imbalance": counts.min() // 4,
            "works_with_one_sample_left_over": len(y) % 32 - 1,
            "works_with_more_features_than_samples": len(y) // x.shape[1],
            "works_with_constant_inputs": x.std(),
        }
        self.means *= 1 / float(divisors.get(self.flaw, 1))
        if self.flaw == "same_seed_gives_same_result":
            self.means += np.random.default_rng().normal(0, 0.01, self.means.shape)
        if self.flaw == "leaves_inputs_and_backbones_unchanged":
            data.train.labels[0] += 1

    def predict(self, inputs):
        x = inputs.reshape(len(inputs), -1) / 255
        if self.flaw == "prediction_ignores_rest_of_batch":
            x = x - x.mean(0) + 0.5
        sign = 1 if self.flaw == "learns_an_easy_problem" else -1
        scores = np.exp(sign * ((x[:, None] - self.means) ** 2).sum(2))
        probabilities = scores / scores.sum(1, keepdims=True)
        return probabilities[:, 1:] if self.flaw.startswith("output") else probabilities


class FixedDevice(nlbench.TrainingMethod):
    name = "fixed-device"
    placement: str = "default"

    def loss(self, output, batch):
        weights = {
            "default": lambda: torch.ones(3),
            "cpu": lambda: torch.ones(3, device="cpu"),
            "cuda": lambda: torch.ones(3).cuda(),
            "numpy": lambda: output.logits.new_tensor(batch.labels.numpy()[:3]),
        }[self.placement]()
        return (output.logits * weights).square().mean()


class GlobalState(nlbench.TrainingMethod):
    name = "global-state"

    def start(self):
        COUNTER["steps"] = 0

    def loss(self, output, batch):
        COUNTER["steps"] += 1
        return super().loss(output, batch) / COUNTER["steps"]


COUNTER = {}


class BaselineMutator(nlbench.TrainingMethod):
    name = "baseline-mutator"

    def needs_baseline(self):
        return True

    def fit(self, trainer):
        trainer.baseline.last.network.head.weight.data.zero_()
        return trainer.train()


class FlawedNoise(Uniform):
    name = "flawed"
    flaw: str = ""

    def corrupt(self, data, context):
        correct = super().corrupt(data, context)
        labels = {
            "labels_are_valid": lambda: correct.labels + 1,
            "same_seed_gives_same_result": lambda: np.random.default_rng().permutation(
                correct.labels
            ),
            "leaves_inputs_unchanged": lambda: np.minimum(correct.labels, 5, out=data.train.labels),
            "works_with_two_classes": lambda: np.minimum(correct.labels + 1, 2),
            "works_with_a_missing_class": lambda: np.unique(data.train.labels)[correct.labels],
            "rate_zero_changes_nothing": lambda: correct.labels[::-1],
            "realised_noise_matches_what_it_reports": lambda: (
                Uniform(rate=self.rate, inclusive=True).corrupt(data, context).labels
            ),
        }[self.flaw]()
        return nlbench.Corruption(labels, correct.transition)


class Unnormalised(TinyBackbone):
    name = "unnormalised"

    def build(self, shape, classes):
        network = super().build(shape, classes)
        network.stages["second"][1] = torch.nn.BatchNorm1d(32, track_running_stats=False)
        return network


class MissingOutput(TinyBackbone):
    name = "missing-output"

    def build(self, shape, classes):
        return super().build(shape, classes - 1)


class UnseededDataset(nlbench.Dataset):
    name = "unseeded"

    def load(self, folder):
        data = generate_dataset(2, 20)
        np.random.default_rng().shuffle(data.train.labels)
        return data


class UnseededEvaluation(nlbench.Evaluation):
    name = "unseeded"

    def score(self, fitted, truth, context):
        return {"accuracy": np.random.default_rng().random()}


class LateHead(nlbench.TrainingMethod):
    name = "late-head"

    def loss(self, output, batch):
        if self.run.step == 0:
            self.head = torch.nn.Linear(3, 3)
        return super().loss(output._replace(logits=self.head(output.logits)), batch)


class ReplacedHead(nlbench.TrainingMethod):
    name = "replaced-head"

    def start(self):
        self.run.network.head = torch.nn.Sequential(self.run.network.head, torch.nn.Tanh())


class StatefulCombination(nlbench.TrainingMethod):
    name = "stateful-combination"
    temperature = 1

    def start(self):
        self.temperature = 2

    def combine(self, logits):
        return logits[0] / self.temperature


class InvalidPreset(nlbench.TrainingMethod):
    name = "invalid-preset"
    presets = {"paper": {"recipe.milestones": [10, 20]}}


class InvalidRange(nlbench.TrainingMethod):
    name = "invalid-range"
    tunable = {"count": (1, "many")}
    count: int = 1


class FlawedAugmentation(nlbench.Augmentation):
    name = "flawed"
    flaw: str = ""

    def augment(self, inputs, generator):
        return {
            "keeps_shape_and_dtype": lambda: inputs / 255,
            "draws_only_from_its_generator": lambda: inputs[torch.randperm(len(inputs))],
            "makes_no_tensor_on_a_fixed_device": lambda: inputs * torch.ones(3, dtype=torch.uint8),
        }[self.flaw]()


FAILING_PLUGINS = {
    ("method", "optimises_every_parameter_with_a_gradient"): [LateHead()],
    ("method", "predicts_the_same_from_stored_weights"): [ReplacedHead(), StatefulCombination()],
    ("method", "presets_and_tunable_values_are_valid"): [InvalidPreset(), InvalidRange()],
    ("method", "makes_no_tensor_on_a_fixed_device"): [
        FixedDevice(placement=placement) for placement in ("default", "cpu", "cuda", "numpy")
    ],
    ("method", "resumes_to_the_same_result"): [GlobalState()],
    ("method", "leaves_inputs_and_backbones_unchanged"): [
        BaselineMutator(),
        Centroids(flaw="leaves_inputs_and_backbones_unchanged"),
    ],
    ("backbone", "output_is_finite_with_the_right_shape"): [MissingOutput()],
    ("backbone", "prediction_ignores_rest_of_batch"): [Unnormalised()],
    ("dataset", "loads_the_same_every_time"): [UnseededDataset()],
    ("evaluation", "scores_are_finite_and_repeatable"): [UnseededEvaluation()],
}


def build_failing_plugins(kind, name):
    if (kind, name) in FAILING_PLUGINS:
        return FAILING_PLUGINS[kind, name]
    if kind == "augmentation":
        return [FlawedAugmentation(flaw=name)]
    return [Centroids(flaw=name) if kind == "method" else FlawedNoise(rate=0.3, flaw=name)]


@pytest.mark.parametrize(
    "case",
    [
        runner.CheckCase(plugin, check, REGISTRY)
        for kind, checks in runner.CHECKS.items()
        for check in checks
        for plugin in build_failing_plugins(kind, check.__name__)
    ],
    ids=str,
)
def test_each_check_fails_on_a_plugin_that_breaks_it_and_says_how_to_fix_it(case):
    outcome = case.get_outcome()
    assert outcome.status == "failed"
    assert len(outcome.fix) > 20


def test_a_method_that_freezes_a_layer_resumes_with_it_frozen():
    class Freezer(nlbench.TrainingMethod):
        name = "freezer"

        def after_epoch(self):
            if self.run.epoch == 0:
                self.run.network.stages["second"].requires_grad_(False).eval()

    assert (
        runner.CheckCase(Freezer(), runner.method_checks.resumes_to_the_same_result, REGISTRY)
        .get_outcome()
        .status
        == "passed"
    )


def test_the_flawed_method_passes_without_its_flaws():
    assert {outcome.status for outcome in testing.check(Centroids)} == {"passed"}


def test_the_command_reports_and_sets_its_status(cli):
    assert cli("check", "uniform")[:2] == (0, cli("check", "uniform:0.3")[1])
    source = """
        import nlbench
        class Backwards(nlbench.TrainingMethod):
            name = "backwards"
            def loss(self, output, batch):
                return 0 * output.logits.sum()
    """
    status, out, _ = cli("check", "backwards", "--plugin", write("mine.py", source))
    assert status == 1
    assert "failed  learns_an_easy_problem" in out
    assert "To fix it: Check the loss's sign" in out
    assert cli("check", "gcee")[::2] == (2, "error: unknown plugin 'gcee'; did you mean 'gce'?\n")
