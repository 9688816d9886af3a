"""The files of one pretrained model: what they say of it, and the network that they hold."""

import hashlib
import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from unknot._errors import ModelUnavailableError
from unknot._labels import describe
from unknot.deep._hub import fetch

_WEIGHTS = "model*.safetensors"
_READ = ("*.json", "*.txt", "*.model", "*.jinja", _WEIGHTS)
_UNUSED = r"mask_token|^decoder\."
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_FORMAT_2_DIGESTED = (
    *(_WEIGHTS, *_VOCABULARIES, "config.json", "*processor_config.json", "modules.json"),
    *("sentence_bert_config.json", "[0-9]_*/config.json"),
)


class ModelFiles:
    def __init__(self, name: str, revision: str | None, *, offline: bool = False) -> None:
        if not (find_spec("transformers") and find_spec("sentence_transformers")):
            raise ModelUnavailableError(
                "An encoder needs sentence-transformers: pip install 'unknot[deep]'."
            )
        self.name = name
        self.folder = fetch(name, (*_READ, f"[0-9]_*/{_WEIGHTS}"), revision, offline=offline)
        self.is_from_hub = not Path(name).expanduser().is_dir()
        self._modules = self._module_folders()
        pickled = [f"{m}/{_WEIGHTS}" for m in self._modules if self._find(f"{m}/*.bin")]
        if absent := [file for file in ("config.json", _WEIGHTS, *pickled) if not self._find(file)]:
            raise ModelUnavailableError(
                f"{name} lacks {describe(absent)} (looked in {self.folder}). Fetch all of the "
                "model. Weights must be safetensors, as other formats can hold code."
            )
        self.takes_images = bool(self._find("preprocessor_config.json", "processor_config.json"))
        self.takes_texts = bool(self._find(*_VOCABULARIES))
        if not (self.takes_images or self.takes_texts):
            raise ModelUnavailableError(
                f"{name} has no preprocessor_config.json and no tokenizer. Name an image or a text "
                "model for transformers, with all of its files."
            )

    def _find(self, *patterns: str) -> list[Path]:
        return sorted(path for pattern in patterns for path in self.folder.glob(pattern))

    def _module_folders(self) -> list[str]:
        try:
            return sorted({Path(m["path"]).name for m in self.settings("modules.json")} - {""})
        except (ValueError, KeyError, TypeError):
            raise ModelUnavailableError(
                f"The modules.json of {self.name} is damaged. Fetch the model again."
            ) from None

    @cached_property
    def digest(self) -> str:
        """Of every file that may decide an embedding, wherever the folder lies."""
        paths = self._find(*_READ, *(f"{m}/**/{file}" for m in self._modules for file in _READ))
        return _digest(paths, [path.relative_to(self.folder).as_posix() for path in paths])

    def has_digest(self, digest: str) -> bool:
        """Model files of format 2 hold a digest of fewer files, without their names."""
        return digest == self.digest or digest == _digest(self._find(*_FORMAT_2_DIGESTED), [])

    def settings(self, file: str) -> Any:
        path = self.folder / file
        return json.loads(path.read_bytes()) if path.is_file() else {}

    def load(self, auto_class: str, **options: Any) -> Any:
        with self.loading() as transformers:
            return getattr(transformers, auto_class).from_pretrained(
                self.folder, trust_remote_code=False, local_files_only=True, **options
            )

    def network(self, device: torch.device) -> tuple[Any, bool]:
        """The model without a task's head, and whether its pooler was trained."""
        network, report = self.load("AutoModel", use_safetensors=True, output_loading_info=True)
        # transformers fills in what a checkpoint lacks with random numbers.
        absent = [key for key in report["missing_keys"] if not re.search(_UNUSED, key)]
        if needed := [key for key in absent if "pooler" not in key]:
            raise ModelUnavailableError(
                f"{self.name} lacks the weights {describe(sorted(needed), 3)}. Fetch it again."
            )
        return network.to(device, torch.float32).eval(), not absent

    @contextmanager
    def loading(self) -> Iterator[Any]:
        """Yield ``transformers``, kept quiet, and name the model in whatever fails."""
        import transformers
        from transformers.utils import logging as bars

        loggers = map(logging.getLogger, ("transformers", "sentence_transformers"))
        levels = {logger: logger.level for logger in loggers}
        has_bars = bars.is_progress_bar_enabled()
        for logger in levels:
            logger.setLevel(logging.ERROR)
        bars.disable_progress_bar()
        try:
            yield transformers
        except ModelUnavailableError:
            raise
        except Exception as error:  # Each architecture and file format has errors of its own.
            cause = str(error).strip().partition("\n")[0]
            if "trust_remote_code" in str(error):
                cause = "it needs code of its own, and unknot runs none that comes with a model"
            raise ModelUnavailableError(
                f"{self.name} could not be loaded: {cause.rstrip('.')}. Fetch it again, or choose "
                "another model."
            ) from error
        finally:
            for logger, level in levels.items():
                logger.setLevel(level)
            if has_bars:
                bars.enable_progress_bar()


def _digest(paths: list[Path], names: list[str]) -> str:
    digest = hashlib.sha256("\n".join(names).encode())
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
