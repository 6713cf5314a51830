"""ONNX Runtime's exceptions, each of which is also a `stair.Error`."""

# ruff: noqa: N818

from typing import ClassVar, Self

from ...dialects.core.errors import Error, InputError, UnsupportedError

__all__ = [
    "EPFail",
    "EngineError",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoaded",
    "NoModel",
    "NoSuchFile",
    "NotFound",
    "NotImplemented",
    "RuntimeException",
]


class StatusError(Error):
    status: ClassVar[str]

    @classmethod
    def of(cls, cause: object) -> Self:
        """Programs look for the status in the message, so it starts as ONNX Runtime's does."""
        return cls(f"[ONNXRuntimeError] : {cls.status} : {cause}")


class Fail(StatusError):
    status = "1 : FAIL"


class InvalidArgument(StatusError, InputError):
    status = "2 : INVALID_ARGUMENT"


class NoSuchFile(StatusError):
    status = "3 : NO_SUCHFILE"


class NoModel(StatusError):
    status = "4 : NO_MODEL"


class EngineError(StatusError):
    status = "5 : ENGINE_ERROR"


class RuntimeException(StatusError):
    status = "6 : RUNTIME_EXCEPTION"


class InvalidProtobuf(StatusError):
    status = "7 : INVALID_PROTOBUF"


class ModelLoaded(StatusError):
    status = "8 : MODEL_LOADED"


class NotImplemented(StatusError, UnsupportedError):
    status = "9 : NOT_IMPLEMENTED"


class InvalidGraph(StatusError):
    status = "10 : INVALID_GRAPH"


class EPFail(StatusError):
    status = "11 : EP_FAIL"


class NotFound(StatusError):
    status = "14 : NOT_FOUND"


# For these three faults, ONNX Runtime's class depends on the operator. A handler of any must work.


class InvalidModel(InvalidGraph, Fail):
    """A graph that contradicts itself."""


class UnsupportedModel(NotImplemented, InvalidGraph, Fail):
    """A graph that Stair can't compile."""


class NodeFailure(Fail, InvalidArgument, RuntimeException):
    """Inputs that are as the model declares them, but that one of its nodes refuses."""


class WrongValueError(InputError, ValueError):
    """For where ONNX Runtime raises `ValueError`."""


class WrongTypeError(InputError, TypeError):
    """For where ONNX Runtime raises `TypeError`."""


class WrongUseError(InputError, RuntimeError):
    """For where ONNX Runtime raises `RuntimeError`."""
