"""A language model's folder, as ONNX Runtime's builder or Optimum writes it."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any, NoReturn

from ...dialects.core.errors import Error, os_errors
from ...targets.runtime.extras import import_extra


class Folder:
    """`path` is the folder, or one model file in it or in its subfolder `onnx`."""

    def __init__(self, path: Path) -> None:
        with os_errors(path):
            path.stat()
        near = [path] if path.is_dir() else [path.parent, path.absolute().parent.parent]
        root = next((each for each in near if (each / "tokenizer.json").is_file()), None)
        if root is None:
            raise Error(f"{near[0]} has no tokenizer.json")
        self._root, self._given = root, path
        self._builder = self._settings("genai_config.json").get("model", {})
        self._text = self._settings("tokenizer_config.json")
        self._configs = [
            self._builder,
            *map(self._settings, ("generation_config.json", "config.json")),
        ]
        tokenizers, file = import_extra("tokenizers", "generate"), root / "tokenizer.json"
        try:
            self.tokenizer = tokenizers.Tokenizer.from_str(file.read_text("utf-8-sig")).compile()
        except Exception as error:  # the library has no class of its own for errors
            raise Error(f"{file} can't be read: {error}") from None

    def _settings(self, name: str) -> dict[str, Any]:
        path = self._root / name
        try:
            return {**json.loads(path.read_bytes())} if path.exists() else {}
        except (ValueError, TypeError) as error:
            raise Error(f"{path} is no JSON object: {error}") from None

    @property
    def model(self) -> Path:
        name = self._builder.get("decoder", {}).get("filename", "model.onnx")
        for path in (self._given, self._root / name, self._root / "onnx" / name):
            if path.is_file():
                return path
        raise Error(f"{self._root} has no {name}: name the model's file in place of the folder")

    @property
    def context(self) -> int | None:
        """The most tokens that the model can take, if the folder says."""
        names = ("context_length", "max_position_embeddings", "n_positions")
        return next((each[name] for each in self._configs for name in names if name in each), None)

    @property
    def stop_tokens(self) -> set[int]:
        found: list[Any] = [self.tokenizer.token_to_id(self._special_tokens().get("eos_token", ""))]
        for ids in (each.get("eos_token_id") for each in self._configs):
            found += [ids] if isinstance(ids, int) else ids or []
        return {each for each in found if each is not None}

    def _special_tokens(self) -> dict[str, str]:
        """Each is a text, or a record that holds one."""
        tokens = {name: x for name, x in self._text.items() if name.endswith("_token")}
        texts = {name: x["content"] if hasattr(x, "keys") else x for name, x in tokens.items()}
        return {name: text for name, text in texts.items() if isinstance(text, str)}

    def encode(self, prompt: str, as_chat: bool = True) -> list[int]:
        """As a user's message, if the folder has a chat template."""
        template = self._template() if as_chat else None
        text = self._rendered(template, prompt) if template else prompt
        options = {"add_special_tokens": not template, "padding": None, "truncation": None}
        return list(self.tokenizer.encode(text, **options).ids)

    def _template(self) -> str | None:
        if (path := self._root / "chat_template.jinja").is_file():
            return path.read_text("utf-8-sig")
        given = self._text.get("chat_template")
        if given is None or isinstance(given, str):
            return given
        return next((each["template"] for each in given if each["name"] == "default"), None)

    def _rendered(self, template: str, prompt: str) -> str:
        """A template is code that came with the model, so it runs in Jinja's sandbox."""
        jinja, sandbox = (import_extra(name, "generate") for name in ("jinja2", "jinja2.sandbox"))

        def refuse(message: str) -> NoReturn:
            raise jinja.TemplateError(message)

        environment = sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        try:
            return environment.from_string(template).render(
                messages=[{"role": "user", "content": prompt}],
                add_generation_prompt=True,
                raise_exception=refuse,
                strftime_now=time.strftime,
                **self._special_tokens(),
            )
        except jinja.TemplateError as error:
            raise Error(f"the chat template of {self._root} fails: {error}") from None
