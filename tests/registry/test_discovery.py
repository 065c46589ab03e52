import sys
from pathlib import Path

import pytest

import nlbench
from nlbench.registry.discovery import load_registry
from tests.helpers import quick, write

METHOD = "import nlbench\nclass Mine(nlbench.TrainingMethod):\n    name = {!r}\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a package, with its entry point, that this process finds installed."""
    site, names = tmp_path / "site", []

    def package(name, source):
        write(site / f"{name}.py", source)
        write(site / f"{name}-1.dist-info/METADATA", f"Name: {name}\nVersion: 1\n")
        write(site / f"{name}-1.dist-info/entry_points.txt", f"[nlbench]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(site)
        names.append(name)

    yield package
    for name in names:
        sys.modules.pop(name, None)


def test_an_installed_plugin_is_listed_with_its_package(install):
    install("theirs", METHOD.format("mine"))
    [entry] = [entry for entry in nlbench.plugins("methods") if entry["name"] == "mine"]
    assert (entry["package"], entry["family"]) == ("theirs", "training")


def test_a_module_may_choose_its_plugins_with_the_hook(install):
    hook = (
        "@nlbench.hookimpl\ndef nlbench_plugins():\n    return [type('B', (Mine,), {'name': 'b'})]"
    )
    install("theirs", METHOD.format("hidden") + hook)
    assert [
        found.plugin.name for found in load_registry().entries if found.package == "theirs"
    ] == ["b"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_library", "No module named 'no_such_library'"),
        ("raise SystemExit(3)", "SystemExit"),
        ("NLBENCH_API = 2\n" + METHOD.format("mine"), "targets plugin API 2, not 1"),
        (METHOD.format("mine").replace("Training", "PostHoc"), "must define fit and predict"),
        (METHOD.format("mine") + "    def los(self): ...", "defines los.*did you mean loss"),
        (METHOD.format("mine") + "    privileges = ('test-labels',)", "privileges must be"),
    ],
)
def test_a_broken_package_is_reported_and_the_rest_works(install, source, cause):
    install("broken", source)
    with pytest.warns(UserWarning, match=f"broken .*{cause}"):
        assert quick(methods="ce").table.status.tolist() == ["ok"]
    with pytest.raises(nlbench.UsageError, match=f"unknown method 'mine'.*{cause}"):
        quick(methods="mine")


def test_a_shared_name_is_an_error_only_when_used(install):
    install("rival", METHOD.format("DECODE"))
    assert load_registry().build_pipeline("rog").spec == "rog"
    with pytest.raises(nlbench.UsageError) as error:
        load_registry().build_pipeline("decode")
    assert "from rival" in str(error.value)
    assert "from nlbench" in str(error.value)


@pytest.mark.parametrize(
    ("source", "cause"),
    [(None, "no plugin file"), ("x = 1", "defines no plugin"), ("def (", "SyntaxError")],
)
def test_a_bad_plugin_file_is_a_usage_error(source, cause):
    if source:
        Path("mine.py").write_text(source)
    with pytest.raises(nlbench.UsageError, match=cause):
        load_registry(["mine.py"])
