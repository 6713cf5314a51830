"""Exporting a CPU's program as a C library that needs libc alone."""
