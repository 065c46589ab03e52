"""A fitted classifier's state as a skops archive, which loads without running stored code."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import skops.io
from sklearn.exceptions import InconsistentVersionWarning

from nlbench.api import Classifier, stream
from nlbench.errors import UsageError, format_error
from nlbench.persistence.migration import rebuild_trees, unwrap_trees
from nlbench.persistence.portable import make_portable

TOLERANCE = 1e-5
PROBE_SAMPLE_COUNT = 8


def serialize_state(classifier: Classifier, inputs: Any) -> bytes:
    """In portable form if that predicts the same for `inputs`, else as the classifier holds it."""
    excluded = ("parameters", *classifier.parameters)
    state = {name: value for name, value in vars(classifier).items() if name not in excluded}
    try:
        archive = skops.io.dumps(state)
    except Exception as error:
        raise UsageError(
            f"{classifier.name} cannot be saved without pickle: {format_error(error)}"
        ) from None
    original = restore_classifier(classifier, archive)  # Never write what could not be read.
    with suppress(Exception):  # predict() may use an attribute that only the estimator has.
        portable = skops.io.dumps(make_portable(state))
        actual = restore_classifier(classifier, portable).predict(inputs)
        if np.allclose(actual, original.predict(inputs), rtol=0, atol=TOLERANCE):
            return portable
    return archive


def restore_classifier(template: Classifier, archive: bytes, migrate: bool = False) -> Classifier:
    """Return a clone of `template` with the archive's state. Set `migrate` for an archive of
    format 1 whose trees the installed scikit-learn cannot read."""
    archive = unwrap_trees(archive) if migrate else archive
    # Beyond what skops trusts: the plugin's own package, scikit-learn and the portable classes.
    packages = (type(template).__module__.partition(".")[0], "sklearn", __package__)
    types = skops.io.get_untrusted_types(data=archive)
    if foreign := [name for name in types if not name.startswith(tuple(f"{p}." for p in packages))]:
        raise UsageError(f"{template.name}'s state holds a {foreign[0]}, which is not safe to load")
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        state = skops.io.loads(archive, trusted=types)
    if migrate:
        rebuild_trees(state)
    classifier = template.clone()
    vars(classifier).update(state)
    return classifier


def describe_inputs(inputs: Any) -> Any:
    """One sample's shape and dtype, or those of each tap, as JSON values."""
    if isinstance(inputs, np.ndarray):
        return [inputs.shape[1:], str(inputs.dtype)]
    return {name: describe_inputs(tap) for name, tap in inputs.items()}


def create_probe_inputs(description: Any) -> Any:
    """Seeded random inputs, so that a model file that is shared holds no training sample."""
    if isinstance(description, dict):
        return {name: create_probe_inputs(each) for name, each in description.items()}
    shape, dtype = description
    values = stream("probe").random((PROBE_SAMPLE_COUNT, *shape))
    return (values * 255 if dtype == "uint8" else values).astype(dtype)


def record_probe(template: Classifier, archive: bytes, inputs: Any) -> dict[str, Any] | None:
    """Predictions that later library versions must repeat; None if they are not repeatable."""
    description = describe_inputs(inputs)
    with suppress(Exception):  # predict() may reject random inputs.
        outputs = restore_classifier(template, archive).predict(create_probe_inputs(description))
        probe = {"inputs": description, "outputs": np.asarray(outputs).tolist()}
        validate_probe(restore_classifier(template, archive), probe)
        return probe
    return None


def validate_probe(classifier: Classifier, probe: dict[str, Any]) -> None:
    actual = classifier.predict(create_probe_inputs(probe["inputs"]))
    if not np.allclose(actual, probe["outputs"], rtol=0, atol=100 * TOLERANCE):
        raise ValueError("its predictions differ from those recorded at export")
