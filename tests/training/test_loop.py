from dataclasses import replace

import numpy as np
import pytest
import torch

import nlbench
from nlbench.testing.problems import MethodFitter, Problem
from nlbench.testing.simulated_device import DEVICE, SimulatedDevice
from nlbench.training import loop
from tests.helpers import REGISTRY, method

TRAINING = [
    found.plugin.name
    for found in REGISTRY.list_entries("method")
    if issubclass(found.plugin, nlbench.TrainingMethod)
]


class Spy(nlbench.TrainingMethod):
    def start(self):
        self.batches, self.inputs = [], []
        self.initial = self.run.network.head.weight.detach().clone()

    def loss(self, output, batch):
        self.batches.append(batch.indices.tolist())
        self.inputs.append(batch.inputs)
        return super().loss(output, batch)


class Gambler(Spy):
    networks = 2

    def after_step(self):
        torch.rand(7), self.run.data.rng.random(3)


def trained(plugin, problem, seed=0, **recipe):
    trainer = replace(problem.create_trainer(problem.create_noisy_data(plugin)), seed=seed)
    return trainer.train(plugin, **recipe)


def test_a_seed_fixes_weights_order_and_augmentation_for_every_method():
    plain, gambler, other_seed = Spy(), Gambler(), Spy()
    for plugin, seed in ((plain, 0), (gambler, 0), (other_seed, 1)):
        trained(plugin, Problem(), seed, augment="crop-flip")
    assert plain.batches == gambler.batches != other_seed.batches
    assert torch.equal(torch.cat(plain.inputs), torch.cat(gambler.inputs))
    assert torch.equal(plain.initial, gambler.initial)
    assert not torch.equal(plain.initial, other_seed.initial)


@pytest.mark.parametrize(("samples", "sizes"), [(64, [32, 32]), (65, [32, 33]), (66, [32, 32, 2])])
def test_an_epoch_sees_each_sample_once_and_no_batch_of_one(samples, sizes):
    trained(spy := Spy(), Problem((30, samples - 30), epochs=1))
    assert [len(batch) for batch in spy.batches] == sizes
    assert sorted(index for batch in spy.batches for index in batch) == list(range(samples))


def test_early_stopping_takes_the_earliest_best_epoch():
    problem = Problem(rate=0, epochs=8)
    result = trained(method("ce"), problem)
    accuracies = [point["validation_accuracy"] for point in result.curve]
    assert accuracies.count(max(accuracies)) > 1
    assert result.best_epoch == accuracies.index(max(accuracies)) + 1
    assert not torch.equal(
        result.early_stopped.network.head.weight, result.last.network.head.weight
    )


def test_the_loop_matches_plain_pytorch():
    problem = Problem(epochs=3)
    result = trained(spy := Spy(), problem, weight_decay=0.01)
    network = problem.create_trainer(problem.create_noisy_data(spy)).create_network(spy, 0)
    optimiser = torch.optim.SGD(network.parameters(), 0.05, momentum=0.9, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, len(spy.batches))
    images = torch.tensor(problem.train.inputs).permute(0, 3, 1, 2) / 255
    for rows in spy.batches:
        optimiser.zero_grad()
        labels = torch.tensor(problem.train.labels[rows])
        torch.nn.functional.cross_entropy(network(images[rows]).logits, labels).backward()
        optimiser.step()
        schedule.step()
    torch.testing.assert_close(result.last.network.state_dict(), network.state_dict())


def test_mixed_precision_reaches_only_the_stages_and_no_prediction():
    class Watcher(nlbench.TrainingMethod):
        def start(self):
            stage = self.run.network.stages["first"]
            stage.register_forward_hook(lambda m, _, out: seen.add((m.training, out.dtype)))

        def loss(self, output, batch):
            assert output.logits.dtype == output.features.dtype == torch.float32
            return super().loss(output, batch)

    seen = set()
    problem, watcher = Problem(epochs=1), Watcher()
    trainer = replace(problem.create_trainer(problem.create_noisy_data(watcher)), bfloat16=True)
    result = trainer.train(watcher)
    assert seen == {(True, torch.bfloat16), (False, torch.bfloat16)}
    for model in (result.last, result.early_stopped):
        seen.clear()
        model.probabilities(problem.train.inputs)
        assert seen == {(False, torch.float32)}


@pytest.mark.parametrize("name", TRAINING)
def test_a_step_never_waits_for_the_device(name, monkeypatch):
    waits, step = [], loop.train_step

    def counted(*arguments):
        before = device.host_read_count
        step(*arguments)
        waits.append(device.host_read_count > before)

    monkeypatch.setattr(loop, "train_step", counted)
    with SimulatedDevice() as device:
        MethodFitter(method(name), Problem((20, 20, 20), epochs=3, device=DEVICE)).fit()
    assert sum(waits) == (name == "decode")  # It clusters once, when its warm-up ends.


def test_augmentation_is_a_shift_and_a_mirror():
    image = np.arange(1, 129, dtype=np.uint8).reshape(8, 8, 2)
    padded = np.pad(image, ((1, 1), (1, 1), (0, 0)))
    shifts = [padded[top : top + 8, left : left + 8] for top in range(3) for left in range(3)]
    expected = {each.tobytes() for shift in shifts for each in (shift, shift[:, ::-1])}
    images, generator = (
        torch.tensor(image).expand(400, -1, -1, -1),
        torch.Generator().manual_seed(0),
    )
    batch = REGISTRY.build_plugin("augmentation", "crop-flip").augment(images, generator)
    assert {each.numpy().tobytes() for each in batch} == expected


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [("cosine", [1, 0.5, 0.0955]), ("step", [1, 0.1, 0.01]), ("linear", [1, 0.8333, 0.3333])],
)
def test_schedules(schedule, rates):
    recipe = nlbench.Recipe(lr=1, schedule=schedule)
    assert [recipe.compute_learning_rate(done) for done in (0, 0.5, 0.8)] == pytest.approx(
        rates, abs=1e-4
    )


def test_another_optimiser_does_not_inherit_the_rate():
    assert nlbench.Recipe(lr=0.1).override({"optimiser": "ADAM"}).lr == 1e-3


def test_a_parameter_group_keeps_its_learning_rate_relative_to_the_schedule():
    class Grouped(nlbench.TrainingMethod):
        def start(self):
            self.run.optimisers[0].add_param_group({"params": [torch.zeros(1)], "lr": 0.5})

        def after_step(self):
            learning_rates.append([group["lr"] for group in self.run.optimisers[0].param_groups])

    learning_rates = []
    trained(Grouped(), Problem(epochs=4), lr=0.1, schedule="step")
    assert learning_rates[0] == pytest.approx([0.1, 0.5])
    assert learning_rates[-1] == pytest.approx([0.001, 0.005])
