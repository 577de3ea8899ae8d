"""Series in any form as one `Panel`, and results back in that form."""

from .calendar import Calendar, Grid
from .core import Panel, offsets_of, ranges
from .form import Form
from .log import NewRows, RowLog

__all__ = ["Calendar", "Form", "Grid", "NewRows", "Panel", "RowLog", "offsets_of", "ranges"]
