"""A row's fingerprint follows what a plugin declares. The store's key follows its code."""

import sys
from pathlib import Path

import numpy as np
import pytest

import nlbench
from nlbench.store import fingerprint_plugin
from nlbench.store.sources import hash_source_file
from nlbench_plugins.methods.gce import GeneralizedCrossEntropy
from tests.helpers import QUICK, quick, write

PLUGIN = '''
from typing import Annotated
import nlbench

class Scaled(nlbench.TrainingMethod):
    """Scales the loss."""

    name = "scaled"
    version = 1
    scale: float = 2

    def loss(self, output, batch):
        plain = super().loss(output, batch)
        return self.scale * plain
'''
UNVERSIONED = PLUGIN.replace("    version = 1\n", "")

BACKBONE = """
from pathlib import Path
import nlbench
from torch import nn

class Projection(nlbench.Encoder):
    version = 1
    def weights(self, download):
        return Path("weights.txt")
    def encode(self, images, device, bfloat16):
        return images.reshape(len(images), -1) / float(self.weights(False).read_text())

class Pretrained(nlbench.Backbone):
    name, version = "pretrained", 1
    def encoder(self):
        return Projection()
    def build(self, shape, classes):
        return nlbench.Network({"features": nn.Identity()}, shape[0], classes)
"""


def refactor(source):
    return source.replace("plain", "base_loss").replace("Scaled", "Gain").replace("Scales", "Lifts")


def count_rows_after_edit(before, after):
    """Run `before` on one noise and `after` on another, and count the method's ranked rows."""
    quick(methods="scaled", plugin=write("scaled.py", before), noise="none")
    table = quick(methods="scaled", plugin=write("scaled.py", after)).table
    return (table.method == "scaled").sum()


def add_parameter(declaration):
    return PLUGIN.replace("    scale:", f"    {declaration}\n    scale:")


@pytest.mark.parametrize(
    ("before", "after", "row_count"),
    [
        pytest.param(PLUGIN, refactor(PLUGIN), 2, id="refactored with a version"),
        pytest.param(UNVERSIONED, refactor(UNVERSIONED), 1, id="refactored without a version"),
        pytest.param(UNVERSIONED, UNVERSIONED.replace("Scales", "Lifts"), 2, id="docstring"),
        pytest.param(PLUGIN, PLUGIN.replace("version = 1", "version = 2"), 1, id="version"),
        pytest.param(PLUGIN, PLUGIN.replace("float = 2", "float = 3"), 1, id="default"),
        pytest.param(PLUGIN, add_parameter("shift: int = 0"), 1, id="unmarked parameter"),
        pytest.param(PLUGIN, add_parameter("presets = {'paper': {'scale': 5}}"), 2, id="preset"),
        *(
            pytest.param(
                PLUGIN,
                add_parameter(f"shift: Annotated[int, nlbench.OmittedAt(0)] = {default}"),
                row_count,
                id=f"parameter omitted at 0 with default {default}",
            )
            for default, row_count in ((0, 2), (1, 1))
        ),
        pytest.param(
            annotated := PLUGIN.replace("version = 1", "version: int = 1"),
            refactor(annotated),
            1,
            id="an annotated version is a parameter",
        ),
    ],
)
def test_which_edits_keep_rows(before, after, row_count):
    assert count_rows_after_edit(before, after) == row_count


def test_an_edit_under_the_same_version_is_computed_again_and_reported(computed, capfd):
    first = quick(methods="scaled", plugin=write("scaled.py", PLUGIN)).table
    quick(methods="scaled", plugin=write("scaled.py", PLUGIN.replace("Scales", "Lifts")))
    assert computed.count(("Train", "scaled")) == 1
    assert "under the same versions" not in capfd.readouterr().err
    edited = write("scaled.py", PLUGIN.replace("* plain", "* plain / 100"))
    second = quick(methods="scaled", plugin=edited).table
    assert second.fingerprint[1] == first.fingerprint[1]
    change = f"scaled changed from {first.accuracy[1]:.2%} to {second.accuracy[1]:.2%} under the"
    assert change in capfd.readouterr().err


def test_a_version_that_only_fails_or_is_skipped_supersedes_nothing():
    class Impossible(nlbench.Noise):
        name = "impossible"

        def corrupt(self, data, context):
            raise nlbench.Unsupported("it never applies")

    before = quick(methods="scaled", plugin=write("scaled.py", PLUGIN)).table.accuracy[1]
    write("scaled.py", PLUGIN.replace("version = 1", "version = 2").replace("* plain", "/ 0"))
    noise = ["uniform:0.4", Impossible]
    table = quick(methods="scaled", plugin="scaled.py", noise=noise, debug=False, jobs=1).table
    assert table.query("method == 'scaled' and status == 'ok'").accuracy.tolist() == [before]


