"""Exporting a model as a JavaScript module, and the parts of that module."""
