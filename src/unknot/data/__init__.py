"""Users' rows as numbers: column roles, encoding, weighted samples and folds."""

from unknot.data._cells import as_text, fold
from unknot.data._dates import are_dates, read_dates, without_time
from unknot.data._feature import Feature
from unknot.data._images import are_pixels, as_seen, from_array, opened
from unknot.data._rare_strings import is_digest
from unknot.data._role_steps import ROW_ID
from unknot.data._roles import is_id_name
from unknot.data._sampling import resample, sample_rows

__all__ = [
    "ROW_ID",
    "Feature",
    "are_dates",
    "are_pixels",
    "as_seen",
    "as_text",
    "fold",
    "from_array",
    "is_digest",
    "is_id_name",
    "opened",
    "read_dates",
    "resample",
    "sample_rows",
    "without_time",
]
