"""The tree baselines. Scaling a column changes no tree, so they have none."""

from functools import partial
from typing import Any

import lightgbm
import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier

from apkscan.scoring.spec import GRAPH_INPUT, GRAPH_OUTPUT
from apkscan.training.algorithms.interface import Algorithm, Fit, Task
from apkscan.training.export import serialise
from apkscan.training.loop import Examples
from apkscan.training.matrix import Bits, is_large

_SAMPLE_ROWS = 2000


def _fit_forest(task: Task) -> Fit:
    # The leaf limit keeps the file, and the time to export it, from growing with the data.
    settings = {"n_estimators": 100, "max_leaf_nodes": 2048}
    inputs = task.training.inputs
    rows = inputs.compressed(by_column=True) if is_large(inputs) else np.asarray(inputs)
    forest = RandomForestClassifier(
        **settings, random_state=task.seed, n_jobs=torch.get_num_threads()
    ).fit(rows, task.training.targets)

    def export() -> bytes:
        example = np.zeros((1, task.features), np.float32)
        return _as_model_graph(to_onnx(forest, example, "forest", options={"zipmap": False}), task)

    return Fit(export, settings)


def _fit_lightgbm(task: Task) -> Fit:
    settings = {
        "learning_rate": 0.06,
        "num_leaves": 63,
        "feature_fraction": 0.4,
        # The default of 20 would leave a small table without a single split.
        "min_data_in_leaf": min(10, len(task.training.inputs) // 20 + 1),
    }
    multiclass = {"objective": "multiclass", "num_class": task.classes}
    parameters: dict[str, Any] = {
        **settings,
        **({"objective": "binary"} if task.classes == 2 else multiclass),
        "seed": task.seed,
        "deterministic": True,
        "force_row_wise": True,
        "num_threads": torch.get_num_threads(),
        "verbose": -1,
    }
    training, validation = _lightgbm_rows(task, parameters)
    booster = lightgbm.train(
        parameters,
        training,
        num_boost_round=1000,
        valid_sets=[validation],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )

    def export() -> bytes:
        ports = [(GRAPH_INPUT, FloatTensorType([None, task.features]))]
        return _as_model_graph(convert_lightgbm(booster, "lightgbm", ports, zipmap=False), task)

    return Fit(export, settings | {"rounds": booster.current_iteration()})


class _Unpacking(lightgbm.Sequence):
    """Hands LightGBM a few rows at a time."""

    batch_size = 512

    def __init__(self, bits: Bits) -> None:
        self._bits = bits

    def __len__(self) -> int:
        return len(self._bits)

    def __getitem__(self, rows: Any) -> NDArray[np.float32]:
        return np.asarray(self._bits[rows], np.float32)


def _lightgbm_rows(task: Task, parameters: dict[str, Any]) -> list[lightgbm.Dataset]:
    parts: list[Examples] = [task.training, task.validation]
    if not is_large(task.training.inputs):
        return [lightgbm.Dataset(np.asarray(part.inputs), part.targets) for part in parts]
    # LightGBM would hold every row as doubles to find its bins. A few rows show which columns are
    # sparse, and rows of zeros and of ones give each column both its bins.
    sample = np.asarray(task.training.inputs[:: len(task.training.inputs) // _SAMPLE_ROWS + 1])
    sample[:3], sample[3:6] = 0, 1
    parameters |= {"feature_pre_filter": False, "enable_bundle": False}
    bins = lightgbm.Dataset(sample, params=parameters).construct()
    return [
        lightgbm.Dataset(_Unpacking(part.inputs), part.targets, bins, params=parameters)
        for part in parts
        if isinstance(part.inputs, Bits)
    ]


def _as_model_graph(model: onnx.ModelProto, task: Task) -> bytes:
    """Give a converter's graph our input's name, and no output but the probabilities."""
    graph = model.graph
    for node in graph.node:
        node.input[:] = [
            GRAPH_INPUT if name == graph.input[0].name else name for name in node.input
        ]
    del graph.input[:], graph.output[:]
    port = partial(onnx.helper.make_tensor_value_info, elem_type=onnx.TensorProto.FLOAT)
    graph.input.append(port(GRAPH_INPUT, shape=["rows", task.features]))
    graph.output.append(port(GRAPH_OUTPUT, shape=["rows", task.classes]))
    return serialise(model)


TREES = {"random-forest": Algorithm(_fit_forest), "lightgbm": Algorithm(_fit_lightgbm)}
