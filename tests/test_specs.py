import pytest
from hypothesis import given
from hypothesis import strategies as st

from nlbench import UsageError
from nlbench.specs import Spec, split_composition


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        ("uniform:0.4", Spec("uniform", "0.4")),
        (" decode : Centres = 3:alpha=1", Spec("decode", None, {"centres": "3", "alpha": "1"})),
        (r"matrix:C:\Noise\T.csv", Spec("matrix", r"C:\Noise\T.csv")),
        (r"D:/My data.csv:label=Kind", Spec("D:/My data.csv", None, {"label": "Kind"})),
        (r"web:images=E:\pool:clean=5", Spec("web", None, {"images": r"E:\pool", "clean": "5"})),
        ("matrix:/home/T.csv", Spec("matrix", "/home/T.csv")),
        ({"name": "f", "t": {"name": "m", "n": 1}}, Spec("f", None, {"t": "m", "t.n": 1})),
    ],
)
def test_parse(text, spec):
    assert Spec.parse(text) == spec


@pytest.mark.parametrize(("text", "cause"), [("a:1:2", "key=value"), ("a:b=1:B=2", "twice")])
def test_malformed(text, cause):
    with pytest.raises(UsageError, match=cause):
        Spec.parse(text)


words = st.text("abcxyz-.0123456789", min_size=1, max_size=6)


@given(words, st.none() | words, st.dictionaries(words, words, max_size=3))
def test_text_round_trips(name, value, parameters):
    assert Spec.parse(str(Spec(name, value, parameters))) == Spec(name, value, parameters)


def test_plus_splits_only_before_a_name():
    assert split_composition("a:x=1e+3+rog:k=1", {"rog"}.__contains__) == ["a:x=1e+3", "rog:k=1"]
