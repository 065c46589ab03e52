"""The product as a user installs it, outside the checkout."""

import os
import re
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pandas as pd
import pytest
from packaging.requirements import Requirement

from tests.helpers import QUICK_FLAGS, ROOT

pytestmark = pytest.mark.slow


def find_requirements(name, extras=()):
    """The installed distributions that `name` needs, however indirectly."""
    for requirement in map(Requirement, metadata.requires(name) or ()):
        marker = requirement.marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield requirement.name
            yield from find_requirements(requirement.name, requirement.extras)


@pytest.fixture
def shell(tmp_path):
    """Runs a script in a new environment that borrows nlbench's required libraries from this one,
    and pytest. It has no nlbench, no extra and no other development package."""
    venv.create(folder := tmp_path / "environment", with_pip=True)
    [site] = folder.glob("lib/*/site-packages")
    (libraries := tmp_path / "libraries").mkdir()
    names = {*find_requirements("nlbench"), "pytest", *find_requirements("pytest")}
    for entry in {file.parts[0] for name in names for file in metadata.files(name)} - {".."}:
        (libraries / entry).symlink_to(Path(sysconfig.get_path("purelib"), entry))
    (site / "borrowed.pth").write_text(str(libraries))
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"

    def run(script):
        done = subprocess.run(
            ["bash", "-ec", script], env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def statuses():
    return pd.read_csv("results/results.csv").set_index("method").status.to_dict()


def test_a_wheel_runs_the_main_job_and_the_example_package(shell):
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", "dist", ROOT], check=True, capture_output=True
    )
    shell(f"cp -r {ROOT}/plugins/example . && pip install dist/*.whl ./example")
    installed = Path(shell("python -c 'import nlbench; print(nlbench.__file__)'").strip()).parent
    assert "environment" in installed.parts
    assert (installed / "py.typed").exists()
    assert not (installed.parent / "plugins").exists()
    assert list(installed.parent.glob("nlbench-*.dist-info/licenses/LICENSE"))
    assert "No module named 'distributed'" in shell("python -c 'import distributed' || true")
    methods = ["decode", "rog", "self-adaptive", "self-adaptive+clean-centroids"]
    shell(f"nlbench run --methods {','.join(methods)} {' '.join(QUICK_FLAGS)} --noise outliers:0.3")
    assert statuses() == dict.fromkeys(["ce", *methods], "ok")
    shell("nlbench export results --method rog --noise uniform:0.4 --out model")
    shell("nlbench report results --out results")
    assert "failed" not in shell("python -m pytest example")


def test_a_git_install_runs_the_main_job_and_the_tutorial(shell):
    shell(f"pip install git+{ROOT.as_uri()}")
    shell(f"nlbench run --methods decode,rog {' '.join(QUICK_FLAGS)}")
    assert statuses() == dict.fromkeys(["ce", "decode", "rog"], "ok")

    Path("tutorial").mkdir()
    os.chdir("tutorial")
    outputs = []
    text = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    for language, file, code in re.findall(
        r"```(sh|python)(?: title=(\S+))?\n(.*?)```", text, re.DOTALL
    ):
        if file:
            Path(file).write_text(code, encoding="utf-8")
        else:
            outputs.append(shell(code if language == "sh" else f"python - <<'END'\n{code}END"))
    counts = re.findall(r"(\d+) to train or fit, (\d+) reused", "".join(outputs))
    assert counts[:3] == [("9", "0"), ("3", "6"), ("3", "6")]
    assert statuses()["my-loss"] == "ok"
