import numpy as np
import pytest
import torch

import unknot
from unknot.deep import DeepAdapter
from unknot.deep.data._augment import _warp, make_augmentation
from unknot.deep.methods._guard import worst_sign
from unknot.deep.methods._spreading import spread
from unknot.deep.methods._untangled import Untangled
from unknot.deep.training._randomness import seeded

CPU = torch.device("cpu")


def blobs(counts, offset, seed):
    """Round classes three apart on a line, moved along it by ``offset``."""
    y = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(0, 0.45, (len(y), 2))
    return np.c_[3 * y + offset, np.zeros(len(y))] + noise, y


@pytest.mark.filterwarnings("ignore:Adaptation was stopped")
@pytest.mark.parametrize(
    ("augment", "teacher", "gain"),
    [(True, "transport", 0.05), (False, "transport", 0.05), (False, "neighbours", 0.03)],
)
def test_it_gains_under_a_label_shift_where_fixed_marginals_lose(augment, teacher, gain):
    (X, y), (Xt, yt) = blobs([200] * 3, 0, seed=0), blobs([450, 100, 50], 1.1, seed=1)
    model = DeepAdapter(
        "mlp", steps=300, augment=augment, record_every=300, protocol="standardised"
    )
    accuracy = {
        method: model.set_params(method=method, method_options=options).fit(X, y, Xt).score(Xt, yt)
        for method, options in {"erm": {}, "wrr": {}, "untangled": {"teacher": teacher}}.items()
    }
    assert accuracy["wrr"] < accuracy["erm"] < accuracy["untangled"] - gain


@pytest.mark.parametrize(
    ("shape", "augment", "teacher"),
    [((4, 4), True, "transport"), ((4, 4), False, "neighbours"), ((16,), True, "neighbours")],
)
def test_transport_teaches_only_where_there_is_a_second_view(shape, augment, teacher):
    X = np.random.default_rng(0).random((6, *shape))

    def predictions(name):
        options = {"least_accuracy": 0, "teacher": name}
        model = DeepAdapter("mlp", steps=8, augment=augment, method_options=options)
        return model.fit(X, np.arange(6) % 2, X[:3]).predict_proba(X).tolist()

    assert [n for n in ("transport", "neighbours") if predictions(n) == predictions("auto")] == [
        teacher
    ]


def clusters(counts):
    y = torch.repeat_interleave(torch.tensor(counts))
    noise = torch.randn(len(y), len(counts), generator=torch.Generator().manual_seed(0))
    return torch.eye(len(counts))[y] + 0.1 * noise, y


@pytest.mark.parametrize("counts", [[100, 100], [300, 20], [20, 300]])
def test_spreading_restores_a_class_that_never_wins_however_common_it_is(counts):
    features, y = clusters(counts)
    logits = torch.tensor([[8.0, 0.0], [1.0, 0.0]])[y]
    assert spread(features, logits).argmax(1).tolist() == y.tolist()


def test_spreading_outvotes_stray_mistakes_and_invents_no_absent_class():
    features, y = clusters([200, 100, 0])
    predicted = y.where(torch.arange(300) % 10 > 0, 1 - y)
    logits = 8 * torch.eye(3)[predicted]
    assert (spread(features, logits).argmax(1) == y).float().mean() > 0.99


def test_links_that_ignore_the_classes_overrule_no_prediction():
    places = torch.randn(600, 8, generator=torch.Generator().manual_seed(0))
    y = torch.arange(600) % 10
    assert torch.equal(spread(places, 12 * torch.eye(10)[y]).argmax(1), y)


def test_a_mistaken_row_that_is_near_to_all_does_not_convert_them():
    places = torch.cat([torch.ones(1, 60), 1 + 4 * torch.eye(60)])
    logits = torch.tensor([[0.0, 9.0]] + [[9.0, 0.0]] * 60)
    assert spread(places, logits).argmax(1).tolist() == [0] * 61


def test_a_rare_class_that_overlaps_a_common_one_is_not_inflated():
    (X, y), (Xt, yt) = blobs([300] * 2, 0, seed=0), blobs([900, 100], 0, seed=1)
    X, Xt = (rows + np.random.default_rng(2).normal(0, 1.1, rows.shape) for rows in (X, Xt))
    model = DeepAdapter("mlp", steps=300, augment=False, record_every=300)
    alone, adapted = (model.fit(X, y, rows).score(Xt, yt) for rows in (None, Xt))
    assert adapted > alone - 0.02


