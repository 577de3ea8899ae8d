"""Networks that run on live signals: streams and fleets."""

from .fleet import Fleet
from .stream import Stream

__all__ = ["Fleet", "Stream"]
