"""The high-order consensus (HOC) estimate of a transition matrix (Zhu, Song and Liu, 2021).

If a sample and its two nearest neighbours have one true class, the frequency of their first m
labels (a, b, …) is cᵐ = Σᵢ πᵢ·Tᵢₐ·Tᵢᵦ⋯. HOC fits T and π to the observed frequencies ĉ¹, ĉ² and ĉ³.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

STEP_COUNT, LEARNING_RATE = 400, 0.1


def create_consensus_loss(triples: np.ndarray, classes: int) -> Callable[[Tensor, Tensor], Tensor]:
    """Return the function Σₘ ‖ĉᵐ − cᵐ‖ of T and π, for these label `triples` (N, 3).

    It expands each norm as ‖ĉ‖² − 2⟨ĉ, c⟩ + ‖c‖², and so never builds the C³ entries of c³.
    """
    counts = (np.unique(triples[:, :m], axis=0, return_counts=True)[1] for m in (1, 2, 3))
    observed_norms = torch.tensor([np.square(each / len(triples)).sum() for each in counts])
    pairs, pair_indices = np.unique(triples[:, :2], axis=0, return_inverse=True)
    frequencies = torch.sparse_coo_tensor(
        torch.from_numpy(np.stack([pair_indices, triples[:, 2]])),
        torch.full((len(triples),), 1 / len(triples), dtype=torch.float64),
        (len(pairs), classes),
        check_invariants=True,
    ).coalesce()
    pair_frequencies = torch.from_numpy(np.bincount(pair_indices) / len(triples))
    label_frequencies = torch.from_numpy(
        np.bincount(triples[:, 0], minlength=classes) / len(triples)
    )
    first, second = torch.from_numpy(pairs.T.copy())

    def compute_loss(transition: Tensor, priors: Tensor) -> Tensor:
        columns, gram = transition.T.contiguous(), transition @ transition.T
        products = columns.index_select(0, first) * columns.index_select(0, second)
        by_class = [
            label_frequencies @ columns,
            pair_frequencies @ products,
            (products * torch.sparse.mm(frequencies, columns)).sum(0),
        ]
        norms = torch.stack([priors @ gram**m @ priors for m in (1, 2, 3)])
        squared_errors = observed_norms - 2 * torch.stack(by_class) @ priors + norms
        return squared_errors.clamp_min(1e-14).sqrt().sum()

    return compute_loss


def estimate_transition_and_priors(
    triples: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    compute_loss = create_consensus_loss(triples, classes)
    transition_logits = (5 * torch.eye(classes, dtype=torch.float64) - 1).requires_grad_()
    prior_logits = torch.zeros(classes, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.Adam([transition_logits, prior_logits])
    for step in range(STEP_COUNT):
        # The gradient of a norm does not vanish at its minimum, so a constant rate oscillates.
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEP_COUNT)
        optimiser.zero_grad()
        compute_loss(transition_logits.softmax(1), prior_logits.softmax(0)).backward()
        optimiser.step()
    return transition_logits.detach().softmax(1).numpy(), prior_logits.detach().softmax(0).numpy()
