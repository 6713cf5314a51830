"""The function that a `loop.poll` calls, and its count of the work since the last call."""

from __future__ import annotations

from ...runtime.watch import Watch
from .unit import Definition, Unit
from .writer import Writer

_NAME = "stair.stops"
CHECK_DECLARATION = f"declare i1 @{_NAME}(ptr, i64) cold nounwind\n"
"""For a kernel that is compiled apart from the entry point."""
_WORK_BETWEEN_CHECKS = 1 << 20
"""So many operations take well under a millisecond, and a thousand times as long as a check."""


def define_check(unit: Unit, watch: int) -> None:
    """The function says whether the run must stop. `watch` is the offset of `Watch` in a frame."""
    body = f"""\
entry:
  %watch = getelementptr i64, ptr %frame, i64 {watch}
  %check.at = getelementptr i64, ptr %watch, i64 {Watch.CHECK.value}
  %check = load ptr, ptr %check.at
  %is.watched = icmp ne ptr %check, null
  %is.caller = icmp eq i64 %thread, 0
  %checks = and i1 %is.watched, %is.caller
  br i1 %checks, label %call, label %done
call:
  call void %check(ptr %watch)
  br label %done
done:
  %stop.at = getelementptr i64, ptr %watch, i64 {Watch.STOP.value}
  %stop = load volatile i64, ptr %stop.at
  %stops = icmp ne i64 %stop, 0
  ret i1 %stops"""
    parameters, attributes = "ptr %frame, i64 %thread", "cold noinline nounwind"
    unit.functions.append(Definition(_NAME, "i1", parameters, attributes, body, linkage=""))


def count_work(writer: Writer, counter: str, work: str, thread: str, leave: str) -> None:
    """Add to the counter, and check once it is full. If the run must stop, `leave` returns."""
    check, stop, done = map(writer.name, ("check", "stop", "polled"))
    total = writer.let(f"add i64 {writer.let(f'load i64, ptr {counter}')}, {work}")
    writer.do(f"store i64 {total}, ptr {counter}")
    is_full = writer.let(f"icmp ugt i64 {total}, {_WORK_BETWEEN_CHECKS}")
    writer.do(f"br i1 {is_full}, label %{check}, label %{done}")
    writer.start(check)
    writer.do(f"store i64 0, ptr {counter}")
    stops = writer.let(f"call i1 @{_NAME}(ptr %frame, i64 {thread})")
    writer.do(f"br i1 {stops}, label %{stop}, label %{done}")
    writer.start(stop)
    writer.do(leave)
    writer.start(done)
