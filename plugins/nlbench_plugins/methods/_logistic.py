"""Many binary logistic regressions on the same inputs, solved together in matrix products."""

import numpy as np
import torch
from scipy.optimize import minimize
from torch.nn.functional import binary_cross_entropy_with_logits

MAX_ITERATIONS = 200


def fit_logistic(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, c: float
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise Σ weight·loss + ‖w‖²/2c for each column of `targets`; return w and the biases."""
    x, t, w = (torch.as_tensor(each, dtype=torch.float32) for each in (inputs, targets, weights))
    shape = (x.shape[1] + 1, t.shape[1])

    def compute_objective(flat_solution: np.ndarray) -> tuple[float, np.ndarray]:
        solution = torch.from_numpy(flat_solution).view(shape).float()
        slopes, biases = solution[:-1], solution[-1]
        logits = torch.addmm(biases, x, slopes)
        losses = binary_cross_entropy_with_logits(logits, t, w, reduction="none")
        errors = logits.sigmoid_().sub_(t).mul_(w)
        value = losses.sum(dtype=torch.float64) + slopes.square().sum() / (2 * c)
        gradient = torch.cat([x.T @ errors + slopes / c, errors.sum(0, keepdim=True)])
        return value.item() / len(x), gradient.double().numpy().ravel() / len(x)

    options = {"maxiter": MAX_ITERATIONS, "gtol": 1e-4}
    initial = np.zeros(shape).ravel()
    result = minimize(compute_objective, initial, jac=True, method="L-BFGS-B", options=options)
    solution = result.x.reshape(shape).astype(np.float32)
    return solution[:-1], solution[-1]
