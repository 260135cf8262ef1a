"""Whole-number keys for ships, places and courses, and counting by them."""

from hashlib import blake2b

import numpy as np
import polars as pl

from trajad_core.ais.steps import changes
from trajad_core.detectors.contract import SHIP_KEY


def of_ships(table: pl.DataFrame) -> np.ndarray:
    """A hash of each trajectory's MMSI. Tracks that come from model files of format 1 rely on this one."""
    if SHIP_KEY in table.columns:
        return table[SHIP_KEY].to_numpy()
    digests = (blake2b(str(mmsi).encode(), digest_size=8).digest() for mmsi in table["mmsi"])
    return np.frombuffer(b"".join(digests), "<i8")


def of_courses(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    """The nearest of eight points of the compass."""
    return np.rint(np.arctan2(north, east) * (4 / np.pi)).astype(np.int64) % 8


def mixed(*parts: np.ndarray) -> np.ndarray:
    """One well-scattered key for several whole numbers."""
    key = np.zeros(len(parts[0]), np.int64)
    for part in parts:
        key = (key + part) * 0x5851F42D4C957F2D
        key ^= key >> 29
    return key


def grouped(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stable order that brings equal `mixed` keys together, and where in it each group begins."""
    # Sorting plain numbers is many times faster than a stable argsort, so the index is kept in the low bits.
    bits = len(keys).bit_length()
    packed = np.sort(keys >> bits << bits | np.arange(len(keys)))
    return packed & ((1 << bits) - 1), changes(packed >> bits)


def times_seen(keys: np.ndarray) -> np.ndarray:
    """How many earlier elements have the same `mixed` key."""
    (order, begins), index = grouped(keys), np.arange(len(keys))
    seen = np.empty_like(index)
    seen[order] = index - np.maximum.accumulate(index * begins)
    return seen


def find(rising: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted key lies among sorted ones, or -1."""
    if not len(rising):
        return np.full(len(wanted), -1)
    at = np.minimum(np.searchsorted(rising, wanted), len(rising) - 1)
    return np.where(rising[at] == wanted, at, -1)
