"""The rules that write the default schedules. `select_schedules.py` lists them in order.

A rule is a function from a kernel's description and the tuning knobs to a schedule, or to None if
it does not apply. It takes facts from the target's record, and judgements from the cost record.
"""
