"""resnet18 from a local folder, which stands for the hub."""

import numpy as np
import pytest
import torch

import unknot
from unknot.deep import DeepAdapter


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
