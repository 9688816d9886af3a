"""A pretrained model's files, from the Hugging Face hub or a folder. No code is fetched."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from unknot._errors import ModelUnavailableError

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def fetch(name: str, patterns: Sequence[str], revision: str | None, *, offline: bool) -> Path:
    """The folder with the files that match. If from the hub, its name is the commit."""
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser().resolve()
    if not _HUB_NAME.fullmatch(name):
        raise ModelUnavailableError(
            f"{name} is not a folder. Name the folder that holds the model's config.json, or a "
            "model on the Hugging Face hub."
        )
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import tqdm

    class Silent(tqdm):
        def __init__(self, *items: Any, **settings: Any) -> None:
            super().__init__(*items, **settings | {"disable": True})  # type: ignore[no-untyped-call]

    download = partial(
        snapshot_download, name, revision=revision, allow_patterns=list(patterns), tqdm_class=Silent
    )
    try:
        return Path(download(local_files_only=offline))
    except Exception as error:  # The hub's HTTP client changes, and its error classes with it.
        with suppress(OSError):
            return Path(download(local_files_only=True))
        raise _unavailable(name, revision, error) from error


def _unavailable(name: str, revision: str | None, error: BaseException) -> ModelUnavailableError:
    """What went wrong on the way to the hub, what to fetch, and where to put it."""
    from huggingface_hub import constants

    command = f"hf download {name}" + (f" --revision {revision}" if revision else "")
    folder = "models--" + name.replace("/", "--")
    return ModelUnavailableError(
        f"{name} is not on this machine, and could not be fetched: {_why_not_fetched(error)}. Run "
        f"`{command}` where the hub can be reached, and copy {folder} from that machine's Hugging "
        f"Face cache into {constants.HF_HUB_CACHE}. Or name a folder that holds the model's files."
    )


def _why_not_fetched(error: BaseException) -> str:
    causes = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    kinds = " ".join(type(cause).__name__ for cause in causes)
    statuses = (getattr(getattr(cause, "response", None), "status_code", 0) for cause in causes)
    status = next(filter(None, statuses), 0)
    if "OfflineMode" in kinds:
        return "HF_HUB_OFFLINE is set"
    if "Proxy" in kinds or status == 407:
        return f"the proxy refused the connection ({causes[-1]})"
    if "Gated" in kinds:
        return "it is gated, so accept its terms on the hub and run `hf auth login`"
    if "RevisionNotFound" in kinds:
        return "the hub has no such revision"
    if "RepositoryNotFound" in kinds:
        return "there is no such folder, and no such public model on the hub"
    if status:
        return f"the hub, or a proxy on the way to it, answered with HTTP status {status}"
    proxy = next((key for key in os.environ if key.lower() in ("https_proxy", "all_proxy")), None)
    if isinstance(causes[-1], OSError) and causes[-1].filename:
        return f"{causes[-1].filename} cannot be written ({causes[-1].strerror})"
    return "the hub could not be reached" + (f" through the proxy in {proxy}" if proxy else "")
