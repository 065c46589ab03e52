"""The built-in plugins. They use only the public API, as third-party plugins do."""

DEFAULTS = frozendict(
    methods=("decode", "rog"),
    table_methods=("boosted-trees", "linear-probe"),
    dataset="digits",
    backbone="mlp",
    noise=("none", "uniform:0.4", "pair:0.4"),
    long_tailed={"test": {"rank": "balanced_accuracy"}},
)
"""What a run uses where neither the user nor the dataset chooses."""
