"""A stored `DeepAdapter` of format 1 or 2, in today's fields. Its weights decide its layers."""

from typing import Any


def adapter(fields: dict[str, Any], _node: object = None) -> dict[str, Any]:
    # The protocol "0.1", which format 1 implies, had the networks and pixels of "standardised".
    if "weights" in fields and fields.get("protocol_", "0.1") == "0.1":
        fields["protocol_"] = "standardised"
    if fields.get("protocol") == "0.1":
        fields["protocol"] = "standardised"
    if isinstance(fields.get("method"), str) and (options := fields.get("method_options")):
        options.pop("doubled", None)
        if options.get("discriminator") == "joint":
            del options["discriminator"]
    return fields
