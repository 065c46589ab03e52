import pytest
from pydantic import Field

import nlbench
from tests.helpers import REGISTRY


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        ("MCD-ROG", "rog"),
        ("ce+rog", "rog"),
        ("BOOTS:SOFT", "boots:mode=soft"),
        ("Co-Teaching", "coteaching"),
        ("coteaching+", "coteaching-plus"),
        ("coteaching++rog", "coteaching-plus+rog"),
        ("nce+rce", "nce-rce"),
        ("decode:centres=1", "decode"),
        (
            "decode:alpha=1e+1:centres=3+ROG:ensemble=off",
            "decode:centres=3:alpha=10+rog:ensemble=false",
        ),
        ("ce+ir_shallow", "ce+ir-shallow"),
        ("decode:low-weight=0", "decode:low_weight=0"),
        ({"name": "gce", "q": 0.5}, "gce:q=0.5"),
    ],
)
def test_methods_have_one_canonical_spec(typed, canonical):
    assert REGISTRY.build_pipeline(typed).spec == canonical
    assert REGISTRY.build_pipeline(canonical).spec == canonical


@pytest.mark.parametrize(
    ("kind", "typed", "canonical"),
    [
        ("noise", "Uniform:rate=0.40", "uniform:0.4"),
        ("dataset", "fashion-mnist:train=10000", "fashion-mnist:train=10000"),
        (
            "evaluation",
            "finetune:target.train=50:target=MNIST",
            "finetune:target=mnist:target.train=50",
        ),
        ("evaluation", "finetune:target.train=50", "finetune:target=digits:target.train=50"),
        ("noise", "open-set:0.6:source=CIFAR-100+svhn", "open-set:0.6:source=cifar100+svhn"),
    ],
)
def test_other_plugins_have_one_canonical_spec(kind, typed, canonical):
    assert REGISTRY.build_plugin(kind, typed).spec == canonical
    assert REGISTRY.build_plugin(kind, canonical).spec == canonical


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("decod", "did you mean 'decode'"),
        ("decode+rgo", "unknown method 'rgo'; did you mean 'rog'"),
        ("decode:alpah=1", "did you mean 'alpha'"),
        ("decode:alpha=nan", "finite"),
        ("decode:count=medium", "'hard' or 'soft'"),
        ("ce:3", "it should be 'weak' or 'strong'"),
        ("rog+decode", "does not compose"),
        ("gce+decode", "does not compose"),
    ],
)
def test_bad_methods_name_the_cause(typed, message):
    with pytest.raises(nlbench.UsageError, match=message):
        REGISTRY.build_pipeline(typed)


def test_annotations_decide_what_is_a_parameter():
    class Mine(nlbench.TrainingMethod):
        """Does a thing (Lovelace, 1843).

        More.
        """

        name: str = "mine"
        privileges = ("noise-rate",)
        weight: float = 2
        state: int

    assert Mine(weight="3").parameters == {"weight": 3.0, "rate": "given"}
    assert Mine.parse_docstring() == ("Does a thing.", "Lovelace, 1843")


def test_every_declared_range_is_allowed_at_both_ends():
    for found in REGISTRY.list_entries("method"):
        for name, options in found.plugin.tunable.items():
            ends = (options.low, options.high) if isinstance(options, nlbench.Range) else options
            assert [found.plugin(**{name: end}).parameters[name] for end in ends] == list(ends)


def test_an_attribute_assigned_on_an_instance_sets_its_parameter():
    (plugin := REGISTRY.build_plugin("method", "gce")).q = 0.1
    assert REGISTRY.build_plugin("method", plugin).spec == "gce:q=0.1"
    plugin.q = 7
    with pytest.raises(nlbench.UsageError, match="q=7 is not allowed"):
        REGISTRY.build_plugin("method", plugin)


def test_a_field_with_an_alias_takes_its_value():
    class Aliased(nlbench.TrainingMethod):
        name = "aliased"
        strength: float = Field(1, alias="lambda")

    assert REGISTRY.build_plugin("method", Aliased(strength=3)).strength == 3


def test_a_dotted_key_needs_the_spec_that_it_belongs_to():
    with pytest.raises(nlbench.UsageError, match=r"sets source\.train, so it needs source=NAME"):
        REGISTRY.build_plugin("noise", "open-set:0.4:source.train=100")


def test_a_bare_value_for_a_plugin_without_parameters_is_refused():
    with pytest.raises(nlbench.UsageError, match="takes no parameters"):
        REGISTRY.build_plugin("noise", "none:3")
