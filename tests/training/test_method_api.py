"""What a training method can do besides changing the loss."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import cross_entropy

import nlbench
import nlbench.testing
from nlbench.testing.problems import MethodFitter, Problem
from nlbench.training.checkpoints import CheckpointSeries
from tests.helpers import quick, read_curves
from tests.training.head_plugins import ProbeHead


def train(method, problem=None, samples=None, **recipe):
    problem = problem or Problem(epochs=2)
    return problem.create_trainer(problem.create_noisy_data(method)).train(
        method, samples, **recipe
    )


class ExtraViews(nlbench.TrainingMethod):
    name, version = "extra-views", 1
    privileges = ("trusted-subset",)
    mirrored: nlbench.AugmentationSpec = "flip"

    def step(self, batch):
        for view in ("weak", "strong", "plain", "mirrored"):
            self.run.batch(batch.indices, view=view)
        self.run.draw_trusted_batch()
        return super().step(batch)


def test_a_method_that_ignores_extra_views_equals_the_baseline():
    table = quick(methods=ExtraViews, recipe="augment=crop-flip").table.set_index("method")
    columns = ["accuracy", "map", "map_early_stopped", "validation_accuracy", "outcomes_hash"]
    assert table.loc["extra-views", columns].tolist() == table.loc["ce", columns].tolist()


def test_each_view_has_its_own_stream():
    class Recorder(ExtraViews):
        views: tuple = ()

        def step(self, batch):
            self.seen = {view: self.run.batch(batch.indices, view).inputs for view in self.views}
            self.seen["first"], self.indices = batch.inputs, batch.indices
            return self.loss(self.run.network(batch.inputs), batch)

    problem = Problem(epochs=1, augment="crop")
    train(alone := Recorder(views=("strong",)), problem)
    train(together := Recorder(views=("weak", "mirrored", "plain", "strong")), problem)
    assert torch.equal(alone.seen["strong"], together.seen["strong"])
    assert len({each.numpy().tobytes() for each in together.seen.values()}) == 5
    expected = torch.tensor(problem.train.inputs[together.indices]).permute(0, 3, 1, 2) / 255
    assert torch.equal(together.seen["plain"], expected)
    with pytest.raises(LookupError, match="unknown view 'stronk'; did you mean 'strong'"):
        train(Recorder(views=("stronk",)))


@pytest.mark.parametrize("is_attached", [False, True])
def test_a_head_made_in_start_is_trained(is_attached):
    curve = train(ProbeHead(is_attached=is_attached), Problem(rate=0)).curve
    assert curve[0]["probe_loss"] > 0.5 > 0.1 > curve[-1]["probe_loss"]


PLUGIN_FILE = Path(__file__).with_name("head_plugins.py")


@pytest.mark.parametrize("spec", ["probe-head", "probe-head:is_attached=true", "cosine-head"])
def test_heads_survive_the_store_and_export(spec):
    table = quick(
        methods=[spec, f"{spec}+rog"], plugin=PLUGIN_FILE, evaluations="test,detection"
    ).table
    assert set(table.status) == {"ok"}
    model = nlbench.export("results", spec, "model", plugin=[PLUGIN_FILE])
    with safe_open("model", "numpy") as file:
        assert any("extra" in name for name in file.keys())  # noqa: SIM118
    digits = load_digits()
    predicted = model.predict(digits.images / 16).label.astype(int)
    assert (predicted == digits.target).mean() == pytest.approx(model.info["accuracy"], abs=0.05)


def test_a_network_that_start_changed_is_scored_but_never_rebuilt_wrongly():
    class Replaced(nlbench.TrainingMethod):
        name = "replaced"

        def start(self):
            self.run.network.head.register_forward_hook(lambda layer, inputs, logits: -logits)

    results = nlbench.run(
        methods=[Replaced, (Replaced, "rog")], seeds=1, epochs=1, noise="none", debug=False, jobs=1
    )
    assert results.table.status.tolist() == ["ok", "ok", "failed"]
    assert "change a network's layers in extend_network()" in results.table.reason[2]


def test_a_teacher_and_a_head_with_its_own_optimiser_are_left_alone():
    class Teacher(nlbench.TrainingMethod):
        def start(self):
            self.teacher, self.head = copy.deepcopy(self.run.network), nn.Linear(3, 3)
            self.own_optimiser = torch.optim.SGD(self.head.parameters(), lr=0)
            self.before = copy.deepcopy([self.teacher.head.weight, self.head.weight])

        def loss(self, output, batch):
            logits = self.head(output.logits) + self.teacher(batch.inputs).logits
            return cross_entropy(logits, batch.labels)

    train(method := Teacher())
    after = [method.teacher.head.weight, method.head.weight]
    torch.testing.assert_close(after, method.before, rtol=0, atol=0)


def test_an_ema_model_follows_the_weights_and_can_be_the_one_scored():
    class Averaged(nlbench.TrainingMethod):
        def start(self):
            self.ema = nlbench.ExponentialMovingAverage(self.run.network)
            self.expected = self.run.network.head.weight.detach().double()

        def get_scored_networks(self):
            return [self.ema.network]

        def after_step(self):
            self.ema.update(0.9)
            self.expected = 0.9 * self.expected + 0.1 * self.run.network.head.weight.detach()

    scored = train(method := Averaged()).last.network
    torch.testing.assert_close(scored.head.weight, method.expected.float())
    assert not torch.allclose(scored.head.weight, method.run.network.head.weight)
    torch.testing.assert_close(
        dict(scored.named_buffers()), dict(method.run.network.named_buffers())
    )
    assert {
        outcome.status
        for outcome in nlbench.testing.check(type("Named", (Averaged,), {"name": "a"}))
    } == {"passed"}


def test_a_method_chooses_each_epochs_samples_and_the_schedule_still_spans_the_run():
    class Selective(nlbench.TrainingMethod):
        def get_epoch_batches(self):
            return self.run.create_batches(torch.arange(120) < [120, 0, 40, 40][self.run.epoch])

        def loss(self, output, batch):
            steps.append((self.run.progress, batch.indices.tolist()))
            return super().loss(output, batch)

    steps = []
    assert len(train(Selective(), Problem(epochs=4)).curve) == 4
    assert [progress for progress, _ in steps] == [
        0,
        1 / 16,
        2 / 16,
        3 / 16,
        4 / 8,
        5 / 8,
        6 / 8,
        7 / 8,
    ]
    assert sorted(steps[-2][1] + steps[-1][1]) == list(range(40)) != steps[-2][1] + steps[-1][1]


def test_a_method_replaces_the_update():
    class Ascending(nlbench.TrainingMethod):
        def train_on_batch(self, batch):
            loss = self.step(batch)
            (-loss).backward()
            self.run.step_optimisers()
            return loss

    first, last = train(Ascending(), lr=0.01).curve
    assert last["loss"] > first["loss"] > np.log(3)


def test_parameter_groups_keep_their_own_learning_rate_and_decay():
    class Grouped(nlbench.TrainingMethod):
        def start(self):
            self.run.add_parameter_group(self.run.network.head.parameters(), lr=1, weight_decay=0)

        def before_epoch(self):
            if self.run.epoch == 1:
                self.run.optimisers[0].param_groups[0]["lr_scale"] = 0.2

        def after_epoch(self):
            groups = self.run.optimisers[0].param_groups
            history.append([group["lr"] for group in groups])
            assert [(len(g["params"]), g["weight_decay"]) for g in groups] == [(6, 0.01), (2, 0)]

    history = []
    train(Grouped(), Problem(epochs=3), lr=0.1, weight_decay=0.01, schedule="step", milestones=2)
    assert np.allclose(history, [[0.1, 1], [0.02, 1], [0.002, 0.1]])


SELECTIONS = {
    "a mask": np.arange(120) % 3 > 0,
    "a permutation": np.arange(120)[::-1],
    "oversampling": np.arange(200) % 50,
}


@pytest.mark.parametrize("selection", SELECTIONS.values(), ids=SELECTIONS)
def test_trusted_rows_index_the_samples_that_are_trained_on(selection):
    class Gold(nlbench.TrainingMethod):
        privileges = ("trusted-subset",)

    problem = Problem(epochs=1, rate=0.9)
    samples = nlbench.Samples(problem.train.inputs[selection], problem.train.labels[selection])
    train(method := Gold(), problem, samples)
    source_indices, trusted = np.arange(120)[selection], method.run.data.trusted
    is_trusted = np.isin(source_indices, problem.create_noisy_data(method).trusted.rows)
    assert trusted.rows.tolist() == np.flatnonzero(is_trusted).tolist()
    assert trusted.labels.tolist() == problem.clean.labels[source_indices[is_trusted]].tolist()
    batch = method.run.draw_trusted_batch()
    assert batch.labels.tolist() == problem.clean.labels[source_indices[batch.indices]].tolist()


def test_trusted_rows_stay_when_the_inputs_are_transformed_in_place():
    class Gold(nlbench.TrainingMethod):
        privileges = ("trusted-subset",)

    problem = Problem(epochs=1)
    train(
        method := Gold(), problem, nlbench.Samples(255 - problem.train.inputs, problem.train.labels)
    )
    assert (
        method.run.data.trusted.rows.tolist()
        == problem.create_noisy_data(method).trusted.rows.tolist()
    )


def test_an_edit_to_a_learning_rate_lasts_for_one_step():
    class Halving(nlbench.TrainingMethod):
        def after_backward(self):
            self.run.optimisers[0].param_groups[0]["lr"] /= 2

    halved, expected = train(Halving(), lr=0.1), train(nlbench.TrainingMethod(), lr=0.05)
    assert halved.curve == expected.curve


def test_trusted_rows_among_duplicate_inputs_are_exact_or_refused():
    class Gold(nlbench.TrainingMethod):
        privileges = ("trusted-subset",)

    problem, method = Problem(epochs=1, has_constant_inputs=True), Gold()
    trainer = problem.create_trainer(data := problem.create_noisy_data(method))
    trainer.train(method, data.train.take(np.arange(1, 120, 2)))
    expected = [row // 2 for row in data.trusted.rows if row % 2]
    assert method.run.data.trusted.rows.tolist() == expected
    trainer.train(method, nlbench.Samples(data.train.inputs, data.train.labels[::-1].copy()))
    assert method.run.data.trusted.rows.tolist() == data.trusted.rows.tolist()
    trainer.train(method, nlbench.Samples(data.train.inputs[1::2], data.train.labels[1::2]))
    with pytest.raises(LookupError, match=r"select them with data\.train\.take"):
        method.run.draw_trusted_batch()


class LateChanges(nlbench.TrainingMethod):
    """Changes which parameters learn, and how, after the first epoch."""

    name = "late-changes"
    change: str = ""

    def extend_network(self, network):
        network.unused_at_first = nn.Linear(3, 3)

    def start(self):
        self.head = nn.Linear(3, 3)

    def before_epoch(self):
        if self.run.epoch == 1 and self.change == "freeze":
            self.head.requires_grad_(False)
        if self.run.epoch == 1 and self.change == "group":
            self.run.add_parameter_group(self.run.network.head.parameters(), lr=0.01)

    def loss(self, output, batch):
        layers = [self.head, self.run.network.unused_at_first][: self.run.epoch + 1]
        return sum(cross_entropy(layer(output.logits), batch.labels) for layer in layers)


@pytest.mark.parametrize("change", ["freeze", "group"])
def test_late_changes_to_the_trained_parameters_resume_exactly(change):
    def fit(**settings):
        return MethodFitter(LateChanges(change=change), problem).fit(**settings)(problem.test.inputs)

    def interrupt(progress):
        if progress > 0.6:
            raise InterruptedError

    problem = Problem()
    with pytest.raises(InterruptedError):
        fit(checkpoints=CheckpointSeries(Path("stem"), interval_seconds=0), on_progress=interrupt)
    assert np.array_equal(fit(checkpoints=CheckpointSeries(Path("stem"))), fit())


def test_a_head_may_have_a_growing_buffer_or_bfloat16_weights():
    class Queued(nlbench.TrainingMethod):
        name = "queued"

        def start(self):
            self.memory = nn.Linear(1, 1).bfloat16().requires_grad_(False)
            self.memory.register_buffer("queue", torch.zeros(0))

        def after_step(self):
            self.memory.queue = torch.zeros(self.run.step)

    assert quick(methods=Queued).table.accuracy.nunique() == 1


def test_logged_values_never_replace_the_curves_own_columns():
    class Logging(nlbench.TrainingMethod):
        name = "logging"

        def after_step(self):
            self.run.log(loss=123, epoch=50, seed=9)

    quick(methods=Logging)
    baseline, logged = (rows for _, rows in read_curves("results").groupby("method"))
    columns = ["seed", "epoch", "loss"]
    assert logged[columns].to_numpy().tolist() == baseline[columns].to_numpy().tolist()
    assert logged[[f"method_{name}" for name in columns]].iloc[0].tolist() == [9, 50, 123]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"get_epoch_batches": lambda self: []}, "no batch in any epoch"),
        ({"get_epoch_batches": lambda self: torch.arange(9)}, "a tensor of indices for each batch"),
        ({"get_scored_networks": lambda self: self.run.network}, "must return a list of networks"),
        ({"train_on_batch": lambda self, batch: None}, "must return the loss"),
        ({"__init__": lambda self: None}, "must not define __init__"),
        ({"recipe": {"lr": 0.5}}, "sets `recipe`, which nothing reads"),
        (
            {
                "__annotations__": {"strong": str},
                "strong": "flip",
                "step": lambda self, batch: self.run.batch(batch.indices, "strong"),
            },
            "a parameter of type AugmentationSpec defines a view",
        ),
        (
            {"__annotations__": {"scale": float}, "scale": nlbench.OmittedAt(1)},
            r"write `scale: Annotated\[TYPE",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_in_a_method_is_named(attributes, message):
    with pytest.raises((ValueError, TypeError, LookupError), match=message):
        quick(methods=type("Mistaken", (nlbench.TrainingMethod,), {"name": "mistaken"} | attributes))
