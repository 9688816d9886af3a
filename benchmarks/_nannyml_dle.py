"""Run NannyML's DLE on a log, in its own environment, and print each batch's MAE as JSON.

Batch 0 is the reference. The time is for estimating all the others in one call, once fitted.
"""

import json
import sys
import time
import warnings

import nannyml
import pandas as pd

warnings.simplefilter("ignore")
pd.set_option("future.infer_string", False)  # NannyML cannot encode Arrow strings.
log = pd.read_csv(sys.argv[1])
features = [name for name in log if name not in ("batch", "y", "predicted")]
reference, later = log[log.batch == 0].copy(), log[log.batch > 0].drop(columns="y")
# A year for each batch makes NannyML's chunks the batches, whatever their sizes.
reference["time"] = pd.to_datetime([f"{1980 + row % 6}-06-01" for row in range(len(reference))])
later["time"] = pd.to_datetime([f"{2000 + batch}-06-01" for batch in later.batch])
estimator = nannyml.DLE(
    feature_column_names=features,
    y_pred="predicted",
    y_true="y",
    timestamp_column_name="time",
    metrics=["mae"],
    chunk_period="Y",
).fit(reference)
times = []
for _ in range(3):
    started = time.process_time()
    result = estimator.estimate(later)
    times.append(time.process_time() - started)
table = result.filter(period="analysis").to_df().tail(later.batch.nunique())
estimates = table["mae"]["value"].astype(float).tolist()
print(json.dumps({"estimates": estimates, "seconds": min(times)}))
