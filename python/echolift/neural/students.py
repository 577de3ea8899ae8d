"""The student-teacher experiment of Saad and Solla, for soft committee machines."""

from dataclasses import dataclass

import numpy as np

from .._core import neural
from .._utils.docstrings import USUAL, documented_like
from .._utils.params import check_int, check_real, make_rng
from .._utils.runtime import progress_bar, require_memory, row_slices
from .._utils.typing import Array, Seed


@dataclass(frozen=True)
class LearningCurve:
    """The course of one student-teacher experiment.

    Attributes
    ----------
    time : ndarray of shape (n_times,)
        Examples seen, divided by the number of inputs.
    error : ndarray of shape (n_times,)
        The generalisation error: half the mean squared difference from the teacher.
    student_overlaps : ndarray of shape (n_times, n_students, n_students)
        Q, the dot products of the student's weight vectors.
    teacher_overlaps : ndarray of shape (n_times, n_students, n_teachers)
        R, their dot products with the teacher's.
    """

    time: Array
    error: Array
    student_overlaps: Array
    teacher_overlaps: Array


def generalisation_error(Q: Array, R: Array) -> Array:
    """Return the exact error on Gaussian inputs, for a teacher with orthonormal weights."""
    norms = np.sqrt(1 + np.diagonal(Q, axis1=-2, axis2=-1))[..., None]
    students = np.arcsin(np.clip(Q / norms / norms.swapaxes(-1, -2), -1, 1)).sum(axis=(-2, -1))
    both = np.arcsin(R / norms / np.sqrt(2)).sum(axis=(-2, -1))
    return np.maximum((students + R.shape[-1] * np.arcsin(0.5) - 2 * both) / np.pi, 0)


@documented_like(USUAL)
def student_teacher(
    n_students: int = 2,
    n_teachers: int | None = None,
    *,
    n_inputs: int = 500,
    learning_rate: float = 0.05,
    duration: float = 6000,
    initial_norm: float = 0.1,
    n_records: int = 400,
    verbose: bool = False,
    random_state: Seed = None,
) -> LearningCurve:
    """Train one soft committee machine online to imitate another, and follow its error.

    Both compute sum_k erf(w_k . x / sqrt 2), and the examples are fresh Gaussian draws. The
    simulation is exact for finite `n_inputs`, but follows only the overlaps, so a step costs the
    same for any number of inputs.

    Parameters
    ----------
    n_students : int, default=2
        The student's hidden units.
    n_teachers : int, default=None
        The teacher's hidden units, whose weight vectors are orthonormal. None is `n_students`.
    n_inputs : int, default=500
        The number of inputs, N.
    learning_rate : float, default=0.05
        The size of a step, before it is divided by N.
    duration : float, default=6000
        The number of examples, in units of N.
    initial_norm : float, default=0.1
        The length of the student's random first weight vectors.
    n_records : int, default=400
        The number of records after the initial one.

    Returns
    -------
    curve : LearningCurve
        The error and the overlaps at each record.
    """
    k = check_int("n_students", n_students, at_least=1)
    m = k if n_teachers is None else check_int("n_teachers", n_teachers, at_least=1)
    n = check_int("n_inputs", n_inputs, at_least=k + m + 1)
    rate = check_real("learning_rate", learning_rate, above=0) / n
    n_steps = max(1, round(check_real("duration", duration, above=0, at_most=2**53 / n) * n))
    norm = check_real("initial_norm", initial_norm, above=0, at_most=1e6)
    n_records = min(check_int("n_records", n_records, at_least=1), n_steps)
    require_memory(32 * k * (n_records * (k + m) + n), "this experiment", "make it smaller")
    rng = make_rng(random_state)

    # The teachers are the first m axes.
    students = rng.normal(size=(k, n))
    students *= norm / np.linalg.norm(students, axis=1, keepdims=True)
    along, rest = students[:, :m].copy(), students[:, m:] @ students[:, m:].T
    steps = np.linspace(0, n_steps, n_records + 1).round().astype(np.int64)
    Q, R = np.empty((len(steps), k, k)), np.empty((len(steps), k, m))
    # Separate streams keep the examples the same however they are cut into records.
    inside, outside = rng.spawn(2)
    with progress_bar(verbose, n_steps, "student_teacher", "example") as progress:
        for record, count in enumerate(np.diff(steps, prepend=0).tolist()):
            for part in row_slices(count, max(1, 2**20 // (k + m))):
                size = part.stop - part.start
                draws = np.column_stack(
                    [inside.standard_normal((size, k + m)), outside.chisquare(n - k - m, size)]
                )
                with progress.part(size) as report:
                    neural.train_students(along, rest, draws, rate, report)
            with np.errstate(over="ignore", invalid="ignore"):
                Q[record], R[record] = along @ along.T + rest, along
            if not np.isfinite(Q[record]).all():
                raise ValueError(f"the student diverged at {learning_rate=}; lower it")
    return LearningCurve(steps / n, generalisation_error(Q, R), Q, R)
