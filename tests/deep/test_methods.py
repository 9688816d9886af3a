import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.distributions import Normal
from torch.nn import functional as F

import unknot
from unknot.deep import DeepAdapter, Method, Step
from unknot.deep.methods import METHODS, is_oracle, make_method
from unknot.deep.methods._dann import reverse_gradient
from unknot.deep.methods._reverse_kl import _log_densities
from unknot.deep.networks._network import Activations
from unknot.deep.training._checkpoint import Checkpoint
from unknot.deep.training._randomness import seeded


def fit(task, method, steps=150, **settings):
    y_target = task.yt if isinstance(method, str) and is_oracle(method) else None
    model = DeepAdapter("mlp", method, steps, record_every=steps, **settings)
    return model.fit(task.X, task.y, task.Xt, y_target=y_target)


def step_of(source, labels, target):
    def outputs(rows):
        return Activations(*[torch.tensor(rows, dtype=torch.float32)] * 4)

    return Step(outputs(source), torch.tensor(labels), outputs(target), 0.5)


@pytest.fixture(scope="module")
def source_only(drift):
    return fit(drift, "erm")


def test_erm_learns_the_source_and_is_misled_by_the_drift(source_only, drift):
    assert source_only.score(drift.X, drift.y) > 0.99
    assert source_only.score(drift.Xt, drift.yt) < 0.6


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("wrr", {}),
        ("wrr", {"p": 1, "blur": None, "on": "probabilities", "weight": 3.0}),
        ("wrr", {"loss": "euclidean", "p": 1}),
        ("wrr", {"loss": "squared_euclidean", "kappa": 2.0}),
        ("wrr", {"distance": "kl"}),
        ("jdot", {"feature_weight": 0.1, "label_weight": 0.1}),
        ("jdot", {"feature_weight": 0.1, "label_weight": 0.1, "squared": True, "blur": 0.3}),
        ("mmd", {"squared": True}),
        ("reverse_kl", {}),
        ("lje", {}),
        ("cc", {}),
    ],
)
def test_each_method_undoes_a_drift_that_defeats_erm(method, options, source_only, drift):
    accuracy = fit(drift, method, method_options=options).score(drift.Xt, drift.yt)
    assert accuracy > source_only.score(drift.Xt, drift.yt) + 0.2


def test_dann_is_its_published_objective():
    """The loss and both players' gradients, against the game written out with no reversal."""
    generator = torch.Generator().manual_seed(0)
    source, target = (torch.randn(6, 3, generator=generator) + shift for shift in (0, 2))
    step = Step(
        *(Activations(*[source.requires_grad_()] * 4), None, Activations(*[target] * 4)), 0.07, 0.05
    )
    dann = make_method("dann")
    with seeded(torch.device("cpu"), 0):
        dann.prepare(None, step.source)
    players = [source, *dann.parameters()]
    got = dann.penalty(step)
    # Each domain has a pass, and so batch statistics, of its own.
    want = sum(
        F.cross_entropy(dann.discriminator(rows), torch.full([6], domain))
        for domain, rows in enumerate((source, target))
    )
    torch.testing.assert_close(got, want)
    in_features, *in_weights = torch.autograd.grad(want, players)
    strength = 2 / (1 + math.exp(-10 * (0.07 + 0.05))) - 1
    torch.testing.assert_close(
        torch.autograd.grad(got, players), (-strength * in_features, *in_weights)
    )


@pytest.mark.parametrize("method", ["dann", "cdan", "mcc", "mmd"])
def test_at_their_defaults_the_others_undo_a_milder_drift(method, source_only, drift):
    """They refine the source's boundaries, so most target rows must start on the right side."""
    task = drift.milder
    assert fit(task, method).score(task.Xt, task.yt) > source_only.score(task.Xt, task.yt) + 0.2


