"""Each plugin that docs/plugins.md shows passes every conformance check."""

import re

import pytest

import nlbench
from nlbench import testing
from tests.helpers import ROOT


def collect_examples():
    namespace, plugins = {"__name__": __name__}, []
    text = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, namespace)
        plugins += [namespace[name] for name in re.findall(r"^class (\w+)", block, re.MULTILINE)]
    return plugins


@pytest.mark.pinned
@pytest.mark.parametrize("plugin", collect_examples(), ids=lambda plugin: plugin.name)
def test_example_conforms(plugin):
    assert issubclass(plugin, nlbench.Plugin)
    assert [each for each in testing.check(plugin) if each.status == "failed"] == []
