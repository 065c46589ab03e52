import numpy as np
import pytest
import torch
from scipy.special import log_softmax, softmax

import nlbench
from nlbench.testing.problems import MethodFitter, Problem
from nlbench_plugins.methods import promix
from nlbench_plugins.methods._class_floor import rank_within_class
from nlbench_plugins.methods._mixing import shuffle_selected
from nlbench_plugins.methods.promix import draw_fmix_mask
from tests.helpers import method, started

LABELS = np.array([0, 1, 2, 0, 1, 2])
PRIORS = np.array([[[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], [[0.2, 0.2, 0.6], [0.5, 0.4, 0.1]]])


def start_at_epoch(spec, epoch, sizes=(40, 40, 40)):
    plugin = started(spec, Problem(sizes, rate=0, epochs=600))
    plugin.run.epoch = epoch
    return plugin


class LinearNetwork(torch.nn.Module):
    """Its features are its flattened inputs."""

    def __init__(self):
        super().__init__()
        self.head, self.auxiliary_head = torch.nn.Linear(4, 3), torch.nn.Linear(4, 3)

    def forward(self, inputs):
        return nlbench.Output(self.head(inputs.flatten(1)), inputs.flatten(1))


def test_rank_within_class_restarts_for_each_label():
    losses, labels = torch.tensor([0.5, 0.1, 0.9, 0.3, 0.2, 0.3]), torch.tensor([3, 0, 0, 3, 1, 3])
    assert rank_within_class(losses, labels).tolist() == [2, 0, 1, 0, 0, 1]


def test_each_network_selects_its_own_smallest_losses_up_to_an_equal_quota():
    plugin = start_at_epoch("promix:rho=0.5:class_floor=false", 10, sizes=(20, 9, 2))
    plugin.before_epoch()
    labels = plugin.run.labels.numpy()
    for network, mask in zip(plugin.run.networks, plugin.has_small_loss.numpy(), strict=True):
        p_label = softmax(plugin.run.outputs(network).logits.numpy(), 1)[np.arange(31), labels]
        assert np.bincount(labels[mask]).tolist() == [6, 6, 2]  # ⌈0.5 · 31 / 3⌉ = 6
        for is_member in (labels == 0, labels == 1):
            assert p_label[is_member & mask].min() > p_label[is_member & ~mask].max()


@pytest.mark.parametrize(
    ("epoch", "small_loss_count", "expected_guesses"),
    [(349, 1, [[], []]), (350, 1, [[2, 3], [2, 3]]), (350, 7, [[3], [2, 3]]), (350, 8, [[], [3]])],
)
def test_confident_labels_are_kept_and_agreed_guesses_fill_nine_tenths_of_a_batch(
    epoch, small_loss_count, expected_guesses
):
    # Every label is 0. Sample 0: only the first network is confident of it. Sample 1: confident
    # disagreement. Samples 2 and 3: confident agreement on class 1. Sample 4: one is unsure.
    p_class_0 = torch.full((2, 11), 0.5)
    p_class_0[:, :5] = torch.tensor([[0.95, 0.05, 0.08, 0.02, 0.01], [0.85, 0.05, 0.06, 0.03, 0.2]])
    p = torch.stack([p_class_0, 1 - p_class_0, torch.zeros(2, 11)], 2)
    p[1, 1] = torch.tensor([0.01, 0.01, 0.98])
    small_losses = [10, 9, 8, 7, 6, 5, 4, 1][:small_loss_count]
    plugin = start_at_epoch("promix:tau=0.9", epoch)
    plugin.has_small_loss = torch.zeros(2, 11, dtype=torch.bool)
    plugin.has_small_loss[:, small_losses] = True
    batch = nlbench.Batch(torch.empty(0), torch.zeros(11, dtype=torch.long), torch.arange(11))
    keeps_label, is_selected = plugin.select_samples(p, batch)
    assert [set(np.flatnonzero(row)) for row in keeps_label] == [
        {0, *small_losses},
        {*small_losses},
    ]
    assert [np.flatnonzero(row).tolist() for row in is_selected & ~keeps_label] == expected_guesses


@pytest.mark.parametrize(
    ("epoch", "expected"), [(10, (0.2, 0.01)), (50, (1, 0.05)), (99, (1, 0.099)), (100, (1, 0))]
)
def test_loss_weights_follow_the_authors_schedule(epoch, expected):
    assert start_at_epoch("promix:preset=cifar10n", epoch).compute_loss_weights() == pytest.approx(
        expected
    )


def compute_expected_loss(network, weak, strong, selected, labels, priors, gamma, beta, mixes):
    """One network's loss in NumPy, on the selected and the other rows separately."""

    def compute_logits(head, inputs):
        return inputs @ head.weight.detach().numpy().T + head.bias.detach().numpy()

    def compute_loss(head, inputs, targets, prior):
        log_p = log_softmax(compute_logits(head, inputs) + 0.8 * np.log(prior), 1)
        return -(targets * log_p).sum(1).mean() if len(inputs) else 0

    views = [(1, weak)] if strong is None else [(1, weak), (gamma, strong)]
    x, y = weak[selected], np.eye(3)[labels[selected]]
    terms = [(weight, inputs[selected], y) for weight, inputs in views]
    terms += [(gamma, m * x + (1 - m) * x[::-1], c * y + (1 - c) * y[::-1]) for m, c in mixes]
    heads = network.head, network.auxiliary_head
    total = sum(w * compute_loss(h, x, y, priors[0]) for w, x, y in terms for h in heads)
    squared = softmax(compute_logits(network.head, weak) - 0.8 * np.log(priors[1]), 1) ** 2
    targets = (squared / squared.sum(1, keepdims=True))[~selected]
    for weight, inputs in views:
        total += beta * weight * compute_loss(heads[1], inputs[~selected], targets, priors[1])
    return total


@pytest.mark.parametrize("shape", [(1, 2, 2), (4,)], ids=["images", "vectors"])
@pytest.mark.parametrize(
    ("masks", "has_guesses"),
    [
        ([[1, 1, 0, 0, 1, 0], [0, 1, 1, 1, 0, 1]], False),
        ([[1, 1, 0, 0, 1, 0], [0, 1, 1, 1, 0, 1]], True),
        ([[1] * 6, [0] * 6], False),
    ],
    ids=["labels", "guesses", "empty groups"],
)
def test_step_matches_the_equations(shape, masks, has_guesses, monkeypatch):
    torch.manual_seed(0)
    weak, strong = torch.randn(2, 6, *shape)
    masks, is_image = np.array(masks, bool), len(shape) == 3
    plugin = start_at_epoch("promix:preset=cifar10n:unlabelled=2:memory=0.01", 20)
    run = plugin.run
    run.networks = [LinearNetwork(), LinearNetwork()]
    run.batch = lambda indices, view: nlbench.Batch({"strong": strong}[view], None, indices)
    plugin.priors = torch.tensor(PRIORS).float()
    plugin.select_samples = lambda *_: (
        torch.tensor(masks) & (not has_guesses),
        torch.tensor(masks),
    )

    # The partners are the selected samples in reverse, and the other draws are replayed.
    directions = iter([1, -1] * 4)

    def order_selected(is_selected):
        order = np.flatnonzero(is_selected)[:: next(directions)]
        return torch.tensor(np.resize(order, 6))

    fmix_mask = np.array([1, 0, 0, 1], np.float32)
    monkeypatch.setattr(promix, "shuffle_selected", order_selected)
    monkeypatch.setattr(promix, "draw_fmix_mask", lambda *_: torch.tensor(fmix_mask).view(2, 2))
    rng = np.random.default_rng()
    rng.bit_generator.state = run.data.rng.bit_generator.state

    loss = plugin.step(nlbench.Batch(weak, torch.tensor(LABELS), torch.arange(6)))

    expected_loss, expected_priors = 0, PRIORS.copy()
    views = weak.flatten(1).numpy(), strong.flatten(1).numpy() if is_image else None
    for k, network in enumerate(run.networks):
        coefficient = 0.5 + abs(rng.beta(4, 4) - 0.5)
        mixes = [(coefficient, coefficient), *([(fmix_mask, rng.random())] if is_image else [])]
        logits = network(weak).logits.detach().numpy()
        labels = (logits - 0.8 * np.log(PRIORS[k, 0])).argmax(1) if has_guesses else LABELS
        expected_loss += compute_expected_loss(
            network, *views, masks[k], labels, PRIORS[k], 20 / 50, 2 * 20 / 100, mixes
        )
        for prior, group in zip(expected_priors[k], (masks[k], ~masks[k]), strict=True):
            if group.any():
                prior += (softmax(logits[group], 1).mean(0) - prior) / (0.01 * 600 * 4)
    assert loss.item() == pytest.approx(expected_loss, rel=1e-5)
    np.testing.assert_allclose(plugin.priors, expected_priors, rtol=1e-5)


def test_unselected_samples_give_the_main_head_no_gradient():
    plugin = start_at_epoch("promix:tau=1", 20)
    plugin.has_small_loss = torch.zeros(2, 120, dtype=torch.bool)
    plugin.step(plugin.run.batch(torch.arange(8))).backward()
    for network in plugin.run.networks:
        assert not network.head.weight.grad.any()
        assert network.auxiliary_head.weight.grad.any()


def test_shuffle_repeats_a_permutation_of_the_selected_indices():
    torch.manual_seed(0)
    is_selected = torch.tensor([0, 1, 0, 1, 1, 0, 0], dtype=torch.bool)
    orders = {tuple(shuffle_selected(is_selected).tolist()) for _ in range(100)}
    assert len(orders) == 6
    assert all(sorted(order[:3]) == [1, 3, 4] and order[3:] == order[:4] for order in orders)


@pytest.mark.parametrize("fraction", [0, 0.25, 0.5, 1])
def test_fmix_mask_covers_its_fraction_in_large_regions(fraction):
    torch.manual_seed(0)
    mask = draw_fmix_mask(torch.empty(1, 3, 32, 25), fraction)
    assert (mask.shape, mask.count_nonzero(), mask.sum()) == ((32, 25), *[800 * fraction] * 2)
    # Independent pixels would differ from their neighbours up to half of the time.
    assert max(mask.diff(dim=dim).abs().mean() for dim in (0, 1)) < 0.15


def test_two_epochs_reach_the_selection_and_predict_with_the_mean_logits():
    attempt = MethodFitter(method("promix"), problem := Problem(epochs=2))
    actual = attempt.fit()(problem.test.inputs)
    assert attempt.method.has_small_loss.any()
    first, second = (
        nlbench.Model([network]).outputs(problem.test.inputs).logits.numpy()
        for network in attempt.model.networks
    )
    np.testing.assert_allclose(actual, softmax((first + second) / 2, 1), atol=1e-6)
