"""Chronos-2 and Chronos-Bolt as peers, with their published weights, on one CPU thread."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench.tasks import Task, Window

MODELS = ("chronos-2", "chronos-bolt-small", "chronos-bolt-tiny")
_BATCH = 32


def load(name: str) -> Callable[[Task], list[np.ndarray]]:
    """Return what forecasts a task. It raises ImportError or OSError if that is not to be had."""
    import torch
    from chronos import BaseChronosPipeline

    torch.set_num_threads(1)
    pipeline = BaseChronosPipeline.from_pretrained(f"amazon/{name}", device_map="cpu")
    return partial(_forecast, pipeline, name == "chronos-2")


def _contexts(task: Task, window: Window, takes_inputs: bool) -> list[Any]:
    import torch

    targets = [torch.tensor(y, dtype=torch.float32) for y in window.histories]
    if task.inputs is None or not takes_inputs:
        return targets
    n, inputs = len(targets[0]), {f"x{j}": column for j, column in enumerate(task.inputs.T)}
    past = {name: x[:n] for name, x in inputs.items()}
    future = {name: x[n : n + task.horizon] for name, x in inputs.items()}
    return [{"target": targets[0], "past_covariates": past, "future_covariates": future}]


def _forecast(pipeline: Any, takes_inputs: bool, task: Task) -> list[np.ndarray]:
    """Return each window's medians. Every series is forecast from its own past alone."""
    forecasts = []
    for window in task.windows():
        contexts, medians = _contexts(task, window, takes_inputs), np.empty_like(window.truth)
        # Series of like length share a batch, so that little time goes on padding.
        order = np.argsort([len(y) for y in window.histories])
        for batch in np.split(order, range(_BATCH, len(order), _BATCH)):
            chosen = [contexts[k] for k in batch]
            quantiles, _ = pipeline.predict_quantiles(chosen, task.horizon, [0.5])
            medians[batch] = [own.numpy().ravel() for own in quantiles]
        forecasts.append(medians)
    return forecasts
