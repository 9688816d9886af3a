"""``model.unknot``: one zip of ``model.json``, ``arrays.safetensors`` and any skops blobs."""

import json
import os
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import safetensors.numpy

from unknot._atomic import replacing
from unknot._errors import InputError
from unknot._version import __version__
from unknot.io import _limits
from unknot.io.tables._open import require_file
from unknot.io.tables._table import caution
from unknot.persist._codec import Packer, Unpacker, UntrustedTypes
from unknot.persist._trust import is_known

FORMAT = "unknot model"
FORMAT_VERSION = 3
_MANIFEST = "model.json"
_ARRAYS = "arrays.safetensors"
_KEEP_ROWS = {"adapt.label_propagation", "adapt.nearest_neighbour", "adapt.priced_propagation"}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to ``path``, completely or not at all.

    unknot's own models are stored as plain arrays. A classifier of your own inside one is stored
    with skops, and needs the same scikit-learn version to load reliably.

    Parameters
    ----------
    model : object
        An adapter, or a pipeline or search around one.
    path : str or path
        The file to write, by convention ``model.unknot``.
    """
    if isinstance(model, str | os.PathLike):
        raise InputError("The model comes first: save(model, path).")
    packer = Packer()
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "model": packer.pack(model),
        "foreign_types": sorted(packer.foreign),
    }
    members = {
        _MANIFEST: json.dumps(manifest, allow_nan=False).encode(),
        _ARRAYS: safetensors.numpy.save(packer.arrays),
        **{f"{index}.skops": blob for index, blob in enumerate(packer.blobs)},
    }
    if not Path(path).parent.is_dir():
        raise InputError(f"Cannot save {path}: its folder does not exist. Create it first.")
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in members.items():
            # A ZipInfo carries no clock time, so equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    if packer.classes & _KEEP_ROWS:
        caution(
            f"{Path(path).name} holds rows of your data, which its method needs to predict. "
            "Guard it as you do the data, or use the default method, which keeps none."
        )
    if unknown := sorted(name for name in packer.foreign if not is_known(name)):
        caution(f"{path} is saved, but will load only with trusted={unknown}.")


def load(path: str | os.PathLike[str], *, trusted: Collection[str] = ()) -> Any:
    """Read a model that ``save`` or ``unknot adapt`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
        The file, of this format version or an earlier one.
    trusted : collection of str
        Further types to allow in a classifier or an adapter of your own, such as
        ``"mypackage.MyClassifier"``. Loading those imports their modules.

    Raises
    ------
    InputError
        If the file is damaged, is newer than this version, or holds a type that is not trusted.
    """
    require_file(Path(path))
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _read_manifest(archive, path)
            arrays = safetensors.numpy.load(archive.read(_ARRAYS))
            reader = _reader(manifest["format_version"])
            unpacker = reader(arrays, lambda index: archive.read(f"{index}.skops"), trusted)
            # Asked first, so that one refusal names every type.
            unpacker.require_trust(manifest.get("foreign_types", []))
            return unpacker.unpack(manifest["model"])
    except (InputError, PermissionError):
        raise
    except UntrustedTypes as error:
        raise InputError(
            f"{path} holds types that are not known to be safe: {error}. If you trust the file, "
            f"pass trusted={error.names} to unknot.load, or --trust for each to unknot predict."
        ) from None
    except ImportError as error:
        raise InputError(f"{path} needs a package that is not installed. {error}") from None
    except Exception as error:  # A damaged file can fail anywhere, in any way.
        raise InputError(
            f"{path} is not a complete unknot model ({error}). "
            "Pass the model.unknot that unknot adapt or unknot.save wrote, or copy it again."
        ) from error


def _reader(version: int) -> type[Unpacker]:
    """An earlier format's is imported only for its files, since it loads every estimator."""
    if version == FORMAT_VERSION:
        return Unpacker
    from unknot.persist.format1._reader import FirstFormat
    from unknot.persist.format2._reader import SecondFormat

    return {1: FirstFormat, 2: SecondFormat}[version]


def _read_manifest(archive: zipfile.ZipFile, path: str | os.PathLike[str]) -> dict[str, Any]:
    _limits.UNPACKED_BYTES.check(sum(info.file_size for info in archive.infolist()), str(path))
    manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in archive.namelist() else {}
    if manifest.get("format") != FORMAT:
        raise ValueError("it is a zip archive of something else")
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {manifest['format_version']}, written by unknot "
            f"{manifest.get('written_by')}. This is unknot {__version__}, which reads up to "
            f"version {FORMAT_VERSION}. Upgrade unknot to load this newer file."
        )
    return manifest
