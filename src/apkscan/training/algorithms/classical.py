"""Linear, kernel and neighbour models.

scikit-learn fits them, and each is exported as a few matrix products. Those run on CUDA and in
whole batches, which the `ai.onnx.ml` operators of the usual converter do not.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from torch import Tensor, nn

from apkscan.training.algorithms.interface import FEW_INPUTS, Algorithm, Fit, Task
from apkscan.training.export import export_network
from apkscan.training.loop import predict_logits
from apkscan.training.matrix import is_large
from apkscan.training.networks.layers import Scale
from apkscan.training.scaling import Scaling, min_max
from apkscan.training.splits import distinct_pairs

_NEIGHBOURS = 5


class _SquaredDistances(nn.Module):
    """From each row to each kept row, after scaling."""

    kept: Tensor

    def __init__(self, kept: NDArray[Any], scaling: Scaling) -> None:
        super().__init__()
        self.scale = Scale(scaling)
        # Unscaled, so that 0/1 rows take a byte a cell in the file.
        self.register_buffer("kept", torch.tensor(kept))

    def forward(self, rows: Tensor) -> Tensor:
        rows, kept = self.scale(rows), self.scale(self.kept.float())
        lengths = (rows * rows).sum(dim=1, keepdim=True) + (kept * kept).sum(dim=1)
        return torch.sub(lengths, 2 * rows @ kept.T)


class _Gaussian(nn.Module):
    def __init__(self, gamma: float) -> None:
        super().__init__()
        self.gamma = gamma

    def forward(self, squared_distances: Tensor) -> Tensor:
        return torch.exp(-self.gamma * squared_distances)


class _Vote(nn.Module):
    """Each class's share of the nearest kept rows."""

    ballots: Tensor

    def __init__(self, labels: NDArray[Any], classes: int) -> None:
        super().__init__()
        self.neighbours = min(_NEIGHBOURS, len(labels))
        self.register_buffer("ballots", torch.tensor(np.eye(classes, dtype=np.float32)[labels]))

    def forward(self, squared_distances: Tensor) -> Tensor:
        nearest = squared_distances.topk(self.neighbours, largest=False).indices
        return nn.functional.embedding(nearest, self.ballots).mean(dim=1)


def _linear(weights: NDArray[Any], intercepts: NDArray[Any]) -> nn.Linear:
    """scikit-learn gives two classes one row, the second's; the first gets a logit of zero."""
    if len(weights) == 1:
        weights, intercepts = np.pad(weights, ((1, 0), (0, 0))), np.pad(intercepts, (1, 0))
    layer = nn.Linear(weights.shape[1], len(weights), device="meta")
    layer.weight = nn.Parameter(torch.tensor(weights).float(), requires_grad=False)
    layer.bias = nn.Parameter(torch.tensor(intercepts).float(), requires_grad=False)
    return layer


def _fit_linear(estimator: type, settings: dict[str, Any], task: Task) -> Fit:
    scaling = min_max(task.training.inputs)
    model = estimator(**settings).fit(scaling.apply(task.training.inputs), task.training.targets)
    network = nn.Sequential(Scale(scaling), _linear(model.coef_, model.intercept_))
    return Fit(partial(export_network, network, task.features), settings)


def _fit_logistic(task: Task) -> Fit:
    inputs, settings = task.training.inputs, {"max_iter": 1000}
    if not is_large(inputs):
        return _fit_linear(LogisticRegression, settings, task)
    # Bits need no scaling, which would fill in their zeros.
    model = LogisticRegression(**settings).fit(inputs.compressed(), task.training.targets)
    return Fit(
        partial(export_network, _linear(model.coef_, model.intercept_), task.features), settings
    )


def _fit_lda(task: Task) -> Fit:
    # Without shrinkage, a column that never varies within a class is ignored, however telling.
    settings = {"solver": "svd"} if task.paper else {"solver": "lsqr", "shrinkage": "auto"}
    return _fit_linear(LinearDiscriminantAnalysis, settings, task)


def _fit_knn(task: Task) -> Fit:
    # Among equally near rows the first wins, and tables are often sorted by class.
    order = np.random.default_rng(task.seed).permutation(len(task.training.inputs))
    inputs, labels = np.asarray(task.training.inputs[order]), task.training.targets[order]
    network = nn.Sequential(_SquaredDistances(inputs, min_max(inputs)), _Vote(labels, task.classes))
    export = partial(export_network, network, task.features, logits=False)
    return Fit(export, {"neighbours": _NEIGHBOURS})


def _fit_svm(task: Task) -> Fit:
    """An RBF machine for each class against the rest; two classes need only one."""
    inputs, labels = np.asarray(task.training.inputs), task.training.targets
    scaling = min_max(inputs)
    gamma = 1 / (task.features * (float(scaling.apply(inputs).var()) or 1))
    settings = {"C": 1.0 if task.paper else 10.0, "gamma": gamma}
    # Copies of a row become its weight: the same problem, and a much smaller one.
    distinct, copies = distinct_pairs(inputs, labels)
    inputs, labels = inputs[distinct], labels[distinct]

    positives = [1] if task.classes == 2 else range(task.classes)
    weights, intercepts = np.zeros((len(positives), len(inputs))), np.zeros(len(positives))
    for row, positive in enumerate(positives):
        machine = SVC(cache_size=1000, **settings)
        machine.fit(scaling.apply(inputs), labels == positive, sample_weight=copies)
        weights[row, machine.support_], intercepts[row] = (
            machine.dual_coef_[0],
            machine.intercept_[0],
        )
    support = weights.any(axis=0)
    kernel = _SquaredDistances(inputs[support], scaling), _Gaussian(gamma)

    def network(sharpness: float) -> nn.Module:
        return nn.Sequential(
            *kernel, _linear(sharpness * weights[:, support], sharpness * intercepts)
        )

    sharpness = _best_sharpness(network(1), task)
    export = partial(export_network, network(sharpness), task.features)
    return Fit(export, {**settings, "support_vectors": int(support.sum())})


def _best_sharpness(margins: nn.Module, task: Task) -> float:
    """The factor that makes margins the best logits on validation rows. It changes no decision."""
    values = predict_logits(margins, task.validation.inputs)
    truth = torch.tensor(task.validation.targets).long()
    best = minimize_scalar(
        lambda factor: float(nn.functional.cross_entropy(values * factor, truth)), bounds=(0.1, 8)
    )
    return float(best.x)


CLASSICAL = {
    "svm": Algorithm(_fit_svm, max_rows=100_000, max_listed=FEW_INPUTS),
    "knn": Algorithm(_fit_knn, max_rows=100_000, max_listed=FEW_INPUTS),
    "lda": Algorithm(_fit_lda, max_listed=FEW_INPUTS),
    "logistic": Algorithm(_fit_logistic),
}
