"""Stair behind ONNX's standard interface. The module itself can be passed where one is wanted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import onnx
from onnx.backend import base

from .dialects.core.errors import InputError
from .pipelines.compiler import compile
from .targets.runtime.model import Model

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]


class BackendRep(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The inputs are a mapping, a list in the graph's order, or a single array."""
        if isinstance(inputs, Mapping):
            feeds = cast(Mapping[str, Any], inputs)
        else:
            listed = cast(Sequence[Any], inputs if isinstance(inputs, list | tuple) else [inputs])
            if len(listed) != len(self.model.inputs):
                raise InputError(
                    f"{len(listed)} inputs were given; the model takes {list(self.model.inputs)}"
                )
            feeds = {spec.name: each for spec, each in zip(self.model.inputs, listed, strict=True)}
        outputs = self.model.run(feeds)
        return base.namedtupledict("Outputs", list(outputs))(*outputs.values())


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Any other is reached by the option `target`."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """It takes the options of `stair.compile`. ONNX's test runner adds tolerances to those."""
        if not cls.supports_device(device):
            raise InputError(f"there is no device {device!r}: use 'CPU', and the option `target`")
        options = {name: value for name, value in kwargs.items() if name not in ("rtol", "atol")}
        return BackendRep(compile(model, **options))

    @classmethod
    def run_model(
        cls, model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        names = [name for name in node.input if name]
        given = cast(
            Mapping[str, Any],
            inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=False)),
        )
        if not isinstance(inputs, Mapping) and len(inputs) != len(names):
            raise InputError(f"{len(inputs)} inputs were given; the node takes {names}")
        arrays = {name: np.asarray(value) for name, value in given.items()}
        declared = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in arrays.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        opset = onnx.helper.make_opsetid(
            "", kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        )
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], "node", declared, outputs), opset_imports=[opset]
        )
        return cls.run_model(model, arrays, device, **kwargs)


is_compatible, supports_device = Backend.is_compatible, Backend.supports_device
prepare, run_model, run_node = Backend.prepare, Backend.run_model, Backend.run_node
