"""Exported models, in C and in a browser, behind Python's interface for models and sessions."""

import base64
import ctypes
import weakref
from ctypes import POINTER, byref, c_char_p, c_int64, c_void_p

import numpy as np

import stair
from stair.targets.runtime.system.systems import this_system


class _Tensor(ctypes.Structure):
    _fields_ = (
        *(("name", c_char_p), ("type", c_char_p), ("element_bytes", c_int64), ("rank", c_int64)),
        *(("symbols", POINTER(c_int64)), ("is_late", c_int64)),
        *(("shape", POINTER(c_int64)), ("bytes", c_int64)),
    )

    def empty(self):
        array = np.empty(self.shape[: self.rank], self.type.decode())
        assert array.nbytes == self.bytes
        return array

    def array_at(self, address):
        ctypes.memmove((array := self.empty()).ctypes.data, address, self.bytes)
        return array


def _words(values):
    return (c_int64 * (len(values) + 1))(*values)


def _tensors(function, handle):
    function.restype, found = POINTER(_Tensor), []
    while tensor := function(handle, len(found)):
        found.append(tensor.contents)
    return {tensor.name.decode(): tensor for tensor in found}


def _arguments(inputs, feeds):
    sizes = [1] * 16
    for name, tensor in inputs.items():
        for symbol, size in zip(tensor.symbols[: tensor.rank], feeds[name].shape, strict=True):
            sizes[symbol] = size  # a fixed size goes to the last word, which is not read
    return _words(sizes), _words([feeds[name].ctypes.data for name in inputs])


def shared_library(folder):
    return ctypes.CDLL(str(folder / this_system().shared_library))


class Library:
    def __init__(self, folder):
        self.c, self.handle = shared_library(folder), c_void_p()
        self.c.model_session_error.restype, self.c.model_session_length.restype = c_char_p, c_int64
        assert self.c.model_create(bytes(folder / "model.weights"), 2, byref(self.handle)) == 0
        weakref.finalize(self, self.c.model_destroy, self.handle)

    def run(self, feeds):
        sizes, inputs = _arguments(_tensors(self.c.model_input, self.handle), feeds)
        assert self.c.model_set_sizes(self.handle, sizes) == 0
        outputs = {
            name: x.empty() for name, x in _tensors(self.c.model_output, self.handle).items()
        }
        places = _words([array.ctypes.data for array in outputs.values()])
        assert self.c.model_run(self.handle, inputs, places) == 0
        return outputs

    def session(self, first=()):
        session = _LibrarySession(self, self.c.model_session_create, self.handle)
        for number, name in enumerate(_tensors(self.c.model_session_state, session.handle)):
            if name in first:
                data = c_void_p(first[name].ctypes.data)
                session.call("write_state", number, _words(first[name].shape), data)
        return session


class _LibrarySession:
    def __init__(self, model, create, origin):
        self.model, self.c, self.handle = model, model.c, c_void_p()
        self.has_run = False
        assert create(origin, byref(self.handle)) == 0
        weakref.finalize(self, self.c.model_session_destroy, self.handle)

    def call(self, name, *arguments):
        if getattr(self.c, f"model_session_{name}")(self.handle, *arguments):
            raise stair.Error(self.c.model_session_error(self.handle).decode())

    def run(self, feeds):
        outputs = _tensors(self.c.model_session_output, self.handle)
        arguments = _arguments(_tensors(self.c.model_session_input, self.handle), feeds)
        self.call("run", *arguments, places := _words([0] * len(outputs)))
        self.has_run = True
        return {name: x.array_at(places[n]) for n, (name, x) in enumerate(outputs.items())}

    @property
    def state(self):
        arrays = {}
        for n, (name, tensor) in enumerate(
            _tensors(self.c.model_session_state, self.handle).items()
        ):
            if self.has_run or tensor.bytes or any(tensor.shape[: tensor.rank]):
                arrays[name] = tensor.empty()
                self.call("read_state", n, c_void_p(arrays[name].ctypes.data))
        return arrays

    @property
    def length(self):
        return self.c.model_session_length(self.handle)

    def reset(self):
        self.c.model_session_reset(self.handle)
        self.has_run = False

    def copy(self):
        other = _LibrarySession(self.model, self.c.model_session_copy, self.handle)
        other.has_run = self.has_run
        return other

    def truncate(self, length):
        self.call("truncate", c_int64(length))


_LOAD = """async ([url, target]) => {
  const { load, arrayTypes } = await import(url);
  const model = await load({ targets: [target] }), objects = [model];
  const types = new Map([...model.inputs, ...model.outputs].map(({ name, type }) => [name, type]));
  const decoded = ([name, text, shape]) => {
    const bytes = Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
    return [name, { data: new arrayTypes[types.get(name)](bytes.buffer), shape }];
  };
  const encoded = ([name, { data, shape }]) => {
    const text = Array.from(new Uint8Array(data.buffer), (c) => String.fromCharCode(c)).join("");
    return [name, types.get(name), btoa(text), shape];
  };
  globalThis.call = async (number, name, given) => {
    const object = objects[number];
    if (name === "length") return object.length;
    try {
      const argument = given?.map ? Object.fromEntries(given.map(decoded)) : given;
      const result = await object[name](argument);
      return result?.run ? objects.push(result) - 1 : Object.entries(result ?? {}).map(encoded);
    } catch (error) {
      return error.message;
    }
  };
}"""


class InBrowser:
    """A model or a session."""

    def __init__(self, page, number):
        self._page, self._number = page, number

    @staticmethod
    def load(browser, folder, target):
        browser.page.goto(browser.url(browser.root))
        browser.page.evaluate(_LOAD, [browser.url(folder / "model.mjs"), target])
        return InBrowser(browser.page, 0)

    def _call(self, name, given=None):
        if isinstance(given, dict):
            given = [
                [n, base64.b64encode(x.tobytes()).decode(), [*x.shape]] for n, x in given.items()
            ]
        result = self._page.evaluate("(all) => call(...all)", [self._number, name, given])
        if isinstance(result, str):
            raise stair.Error(result)
        if isinstance(result, list):
            return {
                name: np.frombuffer(base64.b64decode(text), dtype).reshape([*map(int, shape)])
                for name, dtype, text, shape in result
            }
        return result

    def run(self, feeds):
        return self._call("run", feeds)

    def session(self, first=None):
        return InBrowser(self._page, self._call("session", first))

    def copy(self):
        return InBrowser(self._page, self._call("copy"))

    def reset(self):
        self._call("reset")

    def truncate(self, length):
        self._call("truncate", length)

    state = property(lambda self: self._call("state"))
    length = property(lambda self: self._call("length"))
