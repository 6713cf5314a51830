"""The default schedules. Each rule reads only shapes, strides and the target record."""
