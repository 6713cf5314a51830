"""From lowered IR to code. Emitters decide nothing, and know no operator."""
