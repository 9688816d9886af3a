"""`Encoder`: a frozen pretrained model as a scikit-learn transformer."""

import hashlib
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from unknot._errors import InputError, ModelUnavailableError, TruncationWarning
from unknot._progress import track
from unknot._storable import storable
from unknot._typing import Array
from unknot.data._containers import as_frame
from unknot.data._images import SUFFIXES
from unknot.deep.encoders._cache import Cache, default_folder
from unknot.deep.encoders._files import ModelFiles
from unknot.deep.encoders._images import ImageModel, image_key
from unknot.deep.encoders._texts import TextModel, as_texts, text_key
from unknot.deep.training._workers import find_device

# Raise it when the same files and settings come to give other embeddings.
_CACHE_VERSION = 2
# Loading changes the settings of transformers, and of torch, for every thread.
_loading = threading.RLock()


@storable("deep.encoder")
class Encoder(TransformerMixin, BaseEstimator):
    """Turn images or texts into vectors with a frozen pretrained model.

    The model's own preprocessing and pooling are used, and no code that comes with it is run.
    A saved encoder holds the model's name and revision, not its weights.

    Parameters
    ----------
    model : str or path
        A name on the Hugging Face hub, or a folder with a model for ``transformers``.
    revision : str, optional
        A branch, tag or commit on the hub. By default, the newest.
    device : str
        ``"cpu"``, ``"cuda"``, ``"mps"``, or ``"auto"`` for the fastest that is present.
    batch_size : int
        How many images or texts go through the model at once.
    image_size : int, optional
        The side, in pixels, at which the model sees an image. By default, its own.
    max_length : int, optional
        The tokens of a text that are read. By default, the model's own limit.
    cache : bool or path
        Whether, or in which folder, embeddings are kept for the next run. By default they go
        under ``UNKNOT_CACHE``, or else in the user's cache folder.

    Attributes
    ----------
    name_ : str
        The name on the hub, or the folder's full path.
    revision_ : str or None
        The commit on the hub. None for a folder.
    digest_ : str
        The SHA-256 of the model's weights and settings. Other files are refused later.
    modality_ : {"image", "text"}
        What the encoder takes. For a model of both, such as CLIP, what `fit` was given.

    Examples
    --------
    >>> model = unknot.make_pipeline(Encoder("facebook/dinov2-small"), unknot.AutoAdapter())
    >>> model.fit(source_paths, labels, X_target=target_paths).predict(target_paths)
    """

    name_: str
    revision_: str | None
    digest_: str
    modality_: Literal["image", "text"]

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        revision: str | None = None,
        device: str = "auto",
        batch_size: int = 16,
        image_size: int | None = None,
        max_length: int | None = None,
        cache: bool | str | os.PathLike[str] = True,
    ) -> None:
        self.model = model
        self.revision = revision
        self.device = device
        self.batch_size = batch_size
        self.image_size = image_size
        self.max_length = max_length
        self.cache = cache

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Fetch the model and pin its revision. Nothing is learnt from ``X`` or ``y``."""
        for name in ("batch_size", "image_size", "max_length"):
            value = getattr(self, name)
            is_optional = value is None and name != "batch_size"
            if not (is_optional or (isinstance(value, int | np.integer) and value > 0)):
                raise InputError(f"{name} must be a positive whole number, not {value!r}.")
        find_device(self.device)
        files = ModelFiles(os.fspath(self.model), self.revision)
        self.name_ = files.name if files.is_from_hub else str(files.folder)
        self.revision_ = files.folder.name if files.is_from_hub else None
        self.digest_ = files.digest
        is_text = files.takes_texts and not (files.takes_images and _look_like_images(X))
        self.modality_ = "text" if is_text else "image"
        self.__dict__.pop("_network", None)
        self.__dict__["_files"] = files
        return self

    def transform(self, X: Any) -> Array:
        """Embed each item.

        Parameters
        ----------
        X : sequence, or a table of one column
            Paths of image files, Pillow images or arrays of pixels; or texts.

        Returns
        -------
        ndarray of shape (n_items, n_features)
            In float32. An empty or missing text gives zeros.
        """
        check_is_fitted(self)
        items: Any = _as_items(X)
        if is_text := self.modality_ == "text":
            items = as_texts(np.fromiter(items, object, len(items)))
        key_of: Callable[[Any, int], bytes] = text_key if is_text else image_key
        rows_of: dict[bytes, list[int]] = {}
        for row in track(range(len(items)), f"Reading {self.modality_}s"):
            if not is_text or items[row]:
                rows_of.setdefault(key_of(items[row], row), []).append(row)
        if not rows_of:
            return np.zeros((len(items), len(self.get_feature_names_out())), np.float32)

        embeddings, n_cut = np.empty((len(items), 0), np.float32), 0
        for key, vector, is_cut in self._embeddings(items, {k: r[0] for k, r in rows_of.items()}):
            if not embeddings.size:
                embeddings = np.zeros((len(items), len(vector)), np.float32)
            embeddings[rows_of[key]] = vector
            n_cut += is_cut * len(rows_of[key])
        if n_cut:
            message = (
                f"{n_cut:,} of {len(items):,} texts are longer than {self.name_} reads, so they "
                "were cut, and their embeddings describe their beginnings."
            )
            warnings.warn(message, TruncationWarning, stacklevel=3)
        return embeddings

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """``embedding_0``, ``embedding_1``, and so on."""
        check_is_fitted(self)
        blank: Any = "." if self.modality_ == "text" else np.zeros((32, 32, 3), np.uint8)
        key = (text_key if self.modality_ == "text" else image_key)(blank, 0)
        [(_, vector, _)] = self._embeddings([blank], {key: 0})
        return np.array([f"embedding_{index}" for index in range(len(vector))], object)

    def _embeddings(
        self, items: Sequence[Any], row_of: dict[bytes, int]
    ) -> Iterator[tuple[bytes, Array, bool]]:
        """Those in the cache, then the others, each batch of which is cached before it is given."""
        with closing(Cache(self._cache_path())) as cache, ThreadPoolExecutor(1) as reader:
            new = []
            for key in row_of:
                if found := cache.get(key):
                    yield key, *found
                else:
                    new.append(key)
            if not new:
                return
            if self.modality_ == "text":  # Texts of like length need little padding.
                new.sort(key=lambda key: -len(items[row_of[key]]))
            batches = [new[at : at + self.batch_size] for at in range(0, len(new), self.batch_size)]
            with _loading:
                network: Any = self._network

            def prepare(batch: list[bytes]) -> Any:
                return reader.submit(network.prepare, items, [row_of[key] for key in batch])

            ahead = prepare(batches[0])
            for number, batch in enumerate(track(batches, f"Encoding {self.modality_}s"), 1):
                prepared = ahead.result()
                if number < len(batches):  # The next batch is decoded while this one is embedded.
                    ahead = prepare(batches[number])
                with torch.inference_mode():
                    vectors, are_cut = network.embed(prepared)
                cache.put(batch, vectors, are_cut)
                yield from zip(batch, vectors, are_cut, strict=True)

    def _cache_path(self) -> Path | None:
        if not self.cache:
            return None
        with _loading:
            digest = self._files.digest
        settings = _CACHE_VERSION, digest, self.modality_, self.image_size, self.max_length
        name = hashlib.sha256(str(settings).encode()).hexdigest()[:24] + ".sqlite"
        return (default_folder() if self.cache is True else Path(self.cache)) / name

    @cached_property
    def _files(self) -> ModelFiles:
        # A folder that was set since the fit stands in for the hub, or for one that has moved.
        name = os.fspath(self.model) if Path(self.model).is_dir() else self.name_
        with suppress(ModelUnavailableError):  # A model in service should not wait for the hub.
            if (files := ModelFiles(name, self.revision_, offline=True)).has_digest(self.digest_):
                return files
        files = ModelFiles(name, self.revision_)
        if not files.has_digest(self.digest_):
            raise ModelUnavailableError(
                f"The files in {files.folder} are not those that this model was fitted with, which "
                f"came from {self.name_}{f' at {self.revision_}' if self.revision_ else ''}. "
                "Restore them, or fit again."
            )
        return files

    @cached_property
    def _network(self) -> ImageModel | TextModel:
        if self.modality_ == "text":
            return TextModel(self._files, find_device(self.device), self.max_length)
        return ImageModel(self._files, find_device(self.device), self.image_size)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. A fitted encoder may be given another device, cache or folder."""
        for loaded in ("_files", "_network"):
            self.__dict__.pop(loaded, None)
        return super().set_params(**params)

    def __getstate__(self) -> dict[str, Any]:
        state = {k: v for k, v in self.__dict__.items() if k not in ("_files", "_network")}
        return {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in state.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        try:
            find_device(self.device)
        except InputError:  # It was saved on a machine with another device.
            self.device = "auto"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _as_items(X: Any) -> Any:
    if isinstance(X, str | os.PathLike) or not hasattr(X, "__iter__"):
        raise InputError("X must be a list of images, paths or texts. Put a single one in a list.")
    if (frame := as_frame(X)) is not None:
        X = frame.to_numpy()
    if isinstance(X, np.ndarray) and X.ndim == 2:
        if X.shape[1] != 1:
            raise InputError(
                f"X has {X.shape[1]} columns, but an encoder takes one, of paths or texts."
            )
        X = X[:, 0]
    if not len(items := list(X)):
        raise InputError("X is empty: there is nothing to encode.")
    return items


def _look_like_images(X: Any) -> bool:
    if X is None:
        return True
    texts = (item for item in _as_items(X) if isinstance(item, str))
    return all(text.lower().endswith(SUFFIXES) for text in texts)
