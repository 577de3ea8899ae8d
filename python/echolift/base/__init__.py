"""The two contracts of the library: an `Expansion` makes features, and a `Readout` learns them.

Subclass either to bring a part of your own. Scikit-learn's transformers and regressors need no
subclass, as the models adapt them.
"""

from .._engine.blocks import Block, Blocks
from .._engine.contracts import ContractError
from .expansion import Expansion
from .readout import Readout

__all__ = ["Block", "Blocks", "ContractError", "Expansion", "Readout"]
