import tomllib
from pathlib import Path

import pytest

from nlbench import testing


@pytest.mark.parametrize(
    "arguments", ["method", "method --post-hoc", "method --standalone", "noise"]
)
def test_a_new_plugin_passes_every_check(cli, arguments):
    kind, *flags = arguments.split()
    status, out, _ = cli("new", kind, "my-idea", *flags)
    file = Path(out.split()[1].rstrip("."))
    assert status == 0
    assert {outcome.status for outcome in testing.check("my-idea", plugin=[file])} == {"passed"}
    project = tomllib.loads(Path("my-idea/pyproject.toml").read_text())["project"]
    assert project["entry-points"] == {"nlbench": {"my-idea": file.parent.name}}
    assert (
        f"from {file.parent.name} import MyIdea" in Path("my-idea/tests/test_plugin.py").read_text()
    )


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../up", "cannot be a name"),
        ("GCE", "has a method called GCE"),
        ("taken", "exists already"),
    ],
)
def test_a_bad_name_writes_nothing(cli, name, cause):
    Path("taken").mkdir()
    status, _, err = cli("new", "method", name)
    assert status == 2
    assert cause in err
    assert [path.name for path in Path().rglob("*")] == ["taken"]
