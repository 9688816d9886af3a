"""Costs that span many digits, and tensors as a network gives them."""

import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from unknot import ConvergenceWarning, diagnose
from unknot.transport import sinkhorn_divergence, solve


def clusters(seed, sizes, offsets, d=3, weighted=False):
    """Clusters of equal mass on both sides, so that each is a problem of its own."""
    rng, parts = np.random.default_rng(seed), []
    for offset in offsets:
        x, y = (rng.normal(size=(n, d)) + offset * np.eye(d)[0] for n in sizes)
        a, b = (rng.dirichlet(np.ones(n)) if weighted else np.full(n, 1 / n) for n in sizes)
        parts.append((x, y, a, b))
    return parts, [np.concatenate(column) for column in zip(*parts, strict=True)]


def assert_solved_like_each_cluster(parts, whole, metric="sqeuclidean"):
    want = np.mean([ot.emd2(a, b, cdist(x, y, metric), numItermax=10**8) for x, y, a, b in parts])
    result = solve(*whole, metric)
    assert result.converged
    assert result.cost == pytest.approx(want, rel=1e-7)
    assert result.gap <= 1e-7 * want


@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.lists(st.integers(3, 12), min_size=1, max_size=3, unique=True),
    st.integers(1, 30),
    st.booleans(),
    st.sampled_from(["sqeuclidean", "euclidean", "cityblock"]),
)
def test_far_clusters_cost_what_they_cost_apart(seed, digits, d, weighted, metric):
    offsets = [0, *(10.0**k for k in digits)]
    assert_solved_like_each_cluster(*clusters(seed, (12, 9), offsets, d, weighted), metric)


@pytest.mark.parametrize(
    ("sizes", "offsets", "weighted"),
    [((520, 520), (0, 1e6), False), ((400, 300), (0, 1e5, 1e11), True)],
)
def test_far_clusters_in_column_generation(sizes, offsets, weighted):
    assert_solved_like_each_cluster(*clusters(0, sizes, offsets, weighted=weighted))


def test_a_long_thin_cloud_is_not_taken_for_a_line():
    assert_solved_like_each_cluster(*clusters(0, (30, 30), (0, 1e15), d=2), "euclidean")


def test_a_gap_below_the_rounding_of_the_potentials_is_not_claimed():
    _, (x, y, a, b) = clusters(0, (30, 30), (0, 1e6))
    a[0], a[-1] = a[0] + 2e-9, a[-1] - 2e-9  # So a mass of 1e-9 crosses, at a cost of 1e12.
    with pytest.warns(ConvergenceWarning, match="float64"):
        result = solve(x, y, a, b, "sqeuclidean")
    assert not result.converged
    assert result.cost == pytest.approx(1000, rel=0.01)
    assert solve(x, y, a, b, "sqeuclidean", tol=1e-4).converged


@pytest.mark.parametrize("offset", [1e6, 1e8])
def test_entropic_transport_between_far_clusters(offset):
    parts, whole = clusters(0, (260, 260), (0, offset))
    apart = [solve(*part, "sqeuclidean", 1.0) for part in parts]
    result = solve(*whole, "sqeuclidean", 1.0)
    assert result.converged
    assert result.cost == pytest.approx(np.mean([part.cost for part in apart]), rel=1e-5)
    # Keeping to two blocks costs log 2 of KL.
    objective = np.mean([part.objective for part in apart]) + np.log(2)
    assert result.objective == pytest.approx(objective, rel=1e-5)


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_tensors_give_what_their_values_give(dtype):
    torch = pytest.importorskip("torch")
    drawn = torch.rand(2, 20, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    x, y = drawn.to(getattr(torch, dtype))
    u, v = (cloud.detach().double().numpy() for cloud in (x, y))
    want = solve(u, v, u[:, 0], v[:, 0]).cost
    assert solve(x, y, x[:, 0], y[:, 0]).cost == want
    assert solve(list(x), y.to_sparse(), list(x[:, 0]), y[:, 0]).cost == want
    assert sinkhorn_divergence(x, y, reg=x.max()) == sinkhorn_divergence(u, v, reg=u.max())

    def learnt(p, q):
        return torch.cdist(torch.tensor(p, requires_grad=True), torch.tensor(q))

    assert solve(x, y, metric=learnt).cost == pytest.approx(solve(u, v).cost)

    outputs, labels = x.softmax(1), torch.arange(20) % 3
    plain = outputs.detach().double().numpy()
    got = diagnose(outputs, labels, outputs, list(labels))
    assert got.oracle_bound == diagnose(plain, labels.numpy(), plain, labels.numpy()).oracle_bound


@pytest.mark.parametrize("metric", ["sqeuclidean", lambda u, v: cdist(u, v, "sqeuclidean")])
def test_far_clusters_when_the_costs_are_not_stored(metric, monkeypatch):
    monkeypatch.setattr("unknot.transport.exact._shortlist._STORED_ENTRIES", 0)
    parts, whole = clusters(0, (400, 300), (0, 1e5, 1e11), weighted=True)
    want = np.mean([solve(*part, "sqeuclidean").cost for part in parts])
    result = solve(*whole, metric)
    assert result.converged
    assert result.cost == pytest.approx(want, rel=1e-7)
