"""What every table of one leaderboard is ranked with."""

from collections.abc import Mapping
from dataclasses import dataclass

from nlbench.ranking.leaderboard import Metric
from nlbench.ranking.outcomes import Outcomes


@dataclass(frozen=True)
class Options:
    baseline: str
    focus: str | None
    names: Mapping[str, str]
    metrics: dict[str, Metric]
    """The declarations of the evaluation that is being ranked."""
    outcomes: Outcomes

    def get_display_name(self, spec: str) -> str:
        return self.names.get(spec, spec)
