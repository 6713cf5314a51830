# This is for type checkers. Python finds the module through tools/aliases, which says why.
from .tools.ort import *  # noqa: F403
