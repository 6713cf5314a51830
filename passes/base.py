"""The base classes of most passes. An error in one is blamed on the function that it works on."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.core.diagnostics import blame
from ..dialects.core.errors import Error
from ..dialects.loop.cleanup import erase_unused
from ..dialects.program import Kernel, MainOp, kernels_of, mains_of
from .analysis.estimates import estimates_of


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
    """A pass over each kernel."""

    @abstractmethod
    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None: ...

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for name, kernel in kernels_of(op).items():
            try:
                with blame(kernel), estimates_of(op):
                    self.rewrite(kernel, op)
            except Error as error:
                raise error.reworded(f"{self.name}, in @{name}: {error}") from None