def test_appendix_fs_discriminator_convolves_the_feature_maps(bars, tmp_path):
    options = {"discriminator": "convolutional", "width": 4}
    model = DeepAdapter("lenet", "dann", 2, 8, method_options=options, checkpoint=tmp_path / "run")
    model.fit(bars.X, bars.y, bars.Xt)
    weights = Checkpoint.read(tmp_path / "run").part("method").values()
    assert {w.shape[:2] for w in weights if w.ndim == 4} == {(4, 16), (4, 4)}
    with pytest.raises(unknot.InputError, match="small_cnn"):
        model.set_params(network="mlp", checkpoint=None).fit(bars.X, bars.y, bars.Xt)


def test_mcc_is_zero_for_sure_predictions_and_largest_for_even_ones():
    mcc = make_method("mcc", {"temperature": 2.0})
    sure, even, mild = ([[k, 0], [0, k]] for k in (99, 0, 2 * math.log(3)))
    penalties = [mcc.penalty(step_of(rows, [0, 1], rows)).item() for rows in (sure, even, mild)]
    assert penalties == pytest.approx([0, 0.5, 2 * 0.75 * 0.25], abs=1e-6)


@pytest.mark.parametrize("protocol", ["paper", "standardised"])
def test_mmd_does_not_trap_the_deepest_network_at_a_constant(protocol, bars):
    model = DeepAdapter("conv1", "mmd", 60, batch_size=16, record_every=60, protocol=protocol)
    assert model.fit(bars.X, bars.y, bars.Xt).score(bars.X, bars.y) > 0.9


def test_mmds_kernels_widen_with_the_outputs_but_never_narrow_with_them():
    tiny, near, far = (
        make_method("mmd").penalty(step_of([[0, 0]], [0], [[d, 0]])).item() for d in (1e-3, 10, 1e3)
    )
    assert near == pytest.approx(far)
    assert tiny < 0.01 * near


