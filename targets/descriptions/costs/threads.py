"""The numbers of the passes that deal with threads, masks and prefetching."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ThreadCosts:
    pass
