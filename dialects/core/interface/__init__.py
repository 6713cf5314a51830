"""Where Python code meets compiled code. The runtime uses these files, so none imports xDSL."""
