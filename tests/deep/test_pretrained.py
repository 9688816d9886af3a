"""resnet18 from a local folder, which stands for the hub."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import unknot
from unknot.deep import DeepAdapter
from unknot.deep.networks._architectures import build


def test_pretrained_weights_are_loaded_and_a_saved_model_needs_no_hub(bars, tmp_path, monkeypatch):
    from transformers import ResNetConfig, ResNetForImageClassification

    config = ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512])
    published = ResNetForImageClassification(config)
    published.save_pretrained(tmp_path / "weights")
    monkeypatch.setenv("UNKNOT_RESNET18", str(tmp_path / "weights"))
    model = DeepAdapter("resnet18", "erm", 1, 4).fit(bars.X[:8], bars.y[:8])
    # One step of Adam moves a weight by the learning rate at most.
    first = (next(net.parameters()) for net in (model.network_.module.backbone, published))
    torch.testing.assert_close(*first, atol=1.01e-4, rtol=0)

    (tmp_path / "weights/model.safetensors").unlink()
    restored = DeepAdapter()
    restored.__setstate__(model.__getstate__())
    np.testing.assert_allclose(restored.predict_proba(bars.Xt), model.predict_proba(bars.Xt))
    with pytest.raises(unknot.InputError, match="UNKNOT_RESNET18"):
        model.fit(bars.X, bars.y)


def test_the_second_choice_of_weights_is_announced_and_read_by_timms_names(tmp_path, monkeypatch):
    def unit(convolution, normalisation, before, after, size):
        parts = ("weight", "bias", "running_mean", "running_var")
        weights[f"{convolution}.weight"] = torch.rand(after, before, size, size)
        weights.update({f"{normalisation}.{part}": torch.rand(after) for part in parts})

    weights = {"fc.bias": torch.rand(1000)}
    unit("conv1", "bn1", 3, 64, 7)
    for stage, (before, after) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        for block, position in ((0, 1), (0, 2), (1, 1), (1, 2)):
            names = (f"layer{stage}.{block}.{kind}{position}" for kind in ("conv", "bn"))
            unit(*names, before if (block, position) == (0, 1) else after, after, 3)
        if before != after:
            unit(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", before, after, 1)
    save_file(weights, tmp_path / "model.safetensors")

    def hub(repository, **_):
        if not repository.startswith("timm/"):
            raise FileNotFoundError(repository)
        return tmp_path

    monkeypatch.delenv("UNKNOT_RESNET18", raising=False)
    monkeypatch.setattr("huggingface_hub.snapshot_download", hub)
    with pytest.warns(unknot.UnknotWarning, match="starts from timm/"):
        network = build("resnet18", torch.rand(2, 3, 32, 32), 2)
    block = network.module.backbone.encoder.stages[2].layers[1]
    assert torch.equal(block.layer[0].convolution.weight, weights["layer3.1.conv1.weight"])
    assert torch.equal(block.layer[1].normalization.bias, weights["layer3.1.bn2.bias"])
