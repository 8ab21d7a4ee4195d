"""Rock hyrax swarm optimisation (RHSO) over feature masks, and the random search it must beat."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from apkscan.training import progress

Mask = NDArray[np.bool_]
#: What a mask costs; lower is better.
Fitness = Callable[[Mask], float]

AGENTS = 20
GENERATIONS = 100
_MAX_TURN_DEGREES = 90
#: How many bits of an agent that sits on the leader flip in a move, on average.
_FLIPS_AT_REST = 3


class Search(NamedTuple):
    """The best mask found, and the best fitness at the start and after each generation."""

    mask: Mask
    convergence: list[float]


def size_penalised(error: Callable[[Mask], float], alpha: float = 0.99) -> Fitness:
    """Paper 1's equation 10: `alpha` weighs the error, and the rest the share of features kept."""
    return lambda mask: alpha * error(mask) + (1 - alpha) * float(mask.mean())


def rhso(
    fitness: Fitness,
    features: int,
    *,
    seed: int,
    agents: int = AGENTS,
    generations: int = GENERATIONS,
) -> Search:
    """Minimise `fitness` with `agents * (generations + 1)` evaluations.

    Each agent circles the leader, and keeps a move unless it is worse. As printed, the paper's move
    only shrinks positions, so here it acts on the distance to the leader; docs/papers.md says more.
    """
    random = np.random.default_rng(seed)
    masks = _random_masks(random, agents, features)
    costs = np.array([fitness(mask) for mask in masks])
    angles = random.uniform(0, 360, agents)
    convergence = [float(costs.min())]
    with progress.steps("rhso", generations) as step:
        for _ in range(generations):
            for agent in range(agents):
                moved = _move(random, masks[agent], masks[costs.argmin()], angles[agent])
                cost = fitness(moved)
                if cost <= costs[agent]:
                    masks[agent], costs[agent] = moved, cost
            turns = random.uniform(-_MAX_TURN_DEGREES, _MAX_TURN_DEGREES, agents)
            angles = np.clip(angles + turns, 0, 360)
            convergence.append(float(costs.min()))
            step(f"fitness {costs.min():.5f} with {masks[costs.argmin()].sum()} of {features}")
    return Search(masks[costs.argmin()], convergence)


def random_search(
    fitness: Fitness,
    features: int,
    *,
    seed: int,
    agents: int = AGENTS,
    generations: int = GENERATIONS,
) -> Search:
    """The best of as many masks as `rhso` evaluates, each drawn as it draws its first ones."""
    masks = _random_masks(np.random.default_rng(seed), agents * (generations + 1), features)
    costs = np.array([fitness(mask) for mask in masks])
    return Search(
        masks[costs.argmin()], np.minimum.accumulate(costs)[agents - 1 :: agents].tolist()
    )


def _random_masks(random: np.random.Generator, count: int, features: int) -> Mask:
    masks = random.random((count, features)) < 0.5
    masks[np.arange(count), random.integers(features, size=count)] = True
    return masks


def _move(random: np.random.Generator, mask: Mask, leader: Mask, degrees: float) -> Mask:
    """A step on a circle: one part goes toward the leader, and the other sideways, at random."""
    pull, radius = random.random(2)
    angle = np.radians(degrees)
    toward = (pull + radius * abs(np.cos(angle))) * (mask != leader)
    sideways = np.pi * radius * abs(np.sin(angle)) * min(_FLIPS_AT_REST / len(mask), 0.25)
    # A V-shaped transfer function: the longer the step along a bit, the likelier it flips.
    moved: Mask = mask ^ (random.random(len(mask)) < np.tanh(toward + sideways))
    return moved if moved.any() else mask
