"""A built-in plugin, or the core, gives the same results for as long as its version stays."""

from dataclasses import replace
from itertools import combinations

import pytest

from tests.pinned.cases import Case, collect_cases, list_modes, measure_case
from tests.pinned.record import has_version_risen, read_pins, update_pins

pytestmark = pytest.mark.pinned

TOLERANCE = 1e-4
CASES, PINS = collect_cases(), read_pins()
RECORD = "run `python -m tests.pinned.record`"
EQUIVALENT_PINS = {
    # Without a positive margin, a sample's own centre is never violated.
    ("method/decode", "method/decode:own_class=true"),
    # On these images auto is unit, and centring does not change a discriminant.
    *((f"method/{name}", f"method/{name}:scaling=unit") for name in ("knn", "wann")),
    *(
        (f"method/{name}:scaling=auto", f"method/{name}:scaling=unit")
        for name in ("linear-probe", "noisy-lda", "simifeat")
    ),
    ("method/noisy-lda", "method/noisy-lda:scaling=raw"),
    # These criteria choose the same penalty here.
    ("method/linear-probe", "method/linear-probe:selection=folds"),
    *combinations(
        [f"method/simifeat{mode}" for mode in ("", ":criterion=likelihood", ":selection=folds")], 2
    ),
}


def validate_pin(case_id, case, pin, measure=measure_case):
    assert pin, f"{case_id} has no pin; {RECORD}"
    assert not has_version_risen(case, pin), f"the version of {case_id} rose; {RECORD}"
    versions = {name: case.versions.get(name) for name in pin["versions"]}
    assert versions == pin["versions"], f"a version of {case_id} was lowered or removed"
    advice = "raise `nlbench.PROTOCOL_VERSION`"
    if not case_id.startswith("core/"):
        advice = f"raise the plugin's `version` (or, if the core changed, {advice})"
    message = (
        f"{case_id} changed under the same version. If that is intended, {advice}, then {RECORD}"
    )
    defaults = pin.get("defaults", {})
    assert {name: case.defaults.get(name, "removed") for name in defaults} == defaults, message
    assert measure(case) == pytest.approx(pin["values"], abs=TOLERANCE), message


@pytest.mark.parametrize("case_id", CASES)
def test_run_matches_its_pin(case_id):
    validate_pin(case_id, CASES[case_id], PINS.get(case_id))


def test_every_pin_has_a_case():
    assert not PINS.keys() - CASES.keys(), RECORD


def test_pins_distinguish_every_plugin_and_mode():
    """A mode whose run equals another's, such as one that never left its warm-up, pins nothing."""
    plugin_ids = sorted(k for k, pin in PINS.items() if pin["values"] and not k.startswith("core/"))
    indistinguishable = {
        (first, second)
        for first, second in combinations(plugin_ids, 2)
        if PINS[first]["values"] == pytest.approx(PINS[second]["values"], abs=3 * TOLERANCE)
    }
    assert indistinguishable <= EQUIVALENT_PINS


def test_modes_cover_each_choice_and_both_booleans():
    parameters = [
        {"name": "preset", "required": False, "default": None, "choices": [None, "paper"]},
        {"name": "weighted", "required": False, "default": True, "choices": None},
        {"name": "q", "required": False, "default": 1, "choices": None},
    ]
    assert list_modes(parameters) == ["", ":preset=paper", ":weighted=false"]


CASE = Case({}, {"protocol": 2, "gce": 2}, {"q": 0.7})
PIN = {"versions": CASE.versions, "values": [0.5], "defaults": CASE.defaults}


@pytest.mark.parametrize(
    ("case", "pin", "value", "message"),
    [
        (CASE, PIN, 0.501, "raise the plugin's `version`"),
        (replace(CASE, defaults={"q": 0.8}), PIN, 0.5, "raise the plugin's `version`"),
        (CASE, None, 0.5, "has no pin"),
        (replace(CASE, versions={"protocol": 2, "gce": 3}), PIN, 0.5, "rose"),
        (replace(CASE, versions={"protocol": 2, "gce": 1}), PIN, 0.5, "lowered"),
    ],
)
def test_mismatch_fails_with_advice(case, pin, value, message):
    with pytest.raises(AssertionError, match=message):
        validate_pin("method/gce", case, pin, lambda case: [value])


def test_recording_replaces_only_new_pins_and_risen_versions():
    cases = {
        "unchanged": replace(CASE, defaults={"q": 0.8, "added": 1}),
        "lowered": replace(CASE, versions={"protocol": 2, "gce": 1}),
        "plugin": replace(CASE, versions={"protocol": 2, "gce": 3}),
        "protocol": replace(CASE, versions={"protocol": 3, "gce": 2}),
    }
    pins = update_pins(cases | {"new": CASE}, dict.fromkeys([*cases, "dead"], PIN), lambda _: [0.9])
    values = {case_id: pin["values"][0] for case_id, pin in pins.items()}
    assert values == {"unchanged": 0.5, "lowered": 0.5, "plugin": 0.9, "protocol": 0.9, "new": 0.9}
    assert pins["unchanged"]["defaults"] == {"q": 0.7, "added": 1}
