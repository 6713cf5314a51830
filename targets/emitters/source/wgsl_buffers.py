"""Which buffers of a kernel WGSL can declare as arrays of `vec4`.

WGSL has no casts of pointers, so a buffer has one element type for all of a kernel's accesses.
"""

from __future__ import annotations

from xdsl.ir import SSAValue

from ....dialects import loop, simt
from ....dialects.core.types import shaped
from ....dialects.index import LANE, in_lane, minimum, simplify, variable
from ....dialects.simt.kinds import AddressSpace

VEC4 = 4


def buffers_of_vectors(kernel: simt.KernelOp) -> set[SSAValue]:
    """Those that some access takes a whole vector of, and that no store shares a vector of.

    Any element can be read from a vector. But a write to one component may rewrite the others, and
    so undo what a neighbouring thread has written.
    """
    accesses = [op for op in kernel.walk() if isinstance(op, loop.Access)]
    shared = (op for op in accesses if simt.address_space(op.memory) != AddressSpace.PRIVATE)
    wanted = {op.memory for op in shared if is_aligned_vector(op)}
    stores = (op for op in accesses if isinstance(op, loop.StoreOp) and op.memory in wanted)
    return wanted - {op.memory for op in stores if not _owns_its_vector(op)}


def is_aligned_vector(op: loop.Access) -> bool:
    """Whether its lanes are the four components of one vector, whatever its mask."""
    return op.lanes == VEC4 and op.is_aligned_vector


def _owns_its_vector(op: loop.StoreOp) -> bool:
    """Whether it writes all of a vector or none, but for lanes that lie past the buffer's end."""
    if not is_aligned_vector(op):
        return False
    room = shaped(op.target).size - in_lane(op.offset, 0)
    ends = (simplify(room), simplify(minimum(room, VEC4)))
    counts = (each + variable(LANE) + 1 for each in op.conditions if LANE in each.names)
    return all(simplify(count) in ends for count in counts)
