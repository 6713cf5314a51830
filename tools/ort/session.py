"""`InferenceSession`: a compiled model behind ONNX Runtime's methods."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error, InputError, UnsupportedError
from ...dialects.core.interface.forks import Lock
from ...targets.runtime.model import Model
from . import errors
from .binding import IOBinding
from .environment import threads_for
from .feeds import converted, misfit
from .loading import ModelSource
from .metadata import ModelMetadata, NodeArg, refined, symbol_names
from .options import RunOptions, SessionOptions, entry_of
from .providers import Providers, compile_for_first, place_of, requested
from .trace import Trace
from .values import OrtValue


class InferenceSession:
    """It compiles the model when it is made. Any number of threads may run it."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, dict[Any, Any]]] | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        options: Any = SessionOptions() if sess_options is None else sess_options
        if not isinstance(options, SessionOptions):
            kind = f"{options.__class__.__module__}.{options.__class__.__name__}"
            raise errors.WrongTypeError(f"the options must be Stair's SessionOptions, not {kind}")
        self._sess_options, self._threads, self._lock = options, threads_for(options), Lock()
        self._trace = Trace(options.profile_file_prefix) if options.enable_profiling else None
        self._started_ns = self._trace.started_ns if self._trace else 0
        self._enable_fallback = int(kwargs.get("enable_fallback", 1)) == 1
        self._source = source = ModelSource(path_or_bytes, options)
        # Exporters and their tests read the path back from here.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._feedable = {each.name: each for each in (*source.inputs, *source.overridable)}
        self._output_names = [each.name for each in source.outputs]
        self._known_outputs = frozenset(self._output_names)
        self._compile(requested(providers, provider_options))
        if options.optimized_model_filepath:
            source.save(Path(options.optimized_model_filepath))
        if self._trace:
            self._trace.record("session_initialization", 0)

    def _compile(self, providers: Providers) -> None:
        is_strict = entry_of(self._sess_options, "session.disable_cpu_ep_fallback") == "1"
        self._model, self._providers = compile_for_first(
            providers,
            lambda place: self._source.compile(place, self._threads),
            self._enable_fallback and not is_strict,
        )
        self._unranked: dict[frozenset[str], Model] = {}

    def get_inputs(self) -> list[NodeArg]:
        return list(self._source.inputs)

    def get_outputs(self) -> list[NodeArg]:
        names = symbol_names(self._source.inputs, self._model.inputs)
        try:
            specs = {spec.name: spec for spec in self._model.outputs}
        except Error:  # a model that compiles in `run` knows no more than its file does
            return list(self._source.outputs)
        return [refined(each, specs[each.name], names) for each in self._source.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._source.overridable)

    def get_modelmeta(self) -> ModelMetadata:
        return self._source.metadata

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        """The first is the one that runs the model."""
        return list(self._providers)

    def get_provider_options(self) -> Providers:
        return {name: dict(options) for name, options in self._providers.items()}

    def set_providers(
        self,
        providers: Sequence[str | tuple[str, dict[Any, Any]]] | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
    ) -> None:
        self._compile(requested(providers, provider_options))

    def disable_fallback(self) -> None:
        self._enable_fallback = False

    def enable_fallback(self) -> None:
        self._enable_fallback = True

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The outputs that are named, or else all of them."""
        if output_names and (
            output_names.__class__ is str or not self._known_outputs.issuperset(output_names)
        ):
            raise self._wrong_outputs(output_names)
        results = self._run(input_feed, None, run_options)
        return [results[name] for name in output_names or self._output_names]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls back with the outputs, `user_data`, and an error's text or ""."""
        feeds = converted(input_feed, self._feedable)

        def work() -> None:
            try:
                results = self.run(output_names, feeds, run_options)
            except Exception as error:  # the caller waits for the callback, whatever went wrong
                callback([], user_data, str(error) or repr(error))
            else:
                callback(results, user_data, "")

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding.execute(lambda feeds, out: self._run(feeds, out, run_options))

    def end_profiling(self) -> str:
        """The name of the trace's file, or "" if there is none."""
        trace, self._trace = self._trace, None
        return trace.write() if trace else ""

    def get_profiling_start_time_ns(self) -> int:
        return self._started_ns

    def _wrong_outputs(self, names: Sequence[str]) -> Error:
        if isinstance(names, str):
            return errors.WrongTypeError(f"the outputs' names must be a list, as in [{names!r}]")
        wrong = next(name for name in names if name not in self._known_outputs)
        message = f"there is no output {wrong!r}; the model has {self._output_names}"
        return errors.InvalidArgument.of(message)

    def _run(
        self, given: Mapping[str, Any], out: Mapping[str, Array] | None, options: RunOptions | None
    ) -> dict[str, Any]:
        if options is not None and options.terminate:
            raise errors.Fail.of("the run was not started, since its option `terminate` is set")
        feeds, trace = converted(given, self._feedable), self._trace
        start = trace.now() if trace else 0
        try:
            try:
                results = self._model.run(feeds, out)
            except InputError:
                # The model checks its inputs anyway, so only a refusal pays for a second look.
                if (model := self._model_for_refused(feeds)) is None:
                    raise
                results = model.run(feeds, out)
        except (errors.StatusError, errors.WrongValueError):
            raise
        except UnsupportedError as error:
            raise errors.UnsupportedModel.of(error) from None
        except Error as error:
            raise errors.NodeFailure.of(error) from None
        if trace:
            trace.record("model_run", start)
        return results

    def _model_for_refused(self, feeds: Mapping[str, Any]) -> Model | None:
        """ONNX Runtime does not check the shape of an input that is declared as a scalar."""
        if error := misfit(feeds, self._feedable, self._source.inputs):
            raise error from None
        scalars = (each.name for each in self._source.inputs if each.dims == ())
        if not (names := frozenset(x for x in scalars if getattr(feeds.get(x), "ndim", 0))):
            return None
        with self._lock.held():
            if names not in self._unranked:
                place = place_of(*next(iter(self._providers.items())))
                self._unranked[names] = self._source.compile(place, self._threads, names)
            return self._unranked[names]
