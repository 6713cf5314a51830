"""Programs written for the first release import the attributes from here, and not from `core`."""

from .core.attributes import *  # noqa: F403
