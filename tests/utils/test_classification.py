from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from echolift._core.numerics import fit_sharpness
from echolift._utils.classification import OneHot, encode_labels


def test_labels_keep_their_place_across_calls():
    model = SimpleNamespace()
    assert encode_labels(model, ["c", "a"], 2, classes=["c", "b", "a"]).tolist() == [2, 0]
    codes = encode_labels(model, ["b", "c"], 2, resume=True)
    assert OneHot(codes, 3)[0:2].tolist() == [[0, 1, 0], [0, 0, 1]]
    with pytest.raises(ValueError, match="label 'd'"):
        encode_labels(model, ["d"], 1, resume=True)
    with pytest.raises(ValueError, match="differs"):
        encode_labels(model, ["a"], 1, classes=["a"], resume=True)


@pytest.mark.parametrize("y", [[0.5, 1.5], [0, np.nan], np.array(["a", None], object), [1]])
def test_bad_labels(y):
    with pytest.raises(ValueError):
        encode_labels(SimpleNamespace(), y, 2)


def test_sharpness_recovers_the_factor_behind_the_labels(rng):
    scores = rng.normal(size=(20_000, 3))
    codes = (rng.random((20_000, 1)) > softmax(2.5 * scores, axis=1).cumsum(axis=1)).sum(axis=1)
    assert fit_sharpness(scores, codes) == pytest.approx(2.5, rel=0.05)


def test_perfect_scores_give_the_rule_of_succession():
    codes = np.arange(8) % 2
    assert fit_sharpness(np.eye(2)[codes], codes) == pytest.approx(np.log(9))


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([2**53 + 1, 2**53], dtype="Int64"),
        pd.Series([True, False], dtype="boolean"),
        np.array([7, 3], object),
        np.array([b"b", b"a"]),
    ],
)
def test_labels_come_back_as_they_were_given(y):
    model = SimpleNamespace()
    assert encode_labels(model, y, 2).tolist() == [1, 0]
    assert repr(model.classes_.tolist()) == repr(y.tolist()[::-1])


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "string"])
def test_a_missing_label_is_refused(dtype):
    with pytest.raises(ValueError, match="NaN|missing"):
        encode_labels(SimpleNamespace(), pd.Series([1, None, 0]).astype(dtype), 3)


def test_classes_may_be_a_set_but_may_not_be_missing():
    assert encode_labels(SimpleNamespace(), ["b"], 1, classes={"a", "b"}).tolist() == [1]
    with pytest.raises(ValueError, match="classes has a missing"):
        encode_labels(SimpleNamespace(), [0], 1, classes=[0, np.nan])
