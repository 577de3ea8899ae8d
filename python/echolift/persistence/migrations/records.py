"""Objects of old files as plain data, so that their classes need not stay alive."""

from typing import Any, NamedTuple

State = dict[str, Any]

# A migration sets this key in the state of a model whose weights it cannot bring up to date.
LEARN_AGAIN = "learn again"


class Record(NamedTuple):
    """The class name and the attributes of an object."""

    name: str
    state: State
