"""The conformance checks: `nlbench check`, and the same checks under pytest."""

from nlbench.testing.runner import Outcome, check, parametrize_with_checks

__all__ = ["Outcome", "check", "parametrize_with_checks"]