@pytest.mark.parametrize("method", METHODS)
def test_the_seed_alone_decides_the_result(method, drift):
    first, again, other = (
        fit(drift, method, 8, random_state=seed).predict_proba(drift.Xt) for seed in (3, 3, 4)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("method", [name for name in METHODS if not is_oracle(name)])
def test_only_oracles_take_target_labels(method, drift):
    with pytest.raises(unknot.InputError, match="never trains on target labels"):
        DeepAdapter("mlp", method, 1).fit(drift.X, drift.y, drift.Xt, y_target=drift.yt)


@pytest.mark.parametrize("method", ["lje", "cc"])
def test_oracles_need_target_labels(method, drift):
    with pytest.raises(unknot.InputError, match="is an oracle"):
        DeepAdapter("mlp", method, 1).fit(drift.X, drift.y, drift.Xt)


def test_dann_trains_its_discriminator_and_the_features_against_each_other():
    step = step_of([[0, 1], [1, 2], [0, 3]], [0] * 3, [[2, 1], [3, 0], [2, 2]])
    dann, features = make_method("dann"), step.target.trunk.requires_grad_()
    with seeded(torch.device("cpu"), 0):
        dann.prepare(None, step.source)
    (start := dann.penalty(step)).backward()
    with torch.no_grad():
        features -= 0.01 * features.grad
        assert (fooled := dann.penalty(step)) > start
        for weights in dann.parameters():
            weights -= 0.01 * weights.grad
        assert dann.penalty(step) < fooled


def test_gradient_reversal_keeps_values_and_flips_gradients():
    values = torch.tensor([1.0, -2.0], requires_grad=True)
    passed = reverse_gradient(values, 0.5)
    passed.sum().backward()
    assert passed.tolist() == [1.0, -2.0]
    assert values.grad.tolist() == [-0.5, -0.5]


def test_kappa_scales_the_risk_by_its_square_and_the_distance_once():
    wrr = make_method("wrr", {"kappa": 2.0, "loss": "squared_euclidean", "blur": None})
    step = step_of([[1, 3]], [0], [[1, 7]])
    assert wrr.risk(step.source, step.labels).item() == pytest.approx(4 * 9)
    assert wrr.penalty(step).item() == pytest.approx(2 * 16 / 2)


def test_kl_form_on_a_pure_translation():
    source = [[-1, 0], [1, 0], [0, -1], [0, 1]]
    step = step_of(source, [0] * 4, np.add(source, [2, 0]).tolist())
    kl = 2**2 / (2 * (2 / 3 + 0.01))
    assert make_method("wrr", {"distance": "kl"}).penalty(step).item() == pytest.approx(kl**0.5)


def test_eq_19_takes_the_smaller_kl_or_the_mean_of_both():
    step = step_of([[-1], [1]], [0, 0], [[-3], [3]])
    ratio = 18.01 / 2.01
    both = [(r - 1 - math.log(r)) / 2 for r in (ratio, 1 / ratio)]
    kl, js = (make_method("wrr", {"distance": name}).penalty(step).item() for name in ("kl", "js"))
    assert (kl, js) == pytest.approx((min(both) ** 0.5, np.mean(both) ** 0.5), rel=1e-4)


def test_jdot_pays_one_norm_over_all_matched_pairs():
    step = step_of([[0, 0], [9, 0]], [0, 1], [[9, 4], [0, 3]])
    options = {"feature_weight": 1.0, "label_weight": 0.0}
    assert make_method("jdot", options).penalty(step).item() == pytest.approx(5)
    squared = make_method("jdot", options | {"squared": True})
    assert squared.penalty(step).item() == pytest.approx((9 + 16) / 2)


def test_appendix_fs_jdot_plans_by_sinkhorn():
    options = {"feature_weight": 1.0, "label_weight": 0.0, "squared": True, "blur": 1.0}
    step = step_of([[0, 0], [1, 0]], [0, 1], [[0, 0], [1, 0]])
    assert make_method("jdot", options).penalty(step).item() == pytest.approx(1 / (1 + math.e))


def test_jdot_pairs_by_label_when_features_cost_nothing():
    jdot = make_method("jdot", {"feature_weight": 0.0, "label_weight": 1.0})
    step = step_of([[0, 0], [0, 0]], [0, 1], [[0, math.log(3)], [math.log(3), 0]])
    assert jdot.penalty(step).item() == pytest.approx(-math.log(0.75))


def test_mmd_between_two_points():
    penalty = make_method("mmd", {"gammas": [0.5, 2]}).penalty(step_of([[0, 0]], [0], [[3, 0]]))
    assert penalty.item() == pytest.approx(4 - 2 * (math.exp(-1.5) + math.exp(-6)))


def test_cc_takes_the_worst_class_with_over_five_rows_in_both_batches():
    labels = [0] * 6 + [1] * 6 + [2] * 5
    moves = np.array([[0, 1], [0, 3], [0, 90]])[labels]
    step = step_of(np.zeros((17, 2)), labels, moves)
    penalty = make_method("cc").penalty(replace(step, target_labels=step.labels))
    assert penalty.item() == pytest.approx(3**2 / 2, rel=1e-4)


def test_reverse_kl_densities_agree_with_torch():
    points, mean, scale = torch.rand(3, 5, 4, generator=torch.Generator().manual_seed(0)) + 0.5
    expected = Normal(mean, scale).log_prob(points[:, None]).sum(2) + 2 * math.log(2 * math.pi)
    torch.testing.assert_close(_log_densities(points, mean, scale), expected)


def test_outputs_fitted_to_one_hot_labels_are_projected_not_squashed():
    probabilities = make_method("erm", {"loss": "euclidean"}).probabilities
    projected = probabilities(torch.tensor([[0.9, 0.3, -0.4]]))
    torch.testing.assert_close(projected, torch.tensor([[0.8, 0.2, 0.0]]))


class MeanMatching(Method):
    def penalty(self, step):
        return (step.source.logits.mean(0) - step.target.logits.mean(0)).square().sum()


def test_a_new_method_is_one_class(source_only, drift):
    accuracy = fit(drift, MeanMatching).score(drift.Xt, drift.yt)
    assert accuracy > source_only.score(drift.Xt, drift.yt) + 0.2


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("coral", {}, "method must be one of"),
        ("wrr", {"reg": 1}, "no option 'reg'"),
        ("wrr", {"loss": "hinge"}, "loss must be one of"),
    ],
)
def test_unknown_names_are_refused(method, options, message):
    with pytest.raises(unknot.InputError, match=message):
        make_method(method, options)
