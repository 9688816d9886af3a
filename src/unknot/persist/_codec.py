"""A fitted model as a JSON tree, plain arrays and, for a user's own classifier, skops blobs.

A JSON scalar stands for itself. Anything else is ``{"type": ...}``. A node that something else
refers to later has an ``id``, and the reference is ``{"type": "ref", "id": ...}``.
"""

import base64
import datetime
import io
import math
import re
import sys
import zipfile
from collections.abc import Callable, Collection
from decimal import Decimal
from importlib.metadata import version
from typing import Any

import numpy as np
from scipy import sparse

from unknot._errors import InputError
from unknot._labels import describe
from unknot._storable import DECLARATIONS
from unknot._typing import Array
from unknot.persist import _schema, _trust

_COLLECTIONS: dict[str, type] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, lambda value: base64.b64encode(value).decode(), base64.b64decode),
    "decimal": (Decimal, str, Decimal),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
}


class Packer:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.blobs: list[bytes] = []
        self.foreign: set[str] = set()
        """The types that the schema does not declare, and that skops does not vouch for."""
        self.classes: set[str] = set()
        # The value is kept with its node, so that its id() cannot be reused meanwhile.
        self._seen: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._shared = 0

    def pack(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        for name, (plain, spell, _) in _AS_TEXT.items():
            if kind is plain:
                return {"type": name, "text": spell(value)}
        if isinstance(value, np.generic):
            return {"type": "scalar", "of": self.pack(np.asarray(value))}
        if id(value) in self._seen:
            first = self._seen[id(value)][1]
            if "id" not in first:
                first["id"], self._shared = self._shared, self._shared + 1
            return {"type": "ref", "id": first["id"]}
        node: dict[str, Any] = {}
        self._seen[id(value)] = (value, node)
        node |= self._describe(value)
        return node

    def _describe(self, value: Any) -> dict[str, Any]:
        kind = type(value)
        if kind in _COLLECTIONS.values():
            return {"type": kind.__name__, "items": [self.pack(item) for item in value]}
        if kind is dict:
            return {
                "type": "dict",
                "items": [[self.pack(k), self.pack(v)] for k, v in value.items()],
            }
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufOUSMm":
            return self._describe_array(value)
        if sparse.issparse(value) and value.ndim == 2:
            rows = sparse.csr_array(value)
            parts = self.pack([rows.data, rows.indices, rows.indptr])
            return {"type": "sparse", "format": value.format, "shape": rows.shape, "parts": parts}
        if kind.__module__.startswith("pandas") and kind.__name__ == "Index":
            # As in ColumnTransformer([(..., frame.columns)]), where a list does as well.
            return self._describe(value.tolist())
        if declared := _schema.declaration_of(kind):
            self.classes.add(declared.name)
            state = _schema.state_of(value, declared)
            fields = {name: self.pack(field) for name, field in state.items()}
            return {"type": "object", "class": declared.name, "fields": fields}
        return self._describe_foreign(value)

    def _describe_array(self, array: Array) -> dict[str, Any]:
        if array.dtype.kind in "biuf":
            # The memory order is kept, since it decides how BLAS rounds.
            transposed = array.ndim > 1 and array.flags.f_contiguous
            key = str(len(self.arrays))
            self.arrays[key] = np.array(array.T if transposed else array, order="C")
            return {"type": "array", "key": key, "transposed": transposed}
        plain = array.astype(np.int64) if array.dtype.kind in "Mm" else array
        items = [self.pack(item) for item in plain.ravel().tolist()]
        dtype = array.dtype.kind if array.dtype.kind in "US" else array.dtype.str
        return {"type": "items", "dtype": dtype, "shape": array.shape, "items": items}

    def _describe_foreign(self, value: Any) -> dict[str, Any]:
        if _holds_ours(value):
            return self._describe_holder(value)

        import skops.io

        try:
            blob = skops.io.dumps(value)
        except Exception as error:
            if _is_ordinary(value):
                return self._describe_holder(value)
            raise InputError(
                f"The model holds a {type(value).__name__}, which cannot be saved ({error}). "
                "Build it from scikit-learn estimators and plain values."
            ) from error
        self._note_foreign(skops.io.get_untrusted_types(data=blob))
        self.blobs.append(blob)
        return {"type": "skops", "index": len(self.blobs) - 1}

    def _describe_holder(self, value: Any) -> dict[str, Any]:
        """Store an object's state part by part, so that ours are declared and checked inside it."""
        self._note_foreign([name := _trust.name_of(type(value))])
        return {"type": "holder", "class": name, "state": self.pack(value.__getstate__())}

    def _note_foreign(self, names: list[str]) -> None:
        for name in names:
            module, _, attribute = name.rpartition(".")
            if "<" in name or (module in sys.modules and attribute not in dir(sys.modules[module])):
                raise InputError(
                    f"The model holds {name}, which could not be imported again to load it. "
                    "Define it at the top level of a module, under a name."
                )
        self.foreign.update(names)


def _holds_ours(value: Any) -> bool:
    """Whether it is an ordinary object that extends one of our classes, or has one inside."""
    if not _is_ordinary(value):
        return False
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if any(base.__module__.startswith("unknot.") for base in type(item).__mro__):
            return True
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, dict):
            pending += item.values()
        elif isinstance(item, list | tuple):
            pending += item
        elif _is_ordinary(item):
            pending += vars(item).values()
    return False


