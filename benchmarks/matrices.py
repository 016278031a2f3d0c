"""Planted decompositions, and how close an answer comes to them."""

import numpy as np


def planted(rows, columns, rank, share, seed=0, noise=0.0, missing=0.0, condition=1.0):
    """P, L and S. L has singular values near 1 and down by `condition`; S has entries of ±1."""
    random = np.random.default_rng(seed)
    left = random.normal(size=(rows, rank)) * np.geomspace(1, 1 / condition, rank)
    L = left @ random.normal(size=(rank, columns)) / np.sqrt(rows * columns)
    S = (random.random(L.shape) < share) * random.choice([-1.0, 1.0], L.shape)
    P = L + S + noise * random.normal(size=L.shape)
    gaps = random.random(L.shape) < missing
    return np.where(gaps, np.nan, P), L, S * ~gaps


def decaying(rows, columns, seed, rank=10, share=0.05):
    """Unit noise, condition number 100, and a weakest singular value of 3× the noise's largest."""
    random = np.random.default_rng(seed)
    noise = random.normal(size=(rows, columns))
    left, right = (np.linalg.qr(random.normal(size=(n, rank)))[0] for n in noise.shape)
    L = left * np.geomspace(300, 3, rank) * np.linalg.norm(noise, 2) @ right.T
    S = random.uniform(10, 20, L.shape) * random.choice([-1, 1], L.shape)
    S *= random.random(L.shape) < share
    return L + S + noise, L, S


def error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def f1(sparse, truth):
    found, true = sparse != 0, truth != 0
    return 2 * (found & true).sum() / (found.sum() + true.sum())


def default_weight(P):
    return (np.isfinite(P).mean() * max(P.shape)) ** -0.5
