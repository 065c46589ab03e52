import math

import nlbench

MIN_STEPS = 500


class TrustedOnly(nlbench.TrainingMethod):
    """Cross-entropy on the trusted subset alone: the baseline for methods that use it."""

    name, version = "trusted-only", 1
    aliases = ("clean-only",)
    privileges = ("trusted-subset",)

    def fit(self, trainer: nlbench.Trainer) -> nlbench.Trained:
        train, (trusted_indices, trusted_labels) = trainer.data.train, trainer.data.trusted
        if len(trusted_indices) < 2:
            raise nlbench.Unsupported(
                f"trusted-only needs at least 2 trusted samples, not {len(trusted_indices)}"
            )
        # On a small subset the recipe's epochs give too few steps to converge.
        recipe = trainer.recipe
        steps = min(MIN_STEPS, recipe.epochs * math.ceil(len(train) / recipe.batch))
        epochs = max(recipe.epochs, steps // math.ceil(len(trusted_indices) / recipe.batch))
        return trainer.train(
            self, nlbench.Samples(train.take(trusted_indices).inputs, trusted_labels), epochs=epochs
        )