def plan_for(mix, cost, labels, **options):
    method = Untangled(**options)
    method.mix = torch.tensor(mix)
    return method.plan(torch.tensor(cost), torch.tensor(labels))


def test_classes_send_the_estimated_mix_whatever_the_batch_holds():
    plan = plan_for([0.8, 0.2], np.ones((4, 5), np.float32), [0, 1, 1, 1], source_penalty=1e3)
    np.testing.assert_allclose(plan.sum(1), [0.8, *[0.2 / 3] * 3], atol=1e-3)


def test_a_target_row_unlike_every_class_receives_little():
    plan = plan_for([0.5, 0.5], [[0.0, 9.0, 5.0], [9.0, 0.0, 5.0]], [0, 1])
    np.testing.assert_allclose(plan, [[0.5, 0, 0], [0, 0.5, 0]], atol=0.02)


BEFORE = torch.arange(1000) % 10


@pytest.mark.parametrize(
    ("after", "source_fall"),
    [
        (BEFORE.where(BEFORE != 4, 7), 0),
        (BEFORE.where(torch.arange(1000) >= 300, 8), 0),
        (BEFORE, 0.1),
    ],
)
def test_each_kind_of_collapse_raises_the_alarm(after, source_fall):
    assert worst_sign(BEFORE, after, source_fall)[0] >= 1


def test_rows_that_trade_classes_raise_no_alarm():
    traded = BEFORE.where(torch.arange(1000) >= 400, BEFORE ^ 1)
    assert worst_sign(BEFORE, traded, source_fall=0.01)[0] < 0.5


class Merging(Untangled):
    """Sabotaged, so that every target row is sent to class 0."""

    def plan(self, cost, labels):
        plan = (labels == 0)[:, None].expand_as(cost)
        return plan / plan.sum()


def test_the_guard_undoes_a_collapse():
    (X, y), (Xt, yt) = blobs([200] * 3, 0, seed=0), blobs([200] * 3, 0.3, seed=1)

    def fit(guard):
        options = {"guard": guard, "weight": 5.0, "teacher": "transport"}
        return DeepAdapter("mlp", Merging, 200, method_options=options, record_every=200).fit(
            X, y, Xt
        )

    assert fit(guard=False).score(Xt, yt) < 0.5
    with pytest.warns(unknot.UnknotWarning, match="went back to step"):
        guarded = fit(guard=True)
    assert guarded.score(Xt, yt) > 0.95
    assert len(guarded.notes_) == 1


def test_a_network_that_cannot_fit_the_source_does_not_adapt():
    (X, y), (Xt, _) = blobs([200] * 3, 0, seed=0), blobs([200] * 3, 1, seed=1)
    model = DeepAdapter("mlp", steps=60, record_every=60)
    noise = np.random.default_rng(0).permutation(y)
    with pytest.warns(unknot.UnknotWarning, match="source alone"):
        first, second = (model.fit(X, noise, rows).predict_proba(X) for rows in (Xt, Xt + 5))
    np.testing.assert_array_equal(first, second)


def test_the_warp_keeps_a_corner_mark_in_the_frame():
    images = torch.zeros(500, 1, 24, 24)
    images[:, :, 1:6, 1:6] = 1
    with seeded(CPU, 0):
        ink = _warp(images).sum((1, 2, 3)) / 25
    assert ink.min() > 0.2
    assert ink.std() > 0.2


@pytest.mark.parametrize("channels", [1, 3])
def test_augmentation_follows_the_scale_of_the_pixels(channels):
    images = torch.rand(8, channels, 12, 20, generator=torch.Generator().manual_seed(0))
    results = []
    for scaled in (images, 200 * images - 100):
        with seeded(CPU, 0):
            results.append(make_augmentation(scaled)(scaled))
    assert not torch.allclose(results[0], images, atol=0.1)
    torch.testing.assert_close(results[1], 200 * results[0] - 100, atol=0.1, rtol=0)
