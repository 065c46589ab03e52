from pydantic import Field

import nlbench


class WeakLabeller(nlbench.Noise):
    """The backbone learns from a small clean subset and labels the rest (Lee et al., 2019)."""

    name, version = "weak-labeller", 1
    aliases = ("weak-labeler", "machine")
    trains = True
    share: float = Field(
        0.05, gt=0, lt=1, description="fraction of the samples that keep their labels"
    )

    def corrupt(self, data: nlbench.CleanData, context: nlbench.Context) -> nlbench.Corruption:
        train, class_count = data.train, len(data.classes)
        count = max(round(self.share * len(train)), class_count)
        clean_indices = nlbench.stratified(train.labels, count, context.rng)
        labels = (
            context.train(train.take(clean_indices), class_count)
            .probabilities(train.inputs)
            .argmax(1)
        )
        labels[clean_indices] = train.labels[clean_indices]
        return nlbench.Corruption(labels)
