"""The validation suite, on which the methods' defaults are chosen: `make defaults ARGS=...`.

`ARGS="gce gce:q=0.5"` compares candidates on noisy validation labels, and marks each cell in which
one misses its goal. `ARGS="--test all"` reports test scores on another seed; choose nothing by it.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import nlbench

VALIDATION_SEED, TEST_SEED = 100, 0
MAX_CLEAN_DEFICIT, MAX_RARE_DEFICIT = 4, 10


class Problem(NamedTuple):
    dataset: str
    noise: tuple[str, ...]
    settings: dict = frozendict()
    metric: str = "accuracy"


PROBLEMS = {
    "digits": Problem("digits", ("none", "uniform:0.4", "pair:0.4")),
    "fashion": Problem(
        "fashion-mnist:train=10000", ("none", "uniform:0.4"), {"backbone": "mlp", "epochs": 10}
    ),
    "reuters": Problem("reuters", ("none", "uniform:0.6")),
    "binary": Problem("gaussians", ("uniform:0.3",)),
    "rare": Problem(
        "gaussians:count=5000:distance=1.8:rarity=0.111",
        ("none", "uniform:0.15"),
        {"epochs": 15},
        "balanced_accuracy",
    ),
    "hundred": Problem(
        "gaussians:classes=100:count=10000:width=64:distance=6",
        ("none", "uniform:0.4"),
        {"epochs": 20},
    ),
}


def measure_problem(problem, methods, is_test, seeds, jobs):
    """The mean score (%) of each method under each noise."""
    with tempfile.TemporaryDirectory() as directory:
        table = nlbench.run(
            methods=methods,
            dataset=problem.dataset,
            noise=problem.noise,
            evaluations="test" if is_test else "noisy-validation",
            # A larger split halves the variance of the scores that choose.
            recipe=None if is_test else "validation=0.2",
            seeds=seeds,
            plugin=Path(__file__).with_name("plugins.py"),
            out=directory,
            jobs=jobs,
            debug=jobs == 1,
            **problem.settings,
        ).table
    return 100 * table.groupby(["method", "noise"], sort=False)[problem.metric].mean().unstack()


def format_scores(scores, name, noise):
    """A `!` marks a score that is further below that of `ce` than the goal allows."""
    max_deficit = (
        MAX_RARE_DEFICIT if name == "rare" else MAX_CLEAN_DEFICIT if noise == "none" else 100
    )
    return scores.map(lambda score: f"{score:.1f}" + "!" * bool(score < scores["ce"] - max_deficit))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+")
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    first_seed = TEST_SEED if arguments.test else VALIDATION_SEED
    seeds, columns = f"{first_seed}-{first_seed + arguments.seeds - 1}", {}
    for name in arguments.problems:
        problem = PROBLEMS[name]
        scores = measure_problem(problem, arguments.methods, arguments.test, seeds, arguments.jobs)
        columns |= {(name, n): format_scores(scores[n], name, n) for n in problem.noise}
    print(pd.DataFrame(columns).to_string())


if __name__ == "__main__":
    main()
