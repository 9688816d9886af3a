"""Refit the policy from the table of evidence, and write it into the package.

    python benchmarks/fit_policy.py

`accuracy.py` and `monitoring.py` score it, each family with a policy that was fitted without it.
"""

import json
import re
from pathlib import Path

from _policy_fitting import fit_policy, load

POLICY = Path(__file__).parents[1] / "src/unknot/estimate/policy.json"

if __name__ == "__main__":
    text = json.dumps(fit_policy(*load()).fitted, indent=1)
    # A list of numbers stays on one line.
    text = re.sub(r"\[[^][{}]*]", lambda found: json.dumps(json.loads(found[0])), text)
    POLICY.write_text(text + "\n")