def test_an_enum_or_set_parameter_has_a_stable_fingerprint():
    source = "import enum\nMode = enum.Enum('Mode', 'a b')\n" + add_parameter(
        "mode: Mode = Mode.a\n    taps: set[str] = {'x', 'y'}"
    )
    assert count_rows_after_edit(source, source) == 2


def test_a_helper_in_the_package_of_a_versioned_base_is_part_of_the_source():
    write("my_package/__init__.py", "")
    write("my_package/base.py", PLUGIN.replace('"scaled"', '"base"'))
    source = "from my_package import base, helper\nclass Sub(base.Scaled):\n    name = 'scaled'\n"
    fingerprints = set()
    for weight in (1, 20):
        write("my_package/helper.py", f"WEIGHT = {weight}")
        fingerprints.add(
            quick(methods="scaled", plugin=write("sub.py", source)).table.fingerprint[1]
        )
        for name in [name for name in sys.modules if name.startswith("my_package")]:
            del sys.modules[name]
    assert len(fingerprints) == 2


def test_a_subclass_has_its_own_identity_and_that_of_its_bases(monkeypatch):
    source = """
        from nlbench_plugins.methods.gce import GeneralizedCrossEntropy
        class Scaled(GeneralizedCrossEntropy):
            name = "scaled"
            def loss(self, output, batch):
                return 2 * super().loss(output, batch)
    """
    assert count_rows_after_edit(source, source.replace("2 *", "3 *")) == 1

    class Versioned(GeneralizedCrossEntropy):
        name, version = "versioned", 1

    before = fingerprint_plugin(Versioned()).fingerprint
    monkeypatch.setattr(GeneralizedCrossEntropy, "version", 99)
    assert fingerprint_plugin(Versioned()).fingerprint != before


def test_a_lazily_imported_helper_is_part_of_the_source():
    source = "lazy from my_lazy_helper import SCALE\n" + UNVERSIONED.replace("self.scale", "SCALE")
    fingerprints = set()
    for scale in (1, 2):
        write("my_lazy_helper.py", f"SCALE = {scale}")
        fingerprints.add(
            quick(methods="scaled", plugin=write("scaled.py", source)).table.fingerprint[1]
        )
        del sys.modules["my_lazy_helper"]
    assert len(fingerprints) == 2


def test_rows_of_two_protocol_versions_never_pair(monkeypatch, capfd):
    quick(methods="gce")
    monkeypatch.setattr("nlbench.api.PROTOCOL_VERSION", nlbench.PROTOCOL_VERSION + 1)
    assert quick(methods="sce").table.method.tolist() == ["ce", "sce"]
    assert "1 earlier rows (1 of gce) were made with another version" in capfd.readouterr().err


def test_rows_of_different_pretrained_weights_never_pair():
    settings = {"backbone": "pretrained", "plugin": write("pretrained.py", BACKBONE)}
    write("weights.txt", "255")
    quick(methods="gce", **settings)
    assert quick(methods="sce", **settings).table.method.tolist() == ["ce", "gce", "sce"]
    write("weights.txt", "100")
    assert quick(methods="sce", **settings).table.method.tolist() == ["ce", "sce"]


def test_new_recipe_keys_rename_no_cell_at_their_earlier_values():
    expected = (
        "sgd:lr=0.05:momentum=0.9:weight_decay=5e-05:schedule=cosine:epochs=2:batch=64:augment=none"
    )
    assert quick(methods="ce", recipe="nesterov=false:warmup=0").table.recipe[0] == expected
    assert (
        quick(methods="ce", recipe="warmup=1", out="other").table.recipe[0]
        == f"{expected}:warmup=1"
    )


def test_identities_depend_on_no_python_version():
    """These digests were computed under Python 3.15. Every later version must repeat them."""
    assert hash_source_file(write("scaled.py", UNVERSIONED))[:16] == "8eade2b29496b295"
    table = quick(methods="gce").table
    assert (table.fingerprint[1], table.setup_hash[1]) == ("dacbb623eb0d2a9b", "aeaf7f89195799d6")


def test_labels_from_a_network_key_later_tasks_by_their_contents(computed):
    settings = QUICK | {"methods": "ce", "noise": "weak-labeller"}
    assert nlbench.dry_run(**settings).to_run[0].startswith("the labeller")
    table = quick(**settings).table
    [entry] = Path("store/corrupt").iterdir()
    entry.unlink()
    computed.clear()
    quick(**settings)
    assert computed == [("Corrupt", None)]
    assert np.load(f"results/labels/{table.labels_hash[0]}.npy").shape == (1297,)
