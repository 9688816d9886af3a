"""Run NannyML's default alerts on nights of 400 rows, in its own environment. Prints JSON.

Night -1 is the reference.
"""

import json
import sys
import warnings

import nannyml
import pandas as pd

warnings.simplefilter("ignore")
log = pd.read_csv(sys.argv[1], low_memory=False)
reference, later = log[log.night < 0], log[log.night >= 0].reset_index(drop=True)
columns = [name for name in log if name not in ("night", "y", "decision")]
outputs = {"y_pred_proba": "score", "y_pred": "decision", "y_true": "y", "metrics": ["recall"]}
outputs |= {"problem_type": "classification_binary", "chunk_size": 400}
drift = nannyml.UnivariateDriftCalculator(columns, chunk_size=400).fit(reference)
results = {
    "drift": drift.calculate(later),
    "estimated": nannyml.CBPE(**outputs).fit(reference).estimate(later.drop(columns="y")),
    "realised": nannyml.PerformanceCalculator(**outputs).fit(reference).calculate(later),
}
alerts = {}
for name, result in results.items():
    table = result.filter(period="analysis").to_df()
    own = table[[column for column in table if column[-1] == "alert"]]
    alerts[name] = own.fillna(False).astype(bool).any(axis=1).tolist()
print(json.dumps(alerts))
