import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import unknot
from unknot._progress import listening
from unknot.deep import DeepAdapter, Method, TrainingError
from unknot.deep.training._checkpoint import Checkpoint

SAMPLE = Path(__file__).with_name("checkpoint-v1.safetensors")


def interrupt(model, task, step):
    def stop(description, done, total):
        if description == "Training" and done == step and total != done:
            raise KeyboardInterrupt

    with listening(stop), pytest.raises(KeyboardInterrupt):
        model.fit(task.X, task.y, task.Xt)


@pytest.mark.parametrize(
    ("method", "options", "protocol"),
    [
        ("dann", {}, "paper"),
        ("reverse_kl", {}, "standardised"),
        ("untangled", {"least_accuracy": 0}, None),
        ("untangled", {"teacher": "neighbours", "least_accuracy": 0}, None),
    ],
)
def test_a_resumed_run_ends_exactly_where_an_unbroken_one_does(
    method, options, protocol, bars, tmp_path
):
    def model(**more):
        settings = {"record_every": 4, "method_options": options, "protocol": protocol}
        return DeepAdapter("conv2", method, 12, 8, **settings, **more)

    unbroken = model().fit(bars.X, bars.y, bars.Xt)
    path = tmp_path / "run.safetensors"
    interrupt(model(checkpoint=path), bars, step=10)
    assert Checkpoint.read(path).step == 8
    totals = []
    with listening(lambda description, done, total: totals.append(total)):
        resumed = model(checkpoint=path).fit(bars.X, bars.y, bars.Xt)
    assert totals[0] == 4
    assert resumed.history_ == unbroken.history_
    np.testing.assert_array_equal(resumed.predict_proba(bars.Xt), unbroken.predict_proba(bars.Xt))


def test_a_checkpoint_of_another_run_is_refused(drift, tmp_path):
    model = DeepAdapter("mlp", "wrr", 2, checkpoint=tmp_path / "run").fit(
        drift.X, drift.y, drift.Xt
    )
    with pytest.raises(unknot.InputError, match="another data"):
        model.fit(drift.X + 1, drift.y, drift.Xt)
    with pytest.raises(unknot.InputError, match="another learning_rate"):
        model.set_params(learning_rate=0.1).fit(drift.X, drift.y, drift.Xt)


def test_another_kind_of_file_is_refused_and_kept(drift, tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(unknot.InputError, match="not an unknot checkpoint"):
        DeepAdapter("mlp", "erm", 2, checkpoint=path).fit(drift.X, drift.y)
    assert path.read_text() == "mine"


class BlowsUp(Method):
    def penalty(self, step):
        return step.target.logits.mean() * (torch.inf if step.progress >= 0.5 else 0)


def test_a_loss_that_is_not_finite_stops_and_keeps_the_last_good_state(drift, tmp_path):
    model = DeepAdapter("mlp", BlowsUp, 10, checkpoint=tmp_path / "run", record_every=2)
    with pytest.raises(TrainingError, match=r"step 6 of 10.*learning_rate.*at step 4"):
        model.fit(drift.X, drift.y, drift.Xt)
    kept = Checkpoint.read(tmp_path / "run")
    assert kept.step == 4
    assert all(tensor.isfinite().all() for tensor in kept.tensors.values())


def sample_run(checkpoint):
    """The run whose first half is in SAMPLE."""
    layer = nn.Linear(1, 2)
    for weights in layer.parameters():
        nn.init.zeros_(weights)
    return DeepAdapter(layer, "erm", 4, 4, checkpoint=checkpoint, record_every=2)


def test_the_first_format_still_resumes(tmp_path):
    X, y = np.array([[-2.0], [-1.0], [1.0], [2.0]]), [0, 0, 1, 1]
    assert Checkpoint.read(SAMPLE).step == 2
    with pytest.warns(unknot.UnknotWarning, match="earlier unknot"):
        resumed = sample_run(shutil.copy(SAMPLE, tmp_path)).fit(X, y)
    np.testing.assert_allclose(
        resumed.predict_proba(X), sample_run(None).fit(X, y).predict_proba(X), atol=1e-6
    )


def test_a_model_file_of_the_first_format_still_predicts():
    falling = 255 * np.eye(16, dtype=np.uint8)
    model = unknot.load(SAMPLE.with_name("model-v1.unknot"))
    assert model.predict(np.stack([falling, falling[::-1]])).tolist() == ["down", "up"]
