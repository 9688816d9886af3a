"""The scikit-learn face of the trainer."""

import copy
import math
import os
import warnings
import zlib
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from unknot._checks import check_choice
from unknot._errors import InputError, ScaleWarning, UnknotWarning
from unknot._storable import storable
from unknot._typing import Array, Floats
from unknot.deep._probe import Probe, probabilities
from unknot.deep.data._augment import make_augmentation
from unknot.deep.data._domains import SourceDomain, unstack
from unknot.deep.data._inputs import Domain, Inputs
from unknot.deep.methods import make_method
from unknot.deep.methods._base import Method, Oracle, Recipe
from unknot.deep.methods._erm import ERM
from unknot.deep.networks import _architectures
from unknot.deep.networks._network import Network
from unknot.deep.training._checkpoint import Checkpoint
from unknot.deep.training._plan import PROTOCOLS, SCHEDULES, Plan
from unknot.deep.training._randomness import seeded
from unknot.deep.training._trainer import Trainer
from unknot.deep.training._workers import CPU, Workers, find_device

_LONGEST_HISTORY = 50
_RANGE_SLACK = 20  # A target this many times wider or narrower is in other units.
_AT_CHANCE = (
    "Even on the source, the network does hardly better than a guess. Train for more steps or, if "
    "the method's term has collapsed the outputs, lower its weight."
)


