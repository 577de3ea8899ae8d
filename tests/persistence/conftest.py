import numpy as np
import pytest
from scipy import sparse

from echolift._utils.estimator import SAVEABLE, Estimator


class ToyBase(Estimator):
    _shapes = {"n_features_in_": "d", "coef_": ("k", "d")}


class Toy(ToyBase):
    _shapes = {"weights_": ("k", "k"), "edges_": ("e", 2), "part_.coef_": ("j", "k")}

    def __init__(self, payload=None, *, size=3):
        self.payload = payload
        self.size = size

    def fit(self):
        self.n_features_in_ = 2
        self.coef_ = np.arange(6.0).reshape(3, 2)
        self.weights_ = sparse.csr_array(np.eye(3))
        self.edges_ = np.array([[0, 1]])
        self.part_ = None
        return self

    def _check_state(self):
        if self.edges_.max() >= len(self.coef_):
            raise ValueError("an edge leads nowhere")


@pytest.fixture
def toy(monkeypatch):
    """An estimator class that counts as echolift's own."""
    monkeypatch.setitem(SAVEABLE, "Toy", Toy)
    return Toy


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.echolift"
