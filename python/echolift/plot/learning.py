"""Plots of learning over time."""

import math
from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._utils.docstrings import documented_like
from ..neural import LearningCurve
from ._axes import ON_AXES, axes


@documented_like(ON_AXES)
def loss_curve(model: Any, ax: Any = None) -> Any:
    """Draw a trained network's loss by epoch, and its validation loss if it stopped early.

    Parameters
    ----------
    model : estimator
        A fitted model with a `loss_curve_`, such as an `MLPClassifier`.
    """
    check_is_fitted(model)
    ax = axes(ax)
    training, validation = model.loss_curve_, getattr(model, "validation_loss_curve_", [])
    ax.plot(range(1, len(training) + 1), training, label="training")
    if validation:
        first = len(training) - len(validation) + 1
        ax.plot(range(first, len(training) + 1), validation, label="validation")
        ax.legend()
    positive = min(training + validation, default=0) > 0
    ax.set(xlabel="epoch", ylabel="loss", yscale="log" if positive else "linear")
    return ax


@documented_like(ON_AXES)
def plateau(curve: LearningCurve, ax: Any = None) -> Any:
    """Draw the generalisation error of `student_teacher`, with the plateau that theory predicts.

    The prediction is for a small learning rate and a student as large as its teacher.

    Parameters
    ----------
    curve : LearningCurve
        What `student_teacher` returned.
    """
    ax = axes(ax)
    ax.plot(curve.time, curve.error, label="simulation")
    _, k, m = curve.teacher_overlaps.shape
    if k == m > 1:
        level = k / 6 - k * k / math.pi * math.asin(1 / (2 * k))
        ax.axhline(level, color="grey", linestyle=":", label=f"symmetric plateau, {level:.4g}")
        ax.legend()
    ax.set(xlabel="examples per input", ylabel="generalisation error", yscale="log")
    # The error goes on falling to rounding level, which would flatten the plateau out of sight.
    ax.set_ylim(max(curve.error.min() / 2, curve.error.max() * 1e-5), curve.error.max() * 2)
    return ax


@documented_like(plateau)
def overlaps(curve: LearningCurve, ax: Any = None) -> Any:
    """Draw each student unit's overlaps with the teacher's units, which part as it specialises."""
    ax = axes(ax)
    for unit in range(curve.teacher_overlaps.shape[1]):
        lines = ax.plot(curve.time, curve.teacher_overlaps[:, unit], color=f"C{unit}")
        lines[0].set_label(f"student unit {unit + 1}")
    ax.set(xlabel="examples per input", ylabel="overlap with a teacher unit")
    ax.legend()
    return ax
