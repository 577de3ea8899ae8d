"""Feeds a readout the pooled rows of a lesson, a block at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...._engine.blocks import Block, Blocks
from ...._utils.runtime import block_rows
from ...._utils.typing import Array
from ...._utils.validation import as_columns
from ....base import Readout
from .choices import Lesson
from .pooling import Summary, standardise

SCALING_SAMPLE = 1000
_SAMPLE_FROM, _SAMPLE_UNTIL = 1.2, 2


class Taught(NamedTuple):
    """A readout that has just learnt a lesson."""

    readout: Readout
    first: Block  # the rows at the start of the lesson's order
    path: Any  # of the rows that chose its alpha, if it was solved from one


def scaling_sample(lesson: Lesson, summary: Summary) -> Array:
    """Return the sequences by which pooled features are standardised."""
    return lesson.order[: min(SCALING_SAMPLE, 2 * block_rows(summary.width))]


def teach(
    readout: Readout,
    lesson: Lesson,
    summary: Summary,
    scaling: tuple[Array, Array] | None,
    noise: tuple[int, int],
) -> tuple[Taught, tuple[Array, Array]]:
    """Without a `scaling` the readout starts anew, and the first sequences give the scaling."""
    order, pooler, resume = lesson.order, lesson.pooler, scaling is not None
    size = block_rows(max(summary.width, *lesson.targets.shape[1:], 2048))
    head = scaling_sample(lesson, summary)
    rows = pooler.pool(summary, head, noise)
    scaling = scaling or summary.scaling(rows, lesson.weights_of(head))

    def block(rows: Array, chosen: Array) -> Block:
        targets = as_columns(lesson.targets[chosen])
        return Block(standardise(rows, scaling), targets, lesson.weights_of(chosen))

    first = block(rows, head)

    def read() -> Iterator[Block]:
        yield first
        for start in range(len(head), len(order), size):
            chosen = order[start : start + size]
            yield block(pooler.pool(summary, chosen, (noise[0], noise[1] + start)), chosen)

    blocks, path = Blocks(read, len(order), summary.width, lesson.targets.shape[1:]), None
    if readout.can_merge and not resume:
        empty, sample = readout.new_path(blocks.n_features, blocks.n_targets), None
        path = empty.extended(blocks)
        # Trying every alpha costs the cube of the rows or of the features, whichever are fewer.
        # Between these sizes that would be most of the fit, and classes hardly feel a rough one.
        if (
            hasattr(lesson.targets, "codes")
            and _SAMPLE_FROM * len(head) < len(order) < _SAMPLE_UNTIL * summary.width
        ):
            sample = empty.extended(Blocks.of(*first))
        readout.fit_path(path, blocks.target_shape, sample)
        path = sample or path
    else:
        readout.fit_blocks(blocks, resume=resume)
    return Taught(readout, first, path), scaling
