"""``unknot demo``: handwritten digits, written with another pen and in another mix."""

from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl
from scipy import ndimage

from unknot import io, persist
from unknot._errors import InputError
from unknot._typing import Floats, Ints
from unknot.jobs._adapt import adapt
from unknot.jobs._pick import pick
from unknot.jobs._summary import Summary
from unknot.jobs.inputs import Fitting

_FULL_INK = 16
_STARTS = {
    "source.csv": b"id,pixel_1_1,",
    "target.csv": b"id,pixel_1_1,",
    "to-label.csv": b"row,digit,id,pixel_1_1,",
}


class Demo(NamedTuple):
    """Both runs, and the accuracies that the digits which neither saw then show."""

    first: Summary
    second: Summary
    unadapted: float
    adapted: float
    taught: float


def demo(out: Path, seed: int = 0) -> Demo:
    """Write two tables into ``out`` and adapt, first without target labels and then with a few."""
    source_path, target_path, sheet = paths = [str(out / name) for name in _STARTS]
    for path in paths:
        _refuse_replacing_other_data(Path(path))
    from sklearn.datasets import load_digits  # No other command should wait for this.

    digits = load_digits()
    rng = np.random.default_rng(seed)
    source, target = np.array_split(rng.permutation(len(digits.target)), 2)
    target = target[(digits.target[target] < 5) | (rng.random(len(target)) < 0.5)]
    truth, pixels = digits.target[target], _table(target, _marker(digits.images[target]))
    with io.staged(out) as folder:
        labelled = _table(source, digits.images[source]).with_columns(digit=digits.target[source])
        labelled.write_csv(folder / "source.csv")
        pixels.write_csv(folder / "target.csv")

    def run(folder: Path, *labels: str) -> tuple[Summary, Any]:
        typed = ["unknot", "adapt", source_path, "--target", target_path, "--label", "digit"]
        typed += ["--out", str(folder), *(word for path in labels for word in ("--labels", path))]
        options = io.Reading(label="digit"), Fitting(seed=seed, labels=labels)
        summary = adapt([source_path], target_path, *options, folder, typed)
        return cast("Summary", summary), persist.load(folder / "model.unknot")

    first, model = run(out)
    Path(sheet).unlink(missing_ok=True)
    pick(out / "model.unknot", target_path, Path(sheet), 100, io.Dialect(), seed=seed)
    rows = pl.read_csv(sheet)
    rows.with_columns(digit=truth[picked := rows["row"] - 1]).write_csv(sheet)
    second, taught = run(out / "with-labels", sheet)
    return Demo(
        first,
        second,
        unadapted=np.mean(model.estimator.predict_source_only(pixels.drop("id")) == truth),
        adapted=np.mean(model.predict(pixels) == truth),
        taught=np.delete(taught.predict(pixels) == truth, picked).mean(),
    )


def _refuse_replacing_other_data(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if not file.read(100).startswith(_STARTS[path.name]):
                raise InputError(f"The demo would overwrite {path}. Choose another --out.")


def _marker(images: Floats) -> Floats:
    """Redraw with a broad, pale marker that smears to the right."""
    smeared = ndimage.correlate1d(images, [0.8, 1, 0], axis=2, mode="constant")
    return 0.7 * ndimage.gaussian_filter(smeared, (0, 0.5, 0)).clip(0, _FULL_INK)


def _table(ids: Ints, images: Floats) -> pl.DataFrame:
    pixels = {
        f"pixel_{row + 1}_{column + 1}": images[:, row, column].round().astype(int)
        for row, column in np.ndindex(*images.shape[1:])
    }
    return pl.DataFrame({"id": ids, **pixels})