def _is_ordinary(value: Any) -> bool:
    """Whether an empty instance and its state make a copy of it."""
    kind: Any = type(value)
    is_built_plainly = kind.__new__ is object.__new__ and kind.__reduce__ is object.__reduce__
    return is_built_plainly and hasattr(value, "__dict__")


class Unpacker:
    def __init__(
        self, arrays: dict[str, Array], read_blob: Callable[[int], bytes], trusted: Collection[str]
    ) -> None:
        self._arrays, self._read_blob, self._trusted = arrays, read_blob, trusted
        self._shared: dict[int, Any] = {}

    def unpack(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        return self._remember(node, self._build(node))

    def _remember(self, node: dict[str, Any], value: Any) -> Any:
        if "id" in node:
            self._shared[node["id"]] = value
        return value

    def _build(self, node: dict[str, Any]) -> Any:
        match node["type"]:
            case "ref":
                return self._shared[node["id"]]
            case "scalar":
                return self.unpack(node["of"])[()]
            case "dict":
                return {self.unpack(key): self.unpack(value) for key, value in node["items"]}
            case "array":
                array = self._arrays[node["key"]].copy()
                return array.T if node["transposed"] else array
            case "items":
                items = np.fromiter(map(self.unpack, node["items"]), object, len(node["items"]))
                return items.astype(_item_type(node["dtype"])).reshape(node["shape"])
            case "sparse":
                rows = sparse.csr_array(tuple(self.unpack(node["parts"])), shape=node["shape"])
                rows.check_format(full_check=True)
                return rows.asformat(node["format"])
            case "object":
                return self._build_object(node)
            case "holder":
                self.require_trust([node["class"]])
                value = self._remember(node, object.__new__(_trust.resolve(node["class"])))
                _schema.set_state(value, self.unpack(node["state"]) or {})
                return value
            case "skops":
                return self._build_foreign(self._read_blob(node["index"]))
            case name if name in _COLLECTIONS:
                return _COLLECTIONS[name](map(self.unpack, node["items"]))
            case name:
                return _AS_TEXT[name][2](node["text"])

    def _build_object(self, node: dict[str, Any]) -> Any:
        cls = _schema.declared_class(node["class"])
        value = self._remember(node, object.__new__(cls))
        state = _schema.with_defaults(cls, self._fields(node))
        _schema.check(DECLARATIONS[node["class"]], state)
        _schema.set_state(value, state)
        return value

    def _fields(self, node: dict[str, Any]) -> dict[str, Any]:
        return {name: self.unpack(field) for name, field in node["fields"].items()}

    def _build_foreign(self, blob: bytes) -> Any:
        import skops.io

        names = skops.io.get_untrusted_types(data=blob)
        self.require_trust(names)
        try:
            return skops.io.loads(blob, trusted=names)
        except Exception as error:  # Its classes fail in ways of their own.
            if (saved := sklearn_version_of(blob)) in (None, now := version("scikit-learn")):
                raise
            raise InputError(
                f"This model holds an estimator of your own from scikit-learn {saved}, which "
                f"{now} cannot load. Install scikit-learn=={saved}, or fit again."
            ) from error

    def require_trust(self, names: list[str]) -> None:
        if unknown := [n for n in names if n not in self._trusted and not _trust.is_known(n)]:
            raise UntrustedTypes(unknown)


def sklearn_version_of(blob: bytes) -> str | None:
    schema = zipfile.ZipFile(io.BytesIO(blob)).read("schema.json").decode()
    found = re.search(r'"_sklearn_version".*?"content": "\\"([\w.]+)', schema, re.DOTALL)
    return found[1] if found else None


class UntrustedTypes(Exception):
    def __init__(self, names: list[str]) -> None:
        super().__init__(describe(names, 20))
        self.names = names


def _item_type(name: str) -> np.dtype[Any]:
    dtype = np.dtype(name)
    if dtype.itemsize > 8:
        raise ValueError(f"unexpected array type {name}")
    return dtype
