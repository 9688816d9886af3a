"""The default method: self-training that assumes nothing about the target's class mix."""

import math
from typing import Literal, get_args

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unknot._checks import check_choice
from unknot._errors import InputError
from unknot.deep.data._inputs import Domain, Inputs
from unknot.deep.methods._base import Method, Recipe, TrainingBatch
from unknot.deep.methods._guard import PROBE_ROWS, Guard
from unknot.deep.methods._spreading import NeighbourTeacher
from unknot.deep.networks._network import Activations, Network

Teacher = Literal["auto", "transport", "neighbours"]
_WARM_UPS = {"transport": 0.2, "neighbours": 0.5}
_SHORTEST_WARM_UP = 300  # Steps, but at most half of the run.
_RAMP = 0.1  # The share of the run over which the transport term fades in.
_REVIEWS, _SHORTEST_INTERVAL = 16, 20
_MIX_UPDATE = 0.3  # How far each review moves the mix toward the current predictions.
_SCALINGS = 10  # The plan only weights a loss, so a fixed, small number is enough.
_TOO_WEAK = (
    "Training used the source alone: the network gets only {:.0%} of it right, too little to adapt "
    "safely. Train for more steps, or use a stronger network."
)


class Untangled(Method):
    """After a source-only warm-up, a teacher labels target rows, and the network learns those.

    The teacher must know something that the network does not. With augmented images it is a
    transport plan from a source batch, reweighted to the estimated target mix, to a clean target
    batch, whose cost the network pays on an augmented view. Other inputs have no such view, and
    the plan would only harden the network's mistakes. There it is each row's target neighbours.

    Parameters
    ----------
    weight : float
        Of the target's term.
    warm_up : float, optional
        The share of the steps that train on the source alone: by default 0.2 before transport, and
        0.5 before neighbours.
    reg : float
        The entropic regularisation of the plan, or of the neighbours' labels.
    source_penalty, target_penalty : float
        The price of leaving each marginal, per unit of KL. A firm source keeps one class from
        swallowing others. A loose target lets doubtful rows count for less.
    feature_weight : float
        Of the cosine distance between features, beside the cross-entropy.
    guard : bool
        Whether to watch transport for merging classes, and go back if they do.
    least_accuracy : float
        The warm-up goes on until the network gets this share of its own training rows right. A
        weaker one would mostly teach itself its mistakes.
    teacher : {"auto", "transport", "neighbours"}
        "auto" chooses as above. The penalties and ``feature_weight`` belong to transport.
    """

    recipe = Recipe(steps=2400, learning_rate=5e-3, schedule="cosine", augment=True)
    mix: Tensor
    """The estimate of the target's class proportions. Zero until adaptation begins."""
    started: Tensor
    """The progress at which adaptation began. Infinite before that, and after an alarm."""

    def __init__(
        self,
        weight: float = 1.5,
        warm_up: float | None = None,
        reg: float = 0.3,
        source_penalty: float = 5.0,
        target_penalty: float = 1.0,
        feature_weight: float = 0.3,
        guard: bool = True,
        least_accuracy: float = 0.8,
        teacher: Teacher = "auto",
    ) -> None:
        super().__init__()
        check_choice("teacher", teacher, get_args(Teacher))
        is_share = warm_up is None or 0 < warm_up < 1
        if not (is_share and min(reg, source_penalty, target_penalty) > 0):
            raise InputError("warm_up must lie between 0 and 1; reg and the penalties above 0.")
        self.weight = weight
        self.warm_up = warm_up
        self.reg = reg
        self.penalties = source_penalty, target_penalty
        self.feature_weight = feature_weight
        self.guarded = guard
        self.least_accuracy = least_accuracy
        self.teacher = teacher
        self._known_start: float | None = None  # Spares each step a wait for the device.

    def prepare(self, network: Network, example: Activations) -> None:
        if self.teacher == "auto":
            self.teacher = "transport" if self.augments_images else "neighbours"
        if self.teacher == "transport":
            self.guard = Guard(network)
        else:
            self.neighbours = NeighbourTeacher(network, example)
        self.register_buffer("mix", torch.zeros(example.logits.shape[1]))
        self.register_buffer("started", torch.tensor(math.inf))

    def objective(self, network: Network, batch: TrainingBatch, augment: nn.Module) -> Tensor:
        if self._known_start is None:
            self._known_start = float(self.started)
        ramp = min(1.0, (batch.progress - self._known_start) / _RAMP)
        if ramp <= 0:
            return self.risk(network(augment(batch.source)), batch.labels)
        clean = network.infer(batch.target) if self.teacher == "transport" else None
        source, target = network.both(augment(batch.source), augment(batch.target))
        if clean is None:
            labels = (self.neighbours(batch.target) / self.reg).softmax(1)
            target_loss = F.cross_entropy(target.logits, labels)
        else:
            with torch.no_grad():
                plan = self.plan(self._cost(source, batch.labels, clean), batch.labels)
            target_loss = (plan * self._cost(source, batch.labels, target)).sum()
        return self.risk(source, batch.labels) + ramp * self.weight * target_loss

    def plan(self, cost: Tensor, labels: Tensor) -> Tensor:
        """Unbalanced entropic transport of mass 1, from source rows weighted to the mix."""
        log_count = (labels[:, None] == labels).sum(1, keepdim=True).log()
        log_a = self.mix.clamp_min(1e-6).log()[labels, None] - log_count
        log_b = -math.log(cost.shape[1])
        log_kernel = -cost / self.reg - log_count + log_b
        row_power, column_power = (penalty / (penalty + self.reg) for penalty in self.penalties)
        v = column_power * (log_b - log_kernel.logsumexp(0, keepdim=True))
        for _ in range(_SCALINGS):
            u = row_power * (log_a - (log_kernel + v).logsumexp(1, keepdim=True))
            v = column_power * (log_b - (log_kernel + u).logsumexp(0, keepdim=True))
        return (log_kernel + u + v).flatten().softmax(0).view_as(cost)

    def review(
        self, network: Network, source: Domain, target: Inputs, step: int, steps: int
    ) -> str | None:
        warm_up = self.warm_up or _WARM_UPS[self.teacher]
        first = max(math.ceil(warm_up * steps), min(_SHORTEST_WARM_UP, steps // 2))
        interval = max(_SHORTEST_INTERVAL, math.ceil((steps - first) / _REVIEWS))
        if not (step == first or (step > first and (steps - step) % interval == 0)):
            return None
        self._known_start = None
        has_begun = bool(self.started.isfinite())
        is_warming_up = not (has_begun or self.mix.any())
        if not (is_warming_up or (has_begun and self.teacher == "transport")):
            return None
        accuracy = _accuracy(network, source)
        if is_warming_up and accuracy < self.least_accuracy:
            return _TOO_WEAK.format(accuracy) if step == steps else None
        if self.teacher == "neighbours":
            # Once only: labels drawn again from a network that has learnt them would drift.
            self.neighbours.fit(network, target)
            self.started.fill_(step / steps)
            return None

        # Sharpened as in the plan, or the doubts of common classes would inflate the rare ones.
        outputs = (network.read(target, target.spread(PROBE_ROWS)) / self.reg).softmax(1)
        evidence = outputs.argmax(1), accuracy, step
        if is_warming_up:
            self.mix.copy_(outputs.mean(0))
            self.started.fill_(step / steps)
            self.guard.start(network, *evidence)
            return None
        self.mix.lerp_(outputs.mean(0).to(self.mix), _MIX_UPDATE)
        alarm = self.guard.check(network, *evidence) if self.guarded else None
        if alarm is not None:
            self.started.fill_(math.inf)
        return alarm

    def _cost(self, source: Activations, labels: Tensor, target: Activations) -> Tensor:
        similarity = F.normalize(source.features) @ F.normalize(target.features).T
        return self.losses(target).T[labels] + self.feature_weight * (1 - similarity)


def _accuracy(network: Network, source: Domain) -> float:
    assert source.labels is not None
    rows = source.inputs.spread(PROBE_ROWS // 4)
    predicted = network.read(source.inputs, rows, is_source=True).argmax(1).numpy()
    return float((predicted == source.labels[rows]).mean())