@storable("deep.adapter")
class DeepAdapter(ClassifierMixin, BaseEstimator):
    """Trains a neural network on a labelled source and an unlabelled target.

    Inputs are images (N, H, W) or (N, H, W, channels), rows (N, features), or a map-style torch
    ``Dataset`` of channels-first tensors. uint8 is read as 0 to 1.

    Parameters
    ----------
    network : str or torch.nn.Module
        ``mlp``, ``small_cnn``, ``lenet``, ``conv1``, ``conv2``, ``resnet18``, or a module that
        returns one raw output per class. A module is copied, never changed.
    method : str or type
        ``untangled``, ``erm``, ``wrr``, ``jdot``, ``dann``, ``mmd``, ``reverse_kl``, ``mcc``,
        ``cdan``, the oracles ``lje`` and ``cc``, or a subclass of `Method`.
    steps : int, optional
        How long to train. The method decides this, and any other setting that is left at None.
    batch_size : int
        Rows per domain, step and process.
    random_state : int or None
        Decides all randomness.
    epochs : int, optional
        In place of ``steps``. The ``protocol`` says how long an epoch is.
    learning_rate : float, optional
        Adam's rate.
    schedule : {"constant", "cosine"}, optional
        How that rate moves.
    augment : bool, optional
        Whether to perturb inputs at random in training.
    method_options : dict, optional
        Arguments for the method, such as ``{"loss": "euclidean"}``.
    feature_layer : str, optional
        The name of a module's last hidden layer.
    device : str
        ``"auto"``, ``"cpu"``, ``"cuda"``, ``"cuda:N"`` or ``"mps"``, for training and prediction.
    checkpoint : path, optional
        A file to write with each row of the history, and to resume from.
    record_every : int, optional
        Steps between rows of the history. By default an epoch, or as many as keep it to 50 rows.
    protocol : {"paper", "standardised"}, optional
        "paper" follows the code of Koç et al.: pixels from 0 to 1, their networks, and an epoch
        that ends with the smaller domain. "standardised", the default of ``untangled`` and of your
        own methods, standardises pixels, ends an epoch with the larger domain, and keeps batch
        norm's statistics for each domain. A resumed run keeps the protocol that it began with.
    shuffle : bool
        Whether each pass takes the rows in a new order.
    mixed_precision : bool
        Whether the network computes in bfloat16 in training. Weights and losses stay float32.
    n_jobs : int, optional
        Processes that load batches ahead, for a ``Dataset`` that is slow to read. -1 for all cores.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of `predict_proba`'s columns.
    proportions_ : ndarray
        The mean predicted probabilities on the target, given one.
    history_ : list of dict
        The figures of each recorded step.
    notes_ : list of str
        What happened in training that was worth a warning.
    network_ : torch.nn.Module
        The trained network. Its ``module`` is a plain PyTorch module.
    protocol_ : str
        The protocol that it was trained under.
    """

    classes_: Array
    proportions_: Floats
    input_shape_: tuple[int, ...]
    n_features_in_: int
    n_steps_: int
    history_: list[dict[str, Any]]
    notes_: list[str]
    protocol_: str
    weights: dict[str, Array]  # Only in a model file, where it stands for ``network_``.
    _adapted: bool
    _always_fitted = ("classes_", "weights")

    def __init__(
        self,
        network: str | nn.Module = "small_cnn",
        method: str | type[Method] = "untangled",
        steps: int | None = None,
        batch_size: int = 64,
        random_state: int | None = 0,
        *,
        epochs: int | None = None,
        learning_rate: float | None = None,
        schedule: str | None = None,
        augment: bool | None = None,
        method_options: dict[str, Any] | None = None,
        feature_layer: str | None = None,
        device: str = "auto",
        checkpoint: str | os.PathLike[str] | None = None,
        record_every: int | None = None,
        protocol: str | None = None,
        shuffle: bool = True,
        mixed_precision: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.network = network
        self.method = method
        self.steps = steps
        self.batch_size = batch_size
        self.random_state = random_state
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.augment = augment
        self.method_options = method_options
        self.feature_layer = feature_layer
        self.device = device
        self.checkpoint = checkpoint
        self.record_every = record_every
        self.protocol = protocol
        self.shuffle = shuffle
        self.mixed_precision = mixed_precision
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any = None,
        X_target: Any = None,
        sample_domain: Any = None,
        *,
        y_target: Any = None,
        eval_source: tuple[Any, Any] | None = None,
        eval_target: tuple[Any, Any] | None = None,
    ) -> "DeepAdapter":
        """Train. Without a target this is source-only training with the method's settings.

        Parameters
        ----------
        X : array_like or Dataset
            The source's inputs.
        y : array_like, optional
            Their labels. May be left out for a ``Dataset`` of (input, label) pairs.
        X_target : array_like or Dataset, optional
            The target's inputs.
        sample_domain : array_like, optional
            Negative for rows of ``X`` that belong to the target.
        y_target : array_like, optional
            For the oracles. Every other method refuses it.
        eval_source, eval_target : tuple, optional
            (inputs, labels) to compute the history on, in place of the training rows. They never
            affect the weights.

        Returns
        -------
        DeepAdapter
            This estimator.
        """
        X, y, X_target = unstack(X, y, X_target, sample_domain)
        source = SourceDomain.read(X, y)
        target = None if X_target is None else source.alike(X_target, y_target, "X_target")
        shown_source = source.alike(*eval_source, "eval_source") if eval_source else source.domain
        shown_target = source.alike(*eval_target, "eval_target") if eval_target else target
        sample = source.domain.inputs.sample()
        if target is not None:
            _warn_if_other_units(sample, target.inputs.sample())

        path = None if self.checkpoint is None else Path(self.checkpoint)
        saved = Checkpoint.read(path) if path and path.exists() else None
        method = make_method(self.method, self.method_options)
        _check_target_labels(method, target)
        protocol = self.protocol or (
            saved.identity["protocol"] if saved else method.recipe.protocol
        )
        check_choice("protocol", protocol, PROTOCOLS)
        workers = Workers.join(self.device)
        sizes = [len(domain.inputs) for domain in (source.domain, target) if domain is not None]
        plan = self._plan(method.recipe, protocol, sizes, workers)
        augmented = method.recipe.augment if self.augment is None else self.augment
        augment = make_augmentation(sample) if augmented else nn.Identity()
        if target is None:
            method = ERM(method.loss, method.on)
        method.augments_images = augmented and sample.ndim == 4
        stored = saved.part("network") if saved else None
        with seeded(CPU, plan.seed):
            network = self._build(method, protocol, sample, len(source.classes), stored)

        probe = Probe(network, method, shown_source, shown_target)
        trainer = Trainer(network, method, augment, source.domain, target, plan, workers)
        identity = {
            "network": self.network if isinstance(self.network, str) else repr(self.network),
            "method": type(method).__name__,
            "method_options": repr(sorted((self.method_options or {}).items())),
            "augment": augmented,
            "protocol": protocol,
            "data": [_fingerprint(domain) for domain in (source.domain, trainer.target) if domain],
            **asdict(plan),
            "processes": workers.size,
        }
        if path and saved:
            saved.require_identity(identity, path)
            trainer.restore(saved)
        n_jobs = effective_n_jobs(self.n_jobs) if self.n_jobs else 0
        trainer.run(probe.history_row, path, identity, n_jobs)
        if probe.is_at_chance is None:  # The checkpoint had finished already.
            with seeded(CPU, plan.seed):
                probe.history_row()
        if probe.is_at_chance:
            trainer.notes.append(_AT_CHANCE)

        self.classes_, self.input_shape_ = source.classes, source.domain.inputs.shape
        self.n_features_in_ = math.prod(self.input_shape_)
        self.network_, self._method, self._adapted = network, method, target is not None
        self.history_, self.notes_, self.n_steps_ = trainer.history, trainer.notes, plan.steps
        self.protocol_ = protocol
        self.__dict__.pop("proportions_", None)
        if target is not None:
            self.proportions_ = probabilities(network, method, target.inputs).mean(0)
        for note in self.notes_:
            warnings.warn(note, UnknotWarning, stacklevel=2)
        return self

    def predict_proba(self, X: Any, *, domain: str = "target") -> Floats:
        """Class probabilities, a row for each input, in the order of ``classes_``.

        For inputs like the source's, ``domain="source"`` takes its statistics in batch norm.
        """
        inputs = self._inputs(X)
        return probabilities(self._placed(), self._method, inputs, is_source=_is_source(domain))

    def predict(self, X: Any, *, domain: str = "target") -> Array:
        """The most probable label of each input. ``domain`` is as in `predict_proba`."""
        best = self.predict_proba(X, domain=domain).argmax(1)
        return self.classes_[best]

    def embed(self, X: Any, *, domain: str = "target") -> Floats:
        """The last hidden layer's values for each input. ``domain`` is as in `predict_proba`."""
        inputs = self._inputs(X)
        return self._placed().read(inputs, layer="features", is_source=_is_source(domain)).numpy()

    def _inputs(self, X: Any) -> Inputs:
        check_is_fitted(self)
        inputs = Inputs(X, "X")
        inputs.require_shape(self.input_shape_)
        return inputs

    def _placed(self) -> Network:
        """The network on ``device``. A model from a machine with a GPU still works without one."""
        try:
            device = find_device(self.device)
        except InputError:
            message = f"The device {self.device!r} is not available, so the CPU predicts."
            warnings.warn(message, UnknotWarning, stacklevel=3)
            device = CPU
        if self.network_.device.type != device.type or self.device.startswith("cuda:"):
            self.network_.place(device)
        return self.network_

    def _plan(self, recipe: Recipe, protocol: str, sizes: list[int], workers: Workers) -> Plan:
        for name, least in (("steps", 1), ("epochs", 1), ("batch_size", 2), ("record_every", 1)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) >= least):
                raise InputError(f"{name} must be an integer of at least {least}, not {value!r}.")
        if self.steps is not None and self.epochs is not None:
            raise InputError("Give steps or epochs, not both.")
        rate = self.learning_rate
        if rate is None:
            rate = min(recipe.learning_rate, _architectures.highest_learning_rate(self.network))
        if not rate > 0:
            raise InputError(f"learning_rate must be positive, not {rate!r}.")
        schedule = self.schedule or recipe.schedule
        check_choice("schedule", schedule, tuple(SCHEDULES))

        counts_epochs = self.steps is None and (self.epochs is not None or recipe.steps is None)
        rows = self.batch_size * workers.size
        if protocol == "paper":  # A run of so many steps cycles through the smaller domain.
            epoch = max(1, (min(sizes) if counts_epochs else max(sizes)) // rows)
        else:
            epoch = math.ceil(max(sizes) / rows)
        steps = self.steps or epoch * (self.epochs or 0) or recipe.steps or epoch * recipe.epochs
        if counts_epochs and self.epochs is None and (seen := steps * rows) < sizes[0]:
            warnings.warn(
                f"An epoch ends with the smaller domain, so training takes {steps} steps and sees "
                f"at most {seen:,} of the {sizes[0]:,} source rows. Pass steps for more.",
                UnknotWarning,
                stacklevel=3,
            )
        record_every = self.record_every or epoch * math.ceil(steps / epoch / _LONGEST_HISTORY)
        return Plan(
            steps=int(steps),
            steps_per_epoch=epoch,
            record_every=int(record_every),
            batch_size=int(self.batch_size),
            learning_rate=float(rate),
            schedule=schedule,
            seed=self._seed(workers),
            shuffle=bool(self.shuffle),
            restarts_each_epoch=protocol == "paper" and counts_epochs,
            mixed_precision=bool(self.mixed_precision),
        )

    def _seed(self, workers: Workers) -> int:
        if self.random_state is None and workers.size == 1:
            return int(np.random.default_rng().integers(2**32))
        if not isinstance(self.random_state, Integral) or self.random_state < 0:
            raise InputError(f"random_state must be an integer from 0, not {self.random_state!r}.")
        return int(self.random_state)

    def _build(
        self,
        method: Method,
        protocol: str,
        sample: Tensor,
        n_classes: int,
        stored: dict[str, Tensor] | None,
    ) -> Network:
        """An untrained network, with the layers that any ``stored`` weights are for."""
        if isinstance(self.network, nn.Module):
            if method.uses_features and self.feature_layer is None:
                raise InputError(
                    f"{type(method).__name__} reads the network's features. Set feature_layer to "
                    "the name of its last hidden layer, as named_modules() gives it."
                )
            network = Network(copy.deepcopy(self.network), self.feature_layer)
        else:
            # The default should take any input, and convolutions need images.
            name = "mlp" if self.network == "small_cnn" and sample.ndim == 2 else self.network
            network = _architectures.build(
                name, sample, n_classes, as_in_paper=protocol == "paper", download=stored is None
            )
            network.is_resizable &= "bottleneck.linear.weight" not in (stored or {})
        example = network.infer(sample[:2])
        if example.logits.shape[1:] != (n_classes,):
            raise InputError(
                f"The network returns shape {tuple(example.logits.shape[1:])} for each input, but "
                f"y has {n_classes} classes. Give its last layer one output per class."
            )
        if protocol != "paper" and method.uses_target:
            network.separate_domains()
        method.prepare(network, example)
        return network

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Plain values and arrays, so that a model file needs no pickle."""
        state = {k: v for k, v in vars(self).items() if k not in ("network_", "_method")}
        if self.checkpoint is not None:
            state["checkpoint"] = os.fspath(self.checkpoint)
        if hasattr(self, "network_"):
            weights = self.network_.state_dict().items()
            state["weights"] = {name: tensor.cpu().numpy().copy() for name, tensor in weights}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if (weights := self.__dict__.pop("weights", None)) is None:
            return
        stored = {name: torch.tensor(array) for name, array in weights.items()}
        method = make_method(self.method, self.method_options)
        self._method = method if self._adapted else ERM(method.loss, method.on)
        sample, n_classes = torch.zeros(2, *self.input_shape_), len(self.classes_)
        with seeded(CPU, 0):
            self.network_ = self._build(self._method, self.protocol_, sample, n_classes, stored)
        self.network_.load(stored)
        self.network_.eval().place(CPU)


def _is_source(domain: str) -> bool:
    check_choice("domain", domain, ("source", "target"))
    return domain == "source"


def _fingerprint(domain: Domain) -> list[int]:
    """Cheap evidence that a resumed run has the same data."""
    rows = domain.inputs.spread(16)
    with seeded(CPU, 0):  # A Dataset may transform its items at random.
        checksum = zlib.crc32(domain.inputs.take(rows).cpu().numpy().tobytes())
    labels = [] if domain.labels is None else domain.labels[rows].tolist()
    return [len(domain.inputs), checksum, *labels]


def _check_target_labels(method: Method, target: Domain | None) -> None:
    has_labels = target is not None and target.labels is not None
    name = type(method).__name__
    if isinstance(method, Oracle) and not has_labels:
        raise InputError(f"{name} is an oracle: pass X_target and its labels, y_target.")
    if has_labels and not isinstance(method, Oracle):
        raise InputError(
            f"{name} never trains on target labels, so it takes no y_target. To follow target "
            "accuracy in history_, pass eval_target=(X_target, y_target)."
        )


def _warn_if_other_units(source: Tensor, target: Tensor) -> None:
    ours, theirs = float(source.abs().max()), float(target.abs().max())
    if source.ndim == 4 and max(ours, theirs) > _RANGE_SLACK * min(ours, theirs):
        warnings.warn(
            f"Source pixels reach {ours:g} and target pixels {theirs:g}, counting uint8 as 0 to 1. "
            "Give both domains the same type and scale.",
            ScaleWarning,
            stacklevel=3,
        )
