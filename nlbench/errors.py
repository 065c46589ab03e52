"""The errors that a user or a plugin author is meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(ValueError):
    """Bad usage or input. The command line prints the message and exits with status 2."""


class MissingData(UsageError):
    """A dataset's files are absent. The message says which files to put where."""


class WriteError(UsageError):
    """A file could not be written, most often because the disk is full. Nothing was damaged."""


class ClusterError(UsageError):
    """The Dask cluster is unreachable, or one of its workers cannot compute the planned tasks."""


class Unsupported(UsageError):
    """A plugin cannot work in this part of the grid, which is skipped with the message."""


def make_unknown_name_error(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """An error for a name that does not exist, with the nearest one that does."""
    names = sorted(set(known))
    if nearest := get_close_matches(name.lower(), names, n=1):
        return UsageError(f"unknown {kind} '{name}'; did you mean '{nearest[0]}'?")
    return UsageError(f"unknown {kind} '{name}'; choose from: {', '.join(names) or 'none'}")


def format_error(error: BaseException) -> str:
    """An exception's type and message, on one line."""
    message = " ".join(str(error).split())
    return message if isinstance(error, UsageError) else f"{type(error).__name__}: {message}"
