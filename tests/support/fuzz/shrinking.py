"""Making a failing case as small as it will go."""

from dataclasses import replace

import stair
from stair.dialects.core.attributes import TextsAttr
from stair.dialects.core.types import shaped
from stair.dialects.loop.cleanup import erase_unused
from stair.dialects.modules import verify
from stair.dialects.program import ConstantOp, kernels_of, main_of
from stair.dialects.program.schedule import Schedule


def shrunk(case, fails):
    """`fails` takes the text of a case."""
    while True:
        smaller = (each for each in _candidates(case) if _is_valid(each) and fails(each.text()))
        if (found := next(smaller, None)) is None:
            return case
        case = found


def _is_valid(case):
    try:
        verify(case.module)
        for feeds in case.feeds():
            stair.interpret(case.module, feeds)
    except stair.Error:
        return False
    return True


def _candidates(case):
    if len(case.sizes) > 1:
        yield from (replace(case, sizes=[sizes]) for sizes in case.sizes)
    for name in case.without:
        if name != "winograd":
            yield replace(case, without=tuple(each for each in case.without if each != name))
    size = _size(case.module)
    for edit in (_return_only, _make_input):
        for place in range(len(main_of(case.module).block.ops)):
            main = main_of(module := case.module.clone())
            op = list(main.block.ops)[place]
            if len(op.results) == 1 and not isinstance(op, ConstantOp):
                edit(main, op.results[0])
                _tidy(module)
                if _size(module) < size:
                    yield replace(case, module=module)
    for name, kernel in kernels_of(case.module).items():
        entries = kernel.schedule.data if kernel.schedule else ()
        for place in range(len(entries)):
            module = case.module.clone()
            kernels_of(module)[name].schedule = Schedule(entries[:place] + entries[place + 1 :])
            yield replace(case, module=module)


def _size(module):
    return sum(1 for _ in module.walk()) + len(main_of(module).outputs.data)


def _return_only(main, value):
    main.terminator.operands, main.outputs = [value], TextsAttr(("y",))


def _make_input(main, value):
    value.replace_all_uses_with(main.block.insert_arg(value.type, len(main.block.args)))
    main.inputs = TextsAttr(tuple(f"x{number}" for number in range(len(main.block.args))))


def _tidy(module):
    main = main_of(module)
    for op in reversed(main.block.ops):  # calls too
        if op.results and all(result.first_use is None for result in op.results):
            main.block.erase_op(op)
    erase_unused(main.block)
    called = {op.callee_name for op in main.walk() if op.name == "stair.call"}
    for name, kernel in kernels_of(module).items():
        if name not in called:
            module.body.block.erase_op(kernel)
    names = dict(zip(main.block.args, main.inputs.data, strict=True))
    for value in names:
        if value.first_use is None and shaped(value).is_static:
            main.block.erase_arg(value)
    main.inputs = TextsAttr(tuple(names[value] for value in main.block.args))
