"""Record the pins that are new or whose version rose: `python -m tests.pinned.record`.

It drops the pins of removed plugins and modes. It never replaces values under the same version,
since rows of that version may be published already.
"""

import json
from pathlib import Path

from tests.pinned.cases import collect_cases, measure_case

PINS_PATH = Path(__file__).with_name("pins.json")


def read_pins(path=PINS_PATH):
    return json.loads(path.read_text(encoding="utf-8"))


def has_version_risen(case, pin):
    return any(case.versions.get(name, 0) > version for name, version in pin["versions"].items())


def update_pins(cases, pins, measure=measure_case):
    """Return a pin for each of `cases`, reusing those of `pins` whose versions have not risen."""
    updated = {}
    for case_id, case in sorted(cases.items()):
        pin = pins.get(case_id)
        if pin is None or has_version_risen(case, pin):
            print(f"Recording {case_id}")
            values = [round(value, 6) for value in measure(case)]
            pin = {"versions": case.versions, "values": values}
        if case.defaults:  # A new parameter joins the pin; the recorded defaults stay.
            pin = pin | {"defaults": case.defaults | pin.get("defaults", {})}
        updated[case_id] = pin
    for case_id in sorted(pins.keys() - cases.keys()):
        print(f"Dropping {case_id}")
    return updated


def write_pins(pins, path=PINS_PATH):
    """Write one line for each pin, so that a diff names the pins that changed."""
    lines = (f"{json.dumps(case_id)}: {json.dumps(pin)}" for case_id, pin in pins.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    write_pins(update_pins(collect_cases(), read_pins()))
