"""The rules for a CPU: a few threads, each with vector registers and caches of its own."""
