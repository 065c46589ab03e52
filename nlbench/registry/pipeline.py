"""A leaderboard's entry: one method, or a classifier on a training method's network."""

from dataclasses import dataclass

from nlbench.api import Classifier, Encoder, Method, PostHocMethod, StandaloneMethod, TrainingMethod
from nlbench.specs import BASELINE


@dataclass(frozen=True)
class Pipeline:
    training: TrainingMethod | None
    classifier: Classifier | None
    is_tuned: bool = False

    @property
    def parts(self) -> list[Method]:
        return [part for part in (self.training, self.classifier) if part is not None]

    @property
    def encoder(self) -> Encoder | None:
        """The classifier's own pretrained extractor, if it has one."""
        return self.classifier.encoder() if isinstance(self.classifier, StandaloneMethod) else None

    @property
    def spec(self) -> str:
        """Under `--tune`, `gce:q=0.7` fixes q and `gce` does not, so their specs differ."""
        specs = [
            part.format_spec(
                part.parameters.explicit_names & part.tunable.keys() if self.is_tuned else ()
            )
            for part in self.parts
        ]
        is_implied = isinstance(self.classifier, PostHocMethod) and specs[0] == BASELINE
        return "+".join(specs[is_implied:])
