"""A signal after some time, whose handler raises, as Ctrl-C's does."""

import signal
import threading
from contextlib import contextmanager


@contextmanager
def alarms(error):
    """Gives a function that sets the alarm, in seconds. Windows has no timer that signals."""

    def ring(*_):
        raise error

    def from_a_thread(seconds):
        while timers:
            timers.pop().cancel()
        if seconds:
            timers.append(threading.Timer(seconds, signal.raise_signal, [signal.SIGINT]))
            timers[0].start()

    def from_the_system(seconds):
        signal.setitimer(signal.ITIMER_REAL, seconds)

    timers, has_timer = [], hasattr(signal, "SIGALRM")
    number, set_alarm = (
        (signal.SIGALRM, from_the_system) if has_timer else (signal.SIGINT, from_a_thread)
    )
    before = signal.signal(number, ring)
    try:
        yield set_alarm
    finally:
        set_alarm(0)
        signal.signal(number, before)
