"""Office-Caltech's photographs through a frozen encoder: accuracy, estimates, speed and memory.

    python benchmarks/photographs.py [accuracy] [skewed] [speed] [memory] [--image-size 126]

The first run embeds 2,533 images, which takes minutes on a CPU. Later ones use the cache.
"""

import argparse
import time
from functools import partial
from itertools import permutations

import numpy as np
import torch
from _embeddings import IMAGE_MODEL as MODEL
from _embeddings import photographs
from _left_out import policies, using
from _tasks import SHARED, skew
from _timing import header, peak_gigabytes, row
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import unknot
from unknot.deep import Encoder
from unknot.estimate._policy import shipped

IMAGES = SHARED / "data" / "office_caltech10" / "images"


def accuracy(image_size, skewed=False):
    for title, policy in {"Without them": policies()["office"], "Shipped": shipped()}.items():
        print(f"\nThe policy: {title.lower()}")
        with using(policy):
            _accuracy(photographs(image_size), skewed)


def _accuracy(domains, skewed):
    print("\nHalf of the target's classes thinned to 15%\n" if skewed else "\nWhole targets\n")
    header("Pair", "Logistic", "Standardised", "unknot", "Estimate", "Its range", "Cause")
    results = []
    for seed, (source, target) in enumerate(permutations(domains, 2)):
        X, y = domains[source]
        X_target, y_target = skew(*domains[target], seed) if skewed else domains[target]
        logistic = LogisticRegression(max_iter=2000)
        peers = (logistic, make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)))
        model = unknot.AutoAdapter().fit(X, y, X_target=X_target)
        scores = [m.score(X_target, y_target) for m in (*(p.fit(X, y) for p in peers), model)]
        estimate = model.estimated_accuracy_
        results.append(100 * np.array([*scores, estimate.value, estimate.low, estimate.high]))
        cells = [f"{value:.1f}" for value in results[-1]]
        row(f"{source} → {target}", *cells[:4], " to ".join(cells[4:]), model.shift_.cause)
    plain, scaled, ours, value, low, high = np.transpose(results)
    row("Mean", *(f"{column.mean():.1f}" for column in (plain, scaled, ours, value)), "", "")
    print(
        f"\nWorst pair: {np.min(ours - plain):+.1f} beside logistic regression, and "
        f"{np.min(ours - scaled):+.1f} beside it on standardised features. The estimate errs "
        f"by {np.abs(value - ours).mean():.1f} on average, and its range holds in "
        f"{np.sum((low <= ours) & (ours <= high))} of {len(ours)}, "
        f"at a width of {np.mean(high - low):.0f}."
    )


def speed(_):
    """At the model's own size, with no cache. Rounds alternate, so both meet the same load."""
    from transformers import AutoImageProcessor, AutoModel

    paths = sorted(IMAGES.glob("amazon/*/*.jpg"))[::30]
    processor, network = AutoImageProcessor.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL)

    @torch.inference_mode()
    def plain(paths):
        batches = (paths[start : start + 32] for start in range(0, len(paths), 32))
        images = ([Image.open(path).convert("RGB") for path in batch] for batch in batches)
        outputs = (network(**processor(batch, return_tensors="pt")) for batch in images)
        return torch.cat([output.pooler_output for output in outputs]).numpy()

    ours = Encoder(MODEL, device="cpu", cache=False).fit().transform
    print(
        f"\nThe embeddings differ by at most {np.abs(plain(paths[:2]) - ours(paths[:2])).max():g}"
    )
    seconds = {plain: [], ours: []}
    for work in [plain, ours] * 3:
        wall, cpu = time.perf_counter(), time.process_time()
        work(paths)
        seconds[work].append((time.perf_counter() - wall, time.process_time() - cpu))
    print()
    header("Images a second", "By the clock", "By CPU time")
    for name, work in (("A plain loop", plain), ("Encoder", ours)):
        row(name, *(f"{len(paths) / best:.2f}" for best in np.min(seconds[work], axis=0)))


def memory(_):
    """Run it alone, since the peak is the process's. A small size keeps it quick."""
    paths = sorted(IMAGES.glob("*/*/*.jpg"))
    encoder = Encoder(MODEL, image_size=28, cache=False).fit()
    header("Files", "Peak memory, GB")
    for count in (100, len(paths)):
        encoder.transform(paths[:count])
        row(count, f"{peak_gigabytes():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["accuracy", "skewed", "speed"])
    parser.add_argument("--image-size", type=int)
    arguments = parser.parse_args()
    parts = {"accuracy": accuracy, "speed": speed, "memory": memory}
    parts["skewed"] = partial(accuracy, skewed=True)
    for part in arguments.parts:
        parts[part](arguments.image_size)
