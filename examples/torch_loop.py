"""A Wasserstein term and a bound monitor in your own PyTorch loop."""

import torch
from torch import nn
from torch.nn import functional as F

from unknot.deep import BoundMonitor, wasserstein_loss


def draw(drift):
    """Three classes. The second feature is the cleaner one, but it drifts."""
    labels = torch.randint(3, (64,))
    rows = labels[:, None] - 1 + torch.randn(64, 2) * torch.tensor([0.2, 0.05])
    return rows + torch.tensor([0.0, drift]), labels


torch.manual_seed(0)
network = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 3))
optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
monitor = BoundMonitor(max_rows=512)

for epoch in range(5):
    weight = 0.0 if epoch < 2 else 1.0
    for _ in range(40):
        (source, labels), (target, target_labels) = draw(0.0), draw(1.0)
        source_outputs, target_outputs = network(source), network(target)
        shift = wasserstein_loss(source_outputs, target_outputs)
        loss = F.cross_entropy(source_outputs, labels) + weight * shift
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        # Target labels are optional here. They show the entanglement, and never reach the loss.
        monitor.update(source_outputs, labels, target_outputs, target_labels)

    d = monitor.compute()
    print(
        f"weight {weight}: shift {d.marginal_distance:.2f}, "
        f"entanglement {d.label_entanglement:.2f}, target accuracy {d.target_accuracy:.0%}"
    )
