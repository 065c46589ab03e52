"""Checks, inside a worker, that it would compute what a task's key describes."""

from functools import cache

from nlbench.errors import UsageError
from nlbench.execution.job import Job
from nlbench.store.environment import get_library_versions
from nlbench.store.sources import (
    Sources,
    UntraceableError,
    find_source_file,
    hash_release,
    hash_source_file,
)
from nlbench.training.devices import find_usable_devices

get_versions = cache(get_library_versions)


def find_mismatch(job: Job) -> str | None:
    """Describe the first difference between this process and the plan, if there is one."""
    for library, expected in job.environment.versions.items():
        if (actual := get_versions()[library]) != expected:
            return f"the worker has {library} {actual}, and the run was planned with {expected}"
    try:
        find_usable_devices(str(job.context.device))
    except UsageError as error:
        return str(error)
    plugin_sources = (plugin.sources for plugin in job.task.plugins)
    all_sources = [job.environment.sources, *filter(None, plugin_sources)]
    return next(filter(None, map(find_source_mismatch, all_sources)), None)


def find_source_mismatch(sources: Sources) -> str | None:
    """Modules are located by name, since a worker may have them installed at another path."""
    for module, path in sources.modules.items():
        if get_module_digest(module) != sources.files[path]:
            return (
                f"{path.name} differs between the worker and the plan: it was edited during the "
                "run, or the worker has another version"
            )
    for package, expected in sources.libraries.items():
        if get_release_digest(package) != expected:
            return f"the worker has another version of {package} than the run was planned with"
    return None


@cache
def get_module_digest(module: str) -> str | None:
    """Cached, because this process keeps running the code that it first imported."""
    try:
        return hash_source_file(path) if (path := find_source_file(module)) else None
    except UntraceableError, SyntaxError:
        return None


@cache
def get_release_digest(package: str) -> str | None:
    try:
        return hash_release(package)
    except UntraceableError:
        return None
