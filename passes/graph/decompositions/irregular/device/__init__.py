"""The irregular ops for a GPU, where many blocks of threads share each row."""

from .scans import compact, cumulate
from .scatters import scatter
from .selection import top_k
from .sorting import sort
from .suppression import suppress

__all__ = ["compact", "cumulate", "scatter", "sort", "suppress", "top_k"]
