"""Training state on disk: one safetensors file, with a JSON header. Reading runs no code."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from unknot._atomic import replacing
from unknot._errors import InputError

FORMAT_VERSION = 2
_HEADER_KEY = "unknot"
_FORMAT_1_NOTE = (
    "The checkpoint is from an earlier unknot. From step {step}, training follows today's methods "
    "and the protocol {protocol!r}, so it may not end where that version would have."
)


@dataclass(frozen=True)
class Checkpoint:
    step: int
    identity: dict[str, Any]
    """The settings and data of the run, which a resumed run must share."""
    history: list[dict[str, Any]]
    notes: list[str]
    tensors: dict[str, Tensor]

    def write(self, path: Path) -> None:
        header = {name: value for name, value in vars(self).items() if name != "tensors"}
        text = json.dumps({"format_version": FORMAT_VERSION, **header})
        # Copies, because safetensors refuses tensors that share memory, as tied weights do.
        tensors = {name: t.detach().cpu().contiguous().clone() for name, t in self.tensors.items()}
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            save_file(tensors, scratch, metadata={_HEADER_KEY: text})

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        try:
            with safe_open(path, framework="pt") as file:
                header = json.loads((file.metadata() or {})[_HEADER_KEY])
                # Copies, since Windows cannot replace a file that is still mapped.
                tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            version = header.pop("format_version")
        except (SafetensorError, OSError, KeyError, ValueError):
            raise InputError(
                f"{path} is not an unknot checkpoint. Delete it or choose another path."
            ) from None
        if version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer unknot. Upgrade to resume from it.")
        return cls(**(_from_format_1(header) if version == 1 else header), tensors=tensors)

    def part(self, prefix: str) -> dict[str, Tensor]:
        """The state of the "network", the "method" or "adam"."""
        named = ((key.partition("."), tensor) for key, tensor in self.tensors.items())
        return {name: tensor for (owner, _, name), tensor in named if owner == prefix}

    def require_identity(self, identity: dict[str, Any], path: Path) -> None:
        ours = json.loads(json.dumps(identity))
        if changed := [name for name, value in self.identity.items() if ours.get(name) != value]:
            raise InputError(
                f"{path} belongs to a run with another {', '.join(changed)}. "
                "Restore that to resume, or delete the file to start again."
            )


def _from_format_1(header: dict[str, Any]) -> dict[str, Any]:
    identity = header["identity"]
    if identity.get("protocol") != "paper":
        identity["protocol"] = "standardised"
    if re.search("'doubled'|'joint'", identity["method_options"]):  # They can no longer be given.
        del identity["method_options"]
    note = _FORMAT_1_NOTE.format(step=header["step"], protocol=identity["protocol"])
    return header | {"notes": [*header["notes"], note]}
