"""Texts through a language model, which sentence-transformers prompts and pools."""

import hashlib
import threading
from collections.abc import Sequence
from typing import Any

import torch

from unknot._errors import InputError
from unknot._labels import is_missing
from unknot._typing import Array
from unknot.deep.encoders._files import ModelFiles


def as_texts(cells: Array) -> list[str]:
    """With "" for a missing one."""
    texts = []
    for row, (cell, missing) in enumerate(zip(cells, is_missing(cells), strict=True)):
        if not (missing or isinstance(cell, str | int | float)):
            raise InputError(
                f"Item {row} of X is a {type(cell).__name__}, but this model takes texts. "
                "For images, name an image model."
            )
        # The tokenizers refuse half of a surrogate pair, which a cut emoji leaves.
        texts.append("" if missing else str(cell).strip().encode(errors="replace").decode())
    return texts


def text_key(text: str, _row: int) -> bytes:
    return hashlib.sha256(text.encode()).digest()


class TextModel:
    def __init__(self, files: ModelFiles, device: torch.device, max_length: int | None) -> None:
        network, _ = files.network(device)
        with files.loading():
            self._model = _sentence_model(files, network).to(device, torch.float32).eval()
            own = files.settings("config_sentence_transformers.json")
        self._prompt = own.get("prompts", {}).get(own.get("default_prompt_name")) or ""
        self._tokenizer = files.load("AutoTokenizer")  # Unlike the model's, it cuts no text short.
        positions = getattr(network.config.get_text_config(), "max_position_embeddings", 0)
        most = min(self._tokenizer.model_max_length, positions if positions > 0 else 2**13)
        self._length = min(max_length or self._model.max_seq_length or most, most)
        # SigLIP pools the last position, and was trained with full padding.
        self._padding = "max_length" if "siglip" in network.config.model_type else True
        self._tokenizing = threading.Lock()  # A tokenizer keeps the settings of its last call.

    def prepare(self, texts: Sequence[str], rows: Sequence[int]) -> tuple[Any, list[bool]]:
        # No token is this long on average, and a tokenizer's time grows with all that it is given.
        most = 100 * self._length
        batch = [texts[row][:most] for row in rows]
        options = {"text": {"padding": self._padding, "max_length": self._length}}
        with self._tokenizing:
            # A bare string that names an image would be opened, or fetched, as one.
            inputs = [{"text": text} for text in batch]
            features = self._model.preprocess(inputs, self._prompt, processing_kwargs=options)
            whole = self._tokenizer([self._prompt + text for text in batch], verbose=False)
        return features, [
            len(texts[row]) > most or len(tokens) > self._length
            for row, tokens in zip(rows, whole["input_ids"], strict=True)
        ]

    def embed(self, prepared: tuple[Any, list[bool]]) -> tuple[Array, list[bool]]:
        from sentence_transformers.util import batch_to_device

        features, are_cut = prepared
        vectors = self._model(batch_to_device(features, self._model.device))["sentence_embedding"]
        return vectors.numpy(force=True), are_cut


def _sentence_model(files: ModelFiles, network: Any) -> Any:
    """``network`` inside the model's own modules. One that names none takes the mean of tokens."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    folder = str(files.folder)
    options: Any = {"local_files_only": True, "model_kwargs": {"use_safetensors": True}}
    if files.settings("modules.json") or hasattr(network, "get_text_features"):
        model: Any = SentenceTransformer(folder, device="cpu", **options)
    else:
        tokens = Transformer.load(folder, **options)
        mean = Pooling(tokens.get_embedding_dimension(), "mean")
        model = SentenceTransformer(modules=[tokens, mean], device="cpu", local_files_only=True)
    # The library's own copy has random numbers for any weights that the files lack.
    model[0].model = network.get_encoder() if network.config.is_encoder_decoder else network
    model.tokenizer.pad_token = model.tokenizer.pad_token or model.tokenizer.eos_token
    model.tokenizer.padding_side = "right"
    return model
