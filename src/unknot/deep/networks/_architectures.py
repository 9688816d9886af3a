"""The paper's networks. Each is scaling, a trunk, hidden layers and a linear head."""

import math
from collections import OrderedDict
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from unknot._errors import InputError
from unknot._labels import describe
from unknot.deep.networks._network import Network
from unknot.deep.networks._pretrained import pretrained_resnet18

Layers = list[nn.Module]


def _mlp(channels: int, as_in_paper: bool) -> tuple[Layers, Layers]:
    return [], [*_dense(200), *_dense(100)]


def _small_cnn(channels: int, as_in_paper: bool) -> tuple[Layers, Layers]:
    convolution = partial(nn.Conv2d, kernel_size=3, padding=1 if as_in_paper else 0)
    return [convolution(channels, 32), *_pool(), convolution(32, 64), *_pool()], _dense(128)


def _lenet(channels: int, as_in_paper: bool) -> tuple[Layers, Layers]:
    trunk: Layers = [nn.Conv2d(channels, 6, 5, padding=2), nn.ReLU(), nn.AvgPool2d(2)]
    trunk += [nn.Conv2d(6, 16, 5), nn.ReLU(), nn.AvgPool2d(2)]
    return trunk, [*_dense(120), *_dense(84)]


def _conv1(channels: int, as_in_paper: bool) -> tuple[Layers, Layers]:
    convolution = partial(nn.Conv2d, kernel_size=3, padding=1) if as_in_paper else _he_convolution
    trunk: Layers = []
    for before, width in ((channels, 32), (32, 64), (64, 128)):
        trunk += [convolution(before, width), nn.ReLU(), convolution(width, width), *_pool()]
    return trunk, _dense(128)


def _he_convolution(before: int, after: int) -> nn.Conv2d:
    """Six layers of PyTorch's default weights start with outputs that are nearly all alike."""
    layer = nn.Conv2d(before, after, 3, padding=1)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def _conv2(channels: int, as_in_paper: bool) -> tuple[Layers, Layers]:
    dropout = nn.Dropout() if as_in_paper else nn.Dropout2d()
    trunk: Layers = [nn.Conv2d(channels, 64, 5), nn.BatchNorm2d(64), *_pool()]
    trunk += [nn.Conv2d(64, 50, 5), nn.BatchNorm2d(50), dropout, *_pool()]
    hidden: Layers = [nn.LazyLinear(100), nn.BatchNorm1d(100), nn.ReLU(), nn.Dropout()]
    return trunk, [*hidden, nn.Linear(100, 100), nn.BatchNorm1d(100), nn.ReLU()]


def _dense(width: int) -> Layers:
    return [nn.LazyLinear(width), nn.ReLU()]


def _pool() -> Layers:
    # ReLU and max-pooling commute, and in this order ReLU has a quarter of the work.
    return [nn.MaxPool2d(2), nn.ReLU()]


_FROM_SCRATCH: dict[str, Callable[[int, bool], tuple[Layers, Layers]]] = {
    "mlp": _mlp,
    "small_cnn": _small_cnn,
    "lenet": _lenet,
    "conv1": _conv1,
    "conv2": _conv2,
}
NETWORKS = (*_FROM_SCRATCH, "resnet18")


def highest_learning_rate(network: str | nn.Module) -> float:
    """A cap on a method's default rate, for networks that are deep, pretrained or unknown."""
    if isinstance(network, nn.Module) or network == "conv1":
        return 1e-3
    return 1e-4 if network == "resnet18" else math.inf


class Standardise(nn.Module):
    """Centres and scales by the source: images as a whole, other inputs column by column.

    With ``raw_pixels``, images are not centred, and are scaled only if they go beyond 1.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, sample: Tensor, raw_pixels: bool) -> None:
        super().__init__()
        scale, mean = torch.std_mean(sample, dim=None if sample.ndim == 4 else 0, correction=0)
        if raw_pixels and sample.ndim == 4:
            scale, mean = sample.abs().max().clamp_min(1.0), torch.zeros(())
        self.register_buffer("mean", mean)
        self.register_buffer("scale", torch.where(scale > 1e-6 * mean.abs(), scale, 1.0))

    def forward(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) / self.scale


def build(
    name: str, sample: Tensor, n_classes: int, *, as_in_paper: bool = False, download: bool = True
) -> Network:
    """The network called ``name``, sized and scaled for inputs like ``sample``.

    With ``as_in_paper``, pixels, padding, dropout and first weights are those of Koç et al.
    Without ``download`` a pretrained network gets random weights, for a caller that has its own.
    """
    if name not in NETWORKS:
        raise InputError(f"There is no network {name!r}. Choose from {describe(NETWORKS)}.")
    if name != "mlp" and sample.ndim != 4:
        raise InputError(f"{name} needs images. For rows of features, use network='mlp'.")
    if name == "resnet18":
        return pretrained_resnet18(sample, n_classes, raw_pixels=as_in_paper, download=download)

    trunk, hidden = _FROM_SCRATCH[name](sample.shape[1], as_in_paper)
    module = nn.Sequential(
        OrderedDict(
            scale=Standardise(sample, raw_pixels=as_in_paper),
            trunk=nn.Sequential(*trunk, nn.Flatten()),
            hidden=nn.Sequential(*hidden),
            head=nn.LazyLinear(n_classes),
        )
    )
    network = Network(module, "hidden", "trunk" if trunk else None)
    try:
        network.infer(sample[:2])  # Sizes the lazy layers.
    except RuntimeError:
        raise InputError(
            f"Images of {sample.shape[2]}×{sample.shape[3]} are too small for {name}. "
            "Enlarge them to 16×16, or use network='mlp'."
        ) from None
    if trunk:
        with torch.no_grad():
            network.feature_maps = tuple(nn.Sequential(*trunk).eval()(sample[:2]).shape[1:])
    network.is_from_scratch = network.is_resizable = True
    return network.train()


def double_last_hidden(network: Network) -> bool:
    """Make the last hidden layer of one of our architectures twice as wide. The head stays."""
    if not network.is_resizable:
        return False
    hidden = network.module.get_submodule("hidden")
    assert isinstance(hidden, nn.Sequential)
    last = max(index for index, layer in enumerate(hidden) if isinstance(layer, nn.Linear))
    width, before = hidden[last].get_parameter("weight").shape
    hidden[last] = nn.Linear(before, 2 * width)
    if isinstance(hidden[last + 1], nn.BatchNorm1d):
        hidden[last + 1] = nn.BatchNorm1d(2 * width)
        if list(network.source_statistics.buffers()):
            network.separate_domains()
    return True
