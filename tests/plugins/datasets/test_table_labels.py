"""Label cells that hold no class, a list of votes or several classes."""

import numpy as np
import pandas as pd
import pytest

import nlbench
from nlbench_plugins.datasets.table import OwnTable


def read_labels(cells, columns=None, **parameters):
    """Repeat `cells` as a column of labels. Return the class of each, or None, and the data."""
    sizes = np.random.default_rng(0).random(10 * len(cells))
    frame = pd.DataFrame({"size": sizes, "label": cells * 10, **(columns or {})})
    data = OwnTable(source=frame, **parameters).read(None)
    labels = dict(zip(data.listing.ids, data.listing.labels, strict=True))
    indices = (labels.get(str(row)) for row in range(len(cells)))
    return [None if index is None else data.classes[index] for index in indices], data


@pytest.mark.parametrize(
    "cells",
    [
        ["", "oak", "ash"],
        ["NA", "oak", "ash"],
        ["NA", "YES", "NO"],
        ["n/a", "1", "2"],
        ["none", "1", "2"],
        ["-1", "0", "1", "2"],
        ["-1", "oak", "ash"],
        ["-", "oak", "ash"],
        ["?", "0", "1"],
    ],
    ids=" ".join,
)
def test_a_sample_with_a_missing_value_marker_is_left_out(cells):
    labels, data = read_labels(cells)
    assert labels == [None, *cells[1:]]
    assert "10 samples with no label are left out" in data.description
    assert np.array_equal(data.train.inputs, read_labels(["", *cells[1:]])[1].train.inputs)


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "EMEA", "APAC"],
        ["Na", "K", "Ca"],
        ["none", "mild", "severe"],
        ["-1", "1"],
        ["-1", "0", "1"],
        ["-2", "-1", "0", "1", "2"],
        ["-", "+", "0"],
        ["Sci/Tech", "World", "R&D"],
        ["C", "C#", "C++"],
        ["good", "very good", "very very good"],
        ["0.5", "1", "1.5"],
        ["1,1", "1,2", "2,2"],
        ["[0, 10]", "(10, 20]", "(20, 30]"],
        ["shoes|boots|boots", "shoes|boots|rain", "hats|caps"],
    ],
    ids=" ".join,
)
def test_unusual_class_names_stay(cells):
    assert read_labels(cells)[0] == cells


def test_missing_and_literal_override_the_markers():
    assert read_labels(["-1", "0", "1"], missing=-1)[0] == [None, "0", "1"]
    assert read_labels(["todo", "9.0", "a", "b"], missing="todo+9")[0] == [None, None, "a", "b"]
    cells = ["-", "a#b", "a", "b"]
    assert read_labels(cells, literal=True)[0] == cells


def test_a_verified_label_replaces_a_missing_one():
    verified = {"verified": ["ash", "todo", "todo", ""] * 10}
    labels, _ = read_labels(["todo", "todo", "oak", "ash"], verified, missing="todo")
    assert labels == ["ash", None, "oak", "ash"]


@pytest.mark.parametrize(
    "cells",
    [
        ["['oak', 'ash', 'ash']", "['oak']", "['oak', 'ash']", "[]"],
        ['["ash", "\\u0061sh", null, "oak"]', '["oak","oak"]', "oak", '["n/a"]'],
        ["['oak' 'ash' 'ash']", "['oak' 'oak' 'oak']", "['oak' 'ash' 'oak']", ""],
        ["[oak, ash, ash]", "[oak, oak]", "[oak, NULL, NULL]", ""],
        ["oak|ash|ash", "oak; oak", "oak", "-"],
        ["['ash']", "['oak']", '{"choices": ["oak"]}', "[]"],
    ],
    ids=["python", "json", "numpy", "sql", "delimited", "single"],
)
def test_a_list_of_votes_gives_its_majority(cells):
    assert read_labels(cells)[0] == ["ash", "oak", "oak", None]


def test_numbered_votes_skip_abstentions():
    assert read_labels(["[2, 0, 2]", "[-1, -1, 1]", "[0. 0. 1.]"])[0] == ["2", "1", "0"]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["oak", "ash", "oak|elm"], r"'oak\|elm' join several classes"),
        (["oak", "ash", "oak, ash"], "'oak, ash' join several classes"),
        (["['oak']", "['oak', 'ash']"], "join several classes"),
        (["[3]", "[4]", "[3, 4]"], "join several classes"),
        (["oak", '{"choices": ["oak", "ash"]}'], "join several classes"),
        (["0.0", "0.3333", "1.0"], "'0.3333' are fractions"),
        (["0%", "40%", "100%"], "are fractions"),
        (["0/3", "2/3", "3/3"], "are fractions"),
        (["[0, 0, 1]", "[1, 0, 0]"], "a number for each class"),
    ],
)
def test_labels_that_are_no_classes_name_the_cause(cells, cause):
    with pytest.raises(nlbench.UsageError, match=f"{cause}.*:literal=true"):
        read_labels(cells)


def test_unicode_forms_are_one_class():
    labels, _ = read_labels(["h\xeatre", "he\u0302tre", "pin", "pin\u200b"])
    assert labels == ["h\xeatre", "h\xeatre", "pin", "pin"]
