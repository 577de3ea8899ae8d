"""Brings the objects of old files up to date, one format version at a time.

When a fitted attribute is added, renamed or changes meaning after a release, raise `VERSION` and
add a module for the old version here.
"""

from collections.abc import Callable, Collection

from . import v1, v2
from .records import LEARN_AGAIN, Record, State
from .v2 import notice_for

VERSION = 3

# By old version: from an object's class name and attributes to those of the next version. The
# objects among the attributes are already up to date, or are records.
MIGRATIONS: dict[int, Callable[[str, State], tuple[str, State]]] = {1: v1.migrate, 2: v2.migrate}
# The classes that each version was the last to have. A later class may reuse such a name.
RETIRED: dict[int, Collection[str]] = {2: v2.RETIRED}

__all__ = ["LEARN_AGAIN", "MIGRATIONS", "RETIRED", "VERSION", "Record", "notice_for"]
