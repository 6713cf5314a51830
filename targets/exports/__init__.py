"""Writing a program as files that work without Stair: a C library, a web module, a folder."""
