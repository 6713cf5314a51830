"""The dialect's list of ops and attributes, and the version of its text."""

from __future__ import annotations

from xdsl.ir import Dialect

from ..core.attributes import (
    ATTRIBUTES,
)
from ..core.constants import DataAttr
from .constants import ConstantOp
from .edge import EdgeAttr
from .functions import CallOp, KernelOp, MainOp, ReturnOp
from .packed_calls import InvokeOp
from .schedule import Schedule
from .sizes import BindOp, CheckOp, RepeatOp, RequireOp
from .state import StateAttr

FORMAT_VERSION = 2
"""The version of the IR's text, written on the module as `stair.version`."""


PROGRAM = Dialect(
    "stair",
    [
        *(MainOp, KernelOp, CallOp, InvokeOp, ReturnOp, ConstantOp),
        *(BindOp, RepeatOp, RequireOp, CheckOp),
    ],
    [*ATTRIBUTES, DataAttr, EdgeAttr, StateAttr, Schedule],
)
