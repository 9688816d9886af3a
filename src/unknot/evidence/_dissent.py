"""Find the sources whose labels do not go with the features as the other sources' labels do.

Each source is centred on its own, so that an offset between instruments is no dissent. The test is
linear, and costs one pass over the rows however many sources there are.
"""

import numpy as np
from scipy import sparse
from scipy.special import ndtri
from sklearn.covariance import shrunk_covariance

from unknot._typing import Array, Floats, Ints
from unknot.data._problem import Problem
from unknot.data._sampling import rows_of_each
from unknot.learners._embedding import Embedding, Topics
from unknot.learners._reference import Reference
from unknot.outcomes._batch import Batch
from unknot.outcomes._metrics import label_mass
from unknot.outcomes._numbers import OTHER_SCALE

_ROWS, _FEWEST_ROWS, _SHRINKAGE = 20_000, 30, 0.3
_LEAST_SHARE, _LEVEL = 0.25, 0.005
"""A source dissents if it has under this share of the usual agreement, and surely less than all."""


def dissenters(problem: Problem, seed: int) -> list[int]:
    """They are fewer than the others, which must agree among themselves."""
    if problem.n_sources < 3:
        return []
    sample = problem.sample(_ROWS, seed)[0]
    found = {*_odd_labels(sample), *_other_pattern(sample, seed)}
    return sorted(found) if 2 * len(found) < problem.n_sources else []


def _odd_labels(sample: Problem) -> list[int]:
    """The sources that have only one label, or numbers on quite another scale."""
    parts = [sample.truth[rows] for rows in rows_of_each(sample.domains)]
    spreads = np.array([part.std() for part in parts])
    usual, is_judged = np.median(spreads), np.array([len(part) >= _FEWEST_ROWS for part in parts])
    is_odd = spreads == 0
    if sample.amounts is not None:
        is_odd = (spreads * OTHER_SCALE < usual) | (spreads > OTHER_SCALE * usual)
    return np.flatnonzero(is_odd & is_judged & (usual > 0)).tolist()


def _other_pattern(sample: Problem, seed: int) -> list[int]:
    sizes = np.bincount(sample.domains)
    points = _centred(_points(sample, seed), sample.domains)
    labels = _centred(label_mass(sample.y, sample.n_classes), sample.domains)
    spread = shrunk_covariance(points.T @ points / len(points), _SHRINKAGE)
    points = np.linalg.solve(np.linalg.cholesky(spread + 1e-9 * np.eye(len(spread))), points.T).T

    rows = rows_of_each(sample.domains)
    # A source of a few rows, or of nearly one class, has no say and is not judged.
    voters = [s for s, own in enumerate(rows) if np.sum(labels[own] ** 2) > _FEWEST_ROWS / 4]
    ties = {s: points[rows[s]].T @ labels[rows[s]] / sizes[s] for s in voters}
    spreads = {s: labels[rows[s]].T @ labels[rows[s]] / sizes[s] for s in voters}

    def agreements(judged: Ints, others: list[int]) -> Floats:
        """For each source, the share of the others' pattern that it shows, and its error."""
        tie, spread, found = sum(ties[s] for s in others), sum(spreads[s] for s in others), []
        for s in judged:
            is_in = s in others
            means = (tie - is_in * ties[s]) @ np.linalg.pinv(spread - is_in * spreads[s], 1e-6)
            expected = labels[rows[s]] @ means.T
            terms = np.einsum("id,id->i", points[rows[s]], expected)
            whole = np.mean(np.sum(expected**2, axis=1)) + 1e-12
            found.append([terms.mean() / whole, terms.std() / np.sqrt(sizes[s]) / whole])
        return np.transpose(found)

    left: list[int] = []
    z = -ndtri(_LEVEL / max(len(voters), 1))
    while len(rest := [s for s in voters if s not in left]) > max(len(left) + 2, 2):
        shares, errors = agreements(np.array(rest), rest)
        worst = rest.pop(int(np.argmin(shares + z * errors)))
        (own,), (error,) = agreements(np.array([worst]), rest)
        shares, errors = agreements(np.array(rest), rest)
        usual, noise = np.median(shares), np.median(errors)
        is_apart = own < _LEAST_SHARE * usual and own + z * error < usual
        if not (is_apart and usual > z * noise / np.sqrt(len(rest))):
            break
        left.append(worst)
    return left


def is_unforeseen(batch: Batch, truth: Array, reference: Reference) -> bool:
    """Whether a model's outputs follow one source's labels far less than the others'."""
    own, y, outcome = reference.batch, reference.truth, reference.outcome
    if (is_miscoded := outcome.is_miscoded(own, y, batch, truth)) is not None:
        return is_miscoded
    assert reference.domains is not None
    usual = _correlation(*outcome.points(own, y), reference.domains)
    now = _correlation(*outcome.points(batch, truth), np.zeros(len(truth), int))
    return now < _LEAST_SHARE * usual


def _correlation(said: Floats, seen: Floats, domains: Ints) -> float:
    """Between outputs and labels, within the sources."""
    said, seen = _centred(said, domains), _centred(seen, domains)
    return float(np.sum(said * seen) / (np.linalg.norm(said) * np.linalg.norm(seen) + 1e-300))


def _centred(values: Floats, domains: Ints) -> Floats:
    members = sparse.csr_array((np.ones(len(domains)), (domains, np.arange(len(domains)))))
    return values - (members @ values / members.sum(axis=1)[:, None])[domains]


def _points(problem: Problem, seed: int) -> Floats:
    embedding = Embedding.fit(problem.X, problem.columns.cardinalities)
    points = embedding.points(problem.X).astype(float)
    if problem.X.sparse is None:
        return points
    topics = Topics.fit(embedding, problem.X, problem.X[:0], seed).of(problem.X)
    return np.c_[points, topics / (topics.std() + 1e-12)]
