"""Finding a data set's files, and fetching those that have a public address."""

import os
from pathlib import Path

from unknot._errors import InputError

_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist/"
_LIBSVM = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/multiclass/"
_SVHN = "http://ufldl.stanford.edu/housenumbers/"
_CIFAR = "https://www.cs.toronto.edu/~kriz/"
_ZENODO = "https://zenodo.org/records/2535967/files/"

PUBLIC = {
    "mnist/train-images-idx3-ubyte.gz": (_MNIST, "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
    "mnist/train-labels-idx1-ubyte.gz": (_MNIST, "d53e105ee54ea40749a09fcbcd1e9432"),
    "mnist/t10k-images-idx3-ubyte.gz": (_MNIST, "9fb629c4189551a2d022fa330f9573f3"),
    "mnist/t10k-labels-idx1-ubyte.gz": (_MNIST, "ec29112dd5afa0611ce80d1b7f02629c"),
    "usps/usps.bz2": (_LIBSVM, "ec16c51db3855ca6c91edd34d0e9b197"),
    "usps/usps.t.bz2": (_LIBSVM, "8ea070ee2aca1ac39742fdd1ef5ed118"),
    "svhn/train_32x32.mat": (_SVHN, "e26dedcc434d2e4c54c9b2d4a06d8373"),
    "svhn/test_32x32.mat": (_SVHN, "eb5a983be6a315427106f1b164d9cef3"),
    "cifar10/cifar-10-binary.tar.gz": (_CIFAR, "c32a1d4ab5d03f1284b67883e8d87530"),
    "cifar10_c/CIFAR-10-C.tar": (_ZENODO, "56bf5dcef84df0e2308c6dcbcbbd8499"),
}
"""Each file's place in the data folder, the address of its folder, and its MD5."""


class MissingDataError(InputError):
    """A data set is not on disk and could not be fetched."""


def default_data_dir() -> Path:
    """``UNKNOT_DATA``, or the user's cache folder."""
    import pooch

    return Path(os.environ.get("UNKNOT_DATA") or pooch.os_cache("unknot"))


def fetch(data_dir: Path, name: str) -> Path:
    """The file ``name`` in ``data_dir``. Downloads are checked; a file already there is trusted."""
    path = data_dir / name
    if path.is_file():
        return path
    folder, checksum = PUBLIC[name]
    url = folder + path.name
    remedy = f"Download {url} and save it as {path}."
    if os.environ.get("UNKNOT_OFFLINE"):
        raise MissingDataError(f"{path.name} is missing, and UNKNOT_OFFLINE is set. {remedy}")

    import pooch

    try:
        pooch.retrieve(url, f"md5:{checksum}", fname=path.name, path=path.parent)
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
        raise MissingDataError(
            f"{path.name} could not be downloaded ({cause}). {remedy}"
        ) from error
    return path


def require(path: Path, remedy: str) -> Path:
    """A file or folder that has no public address."""
    if not path.exists():
        raise MissingDataError(f"{path} is missing. {remedy}")
    return path
