"""How each named op is computed, element by element. `table.py` lists the definitions."""
