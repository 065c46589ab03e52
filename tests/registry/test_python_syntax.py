"""Plugins may use any syntax of Python 3.15, and no identity depends on a version."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import nlbench
from nlbench.registry.discovery import load_registry
from nlbench.store.sources import hash_source_file
from tests.helpers import write

ANNOTATED = """
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Optional
from pydantic import Field
import nlbench

if TYPE_CHECKING:
    from torch import Tensor

type Limit = int | None
type Maybe[T] = T | None
type Mode = Literal["soft", "hard"]
type Fraction = Annotated[float, Field(ge=0, le=1)]

class Typed(nlbench.TrainingMethod):
    name = "typed"
    limit: Limit = 3
    scale: Maybe[float] = 1.0
    mode: Mode = "soft"
    fraction: Fraction = 0.5
    quoted: Optional["int"] = 1
    weights: Tensor
    history: list[Tensor] | None
    cache: ClassVar[dict[str, Tensor]] = {}
"""

SCRIPT = """
lazy import xml.dom.minidom
lazy import not_installed
from dataclasses import dataclass
lazy from torch.nn.functional import cross_entropy
from typing import TYPE_CHECKING, ClassVar
import nlbench

if TYPE_CHECKING:
    from torch import Tensor

type Scale = float | None

@dataclass
class State:
    weights: Tensor

log = open("log", "w")  # It cannot be pickled, and the plugin does not use it.

class Lazy(nlbench.TrainingMethod):
    name = "lazy"
    scale: Scale = 0
    scales: tuple[Scale, ...] = ()
    weights: Tensor
    cache: ClassVar[dict[str, Tensor]] = {}
    def loss(self, output, batch) -> Tensor:
        assert xml.dom.minidom.Document() and State(None) or not_installed.report()
        return (lambda: self.scale * cross_entropy(output.logits, batch.labels))()

settings = {"backbone": "linear", "noise": "none", "seeds": 1, "epochs": 1, "jobs": 1}
table = nlbench.run(methods=Lazy(scale=1), **settings).table
assert table.accuracy[0] == table.accuracy[1], table.reason.tolist()
"""


each_annotation_mode = pytest.mark.parametrize("header", ["", "from __future__ import annotations"])


@each_annotation_mode
def test_type_aliases_and_type_checking_imports(header):
    registry = load_registry([write("typed.py", header + ANNOTATED)])
    plugin = registry.build_plugin("method", "typed:limit=none:scale=None:mode=HARD")
    assert plugin.parameters == {
        "limit": None,
        "scale": None,
        "mode": "hard",
        "fraction": 0.5,
        "quoted": 1,
    }
    with pytest.raises(nlbench.UsageError, match="fraction=2 is not allowed"):
        registry.build_plugin("method", "typed:fraction=2")


def test_a_parameter_whose_type_is_undefined_at_run_time_is_named():
    with pytest.raises(nlbench.UsageError, match=r"Typed\.bias has a value.*Tensor"):
        load_registry([write("typed.py", ANNOTATED + "    bias: Tensor | None = None")])


@pytest.mark.processes
@each_annotation_mode
def test_a_scripts_class_reaches_a_worker_with_its_imports_and_annotations(header):
    subprocess.run([sys.executable, write("script.py", header + SCRIPT)], check=True)


def test_a_plugin_that_is_a_dataclass_is_refused():
    source = ANNOTATED + "import dataclasses\n@dataclasses.dataclass\nclass Data(Typed): name = 'd'"
    with pytest.raises(nlbench.UsageError, match="remove @dataclass from Data"):
        load_registry([write("typed.py", source)])


def test_a_lazy_import_is_part_of_the_hash_source_file():
    digests = {hash_source_file(write("a.py", text)) for text in ("import os", "lazy import os")}
    assert len(digests) == 2


def test_the_name_of_in_memory_data_depends_only_on_its_values():
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5], "label": ["a", None, "b"]})
    assert nlbench.dataset(frame).spec == "table-1b19cb4a"
    assert nlbench.dataset(frame.astype({"label": object})).spec == "table-1b19cb4a"
    assert nlbench.dataset(frame.assign(label=["a", "b", None])).spec != "table-1b19cb4a"
    x, y = np.arange(6.0).reshape(3, 2), np.array([0, 1, 0])
    assert nlbench.dataset((x, y)).spec == "arrays-6cb0d351"
    assert nlbench.dataset((np.asfortranarray(x), y.tolist())).spec == "arrays-6cb0d351"
    assert nlbench.dataset((x, 1 - y)).spec != "arrays-6cb0d351"


@pytest.mark.processes
def test_a_command_that_imports_torchvision_exits_silently():
    flags = ["--backbone", "resnet18", "--dry-run"]
    command = [sys.executable, "-m", "nlbench", "run", *flags]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""
