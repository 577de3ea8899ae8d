"""Trains the gate on examples."""

from __future__ import annotations

import torch

from .examples import Examples
from .network import GateNetwork, loss

BATCH = 1024
_RATE, _DECAY, _MOMENTUM = 4e-3, 0.05, 0.93


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Bring every singular value near 1 by Newton-Schulz steps, as in Muon (Jordan 2024)."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-9)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x.T if tall else x


def train(examples: Examples, n_steps: int, seed: int) -> GateNetwork:
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    *inputs, targets, _ = map(torch.from_numpy, examples)
    sample = torch.randint(len(targets), (20_000,))
    network = GateNetwork(inputs[0][sample], inputs[1][sample])
    # Muon moves the hidden layers' weights, and Adam the rest.
    hidden = {layer.weight: torch.zeros_like(layer.weight) for layer in network.layers[:-1]}
    others = [weights for weights in network.parameters() if weights not in hidden]
    adam = torch.optim.AdamW(others, _RATE, (0.9, 0.98), weight_decay=0.01)
    recent = 0.0
    for step in range(1, n_steps + 1):
        chosen = torch.randint(len(targets), (BATCH,))
        *parts, truth = (part.index_select(0, chosen).float() for part in (*inputs, targets))
        value = loss(network(*parts), truth)
        network.zero_grad()
        value.backward()
        if not torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0).isfinite():
            continue  # An example has overflowed.
        rate = adam.param_groups[0]["lr"] = _RATE * min(step / 100, 1 - step / (n_steps + 1))
        adam.step()
        with torch.no_grad():
            for weights, momentum in hidden.items():
                momentum.lerp_(weights.grad, 1 - _MOMENTUM)
                move = _orthogonalised(weights.grad.lerp(momentum, _MOMENTUM))
                weights.mul_(1 - rate * _DECAY).sub_(
                    move, alpha=rate * 0.2 * max(move.shape) ** 0.5
                )
        recent += min(value.item(), 5)
        if step % 1000 == 0:
            print(f"step {step:,} of {n_steps:,}: loss {recent / 1000:.4f}", flush=True)
            recent = 0.0
    network.commit()
    return network
