"""Logs of the runs of a sweep."""

import json

import numpy as np


def rewards(seed, top=0.8, count=300, noise=0.03):
    """It rises from 0.1 and levels off at `top`."""
    learned = 1 - np.exp(-np.arange(count) / 60)
    return 0.1 + (top - 0.1) * learned + noise * np.random.default_rng(seed).normal(size=count)


def lines(**curves):
    rows = enumerate(zip(*curves.values(), strict=True), 1)
    entries = ({"step": n, **dict(zip(curves, map(float, row), strict=True))} for n, row in rows)
    return [json.dumps(entry).encode() + b"\n" for entry in entries]
