"""Refit the policy from the table of evidence, and write it into the package.

    python benchmarks/fit_policy.py

`accuracy.py` and `monitoring.py` score it, each family with a policy that was fitted without it.
"""

import json
from pathlib import Path

from _policy_fitting import fit_policy, load

POLICY = Path(__file__).parents[1] / "src/unknot/estimate/policy.json"


def written(value, indent="\n"):
    """JSON, with each tree and each list of numbers on one line."""
    inner = indent + " "
    if isinstance(value, dict) and value:
        items = (f"{inner}{json.dumps(k)}: {written(v, inner)}" for k, v in value.items())
        return "{" + ",".join(items) + indent + "}"
    if isinstance(value, list) and isinstance(value[0], list):
        return "[" + ",".join(inner + written(item, inner) for item in value) + indent + "]"
    return json.dumps(value, separators=(",", ":"))


if __name__ == "__main__":
    POLICY.write_text(written(fit_policy(*load()).fitted) + "\n")
