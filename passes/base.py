"""The base classes of most passes. An error in one is blamed on the function that it works on."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.core.diagnostics import blame
from ..dialects.core.errors import Error
from ..dialects.loop.cleanup import erase_unused
from ..dialects.program import Kernel, MainOp, kernels_of, mains_of
from .analysis.estimates import estimates_of

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class MainPass(ModulePass, ABC):
    """A pass over `stair.main`. What it leaves unused is erased."""

    @abstractmethod
    def rewrite(self, main: MainOp, module: ModuleOp) -> None: ...

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for main in mains_of(op):
            with blame(main), estimates_of(op):
                self.rewrite(main, op)
            erase_unused(main.block)


@dataclass(frozen=True)
class KernelPass(ModulePass, ABC):
    """A pass over each kernel. Of the module it reads only the attributes, so each kernel can go
    through it alone, in a process of its own."""

    @abstractmethod
    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None: ...

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in kernels_of(op).values():
            self.apply_to(kernel, op)

    def apply_to(self, kernel: Kernel, module: ModuleOp) -> None:
        with _working_on(kernel, module, self):
            self.rewrite(kernel, module)


@dataclass(frozen=True)
class SummaryPass(ModulePass, ABC, Generic[Summary]):
    """A pass over each kernel, as a `KernelPass` is, and then over `stair.main`. The second part
    knows only a small summary of each kernel, as in LLVM's ThinLTO."""

    @abstractmethod
    def rewrite_kernel(self, kernel: Kernel, module: ModuleOp) -> Summary: ...

    @abstractmethod
    def rewrite_main(
        self, main: MainOp, module: ModuleOp, summaries: Mapping[str, Summary]
    ) -> None: ...

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for main in mains_of(op):
            summaries = {name: self.apply_to(k, op) for name, k in kernels_of(op).items()}
            self.apply_to_main(main, op, summaries)

    def apply_to(self, kernel: Kernel, module: ModuleOp) -> Summary:
        with _working_on(kernel, module, self):
            return self.rewrite_kernel(kernel, module)

    def apply_to_main(
        self, main: MainOp, module: ModuleOp, summaries: Mapping[str, Summary]
    ) -> None:
        with blame(main), estimates_of(module):
            self.rewrite_main(main, module, summaries)
        erase_unused(main.block)


@contextmanager
def _working_on(kernel: Kernel, module: ModuleOp, worker: ModulePass) -> Generator[None]:
    try:
        with blame(kernel), estimates_of(module):
            yield
    except Error as error:
        raise error.reworded(f"{worker.name}, in @{kernel.symbol}: {error}") from None
