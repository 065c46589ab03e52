"""Exported models store private names, which a refactor must keep or migrate."""

import numpy as np
import pytest

from tests.pinned.exports import MODELS, predict_new_samples, read_predictions

pytestmark = pytest.mark.pinned

TOLERANCE = 1e-4


@pytest.mark.parametrize("name", MODELS)
def test_exported_model_predicts_what_it_did_at_export(name, tmp_path):
    expected, actual = read_predictions()[name], predict_new_samples(name, tmp_path)
    assert (actual["id"], actual["label"]) == (expected["id"], expected["label"])
    assert actual["confidence"] == pytest.approx(expected["confidence"], abs=TOLERANCE)
    # A model that ignored its inputs would test no layer but the last.
    assert np.ptp(expected["confidence"]) > 10 * TOLERANCE
