"""Modules that are imported as `stair.NAME`, but whose names belong to other packages too.

The repository's root is the package, so a file of such a name there would hide the other package
from every program that is started in the root. This folder is on `stair.__path__` instead.
"""
