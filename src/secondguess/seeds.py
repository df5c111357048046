"""Independent random streams from one seed."""

import numpy as np


def derive(seed: int, *path: int) -> int:
    """A seed for the stream at `path`. Unlike `seed + index`, neighbouring seeds share no stream."""
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1, np.uint64)[0] >> np.uint64(1))


def generator(seed: int, *path: int) -> np.random.Generator:
    return np.random.default_rng(derive(seed, *path))
