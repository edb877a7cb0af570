"""From significant boxes, which overlap and nest, to the few regions that explain them.

Boxes are taken finest first. Around each, the region is drawn where the difference is more than half as strong as
inside it. A box that is no longer significant without the regions drawn so far is explained, and is passed over.
Every region holds a whole significant box, so it can be false only if that box is, and it takes that box's p-value.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from wayfare.compare.family import Significant, odds
from wayfare.compare.stack import Box, box_of
from wayfare.compare.tree import Field
from wayfare.core.types import Array, Bools, Floats, Ints

_MARGIN = 12
_SMOOTHING = 1.2  # pixels
_COHESION = 4.0  # the log odds of being inside, for a pixel whose neighbours all are
_EDGE_COST = 0.75  # the log likelihood that a free outline must gain over a box, for each pixel of its edge
_CUT = 0.55  # of the level inside; a little over half, or outlines follow streaks of noise
_ALIKE = 1.6  # touching regions are one unless the first is this many times as strong
_ROUNDS = 6


def outline_regions(field: Field, found: Significant, *, removal: str | None = None) -> tuple[Ints, Floats]:
    """An image of region numbers over the field's box, from 1, and each region's adjusted p-value."""
    free = field.weights > 0
    labels = np.zeros(free.shape, np.int64)
    leak = _Leak(field, removal)
    p_values: dict[int, float] = {}
    for seed, direction in _unexplained(field, found, labels, leak):
        view, region = _grow(leak, direction / field.noise, free, seed)
        signal = np.tensordot(direction, field.effects[(slice(None), *view)], 1)
        if witness := _witness(found, signal, field.weights[view] > 0, labels[view], view, region, seed):
            region[_within(witness[0], view)] = True
            number = _like_neighbour(signal, labels[view], region & free[view]) or len(p_values) + 1
            p_values[number] = min(p_values.get(number, 1.0), witness[1])
        else:
            number = _like_neighbour(signal, labels[view], region)
        if number:
            region &= free[view]
            labels[view][region] = number
            free[view] &= ~region
            leak.remove(view, region)
    return labels, np.array(list(p_values.values()))


def patches(kinds: Ints, p_map: Floats) -> tuple[Ints, Floats]:
    """Number the patches of joined pixels of one kind, other than 0; and give the least p-value in each."""
    labels, count = np.zeros(kinds.shape, np.int64), 0
    for kind in np.unique(kinds[kinds > 0]):
        numbers, found = ndimage.label(kinds == kind)
        labels += np.where(numbers, numbers + count, 0)
        count += found
    p_values = np.ones(count)
    np.minimum.at(p_values, labels[labels > 0] - 1, p_map[labels > 0])
    return labels, p_values


def _unexplained(field: Field, found: Significant, labels: Ints, leak: "_Leak") -> Iterator[tuple[Box, Floats]]:
    """Each box that stays significant without what is in `labels` by then, and the direction of its difference."""
    for seed, needed in zip(found.boxes(), np.sqrt(odds(found.critical) / odds(found.observed)), strict=True):
        if labels[seed].all():
            continue
        whole = field.effects[(slice(None), *seed)].reshape(len(field.effects), -1).sum(axis=1, dtype=np.float64)
        rest = leak.without(seed)[:, labels[seed] == 0].sum(axis=1, dtype=np.float64)
        if whole.any() and rest @ whole >= needed * (whole @ whole):
            yield seed, whole / np.linalg.norm(whole)


class _Leak:
    """Removing each image's level spreads the opposite of a region's difference over all other pixels."""

    def __init__(self, field: Field, removal: str | None) -> None:
        self._field, self._active = field, removal is not None
        self._pattern = self._field.means if removal == "divide" else self._field.weights > 0
        self._room = float(self._pattern.sum(where=self._field.weights > 0))
        self._spread = np.zeros(len(self._field.effects))

    def remove(self, view: Box, region: Bools) -> None:
        if self._active:
            region = region & (self._field.weights[view] > 0)
            effects = self._field.effects[(slice(None), *view)][:, region]
            self._spread -= (effects / self._field.weights[view][region]).sum(axis=1)
            self._room -= self._pattern[view][region].sum()

    def without(self, box: Box) -> Array:
        """The effects in a box, less what the regions removed so far have spread there."""
        effects = self._field.effects[(slice(None), *box)]
        if not self._active or self._room <= 0:
            return effects
        spread = np.multiply.outer(self._spread / self._room, self._pattern[box] * self._field.weights[box])
        return np.asarray(effects - spread, np.float32)


def _within(box: Box, view: Box) -> Box:
    return tuple(slice(side.start - on.start, side.stop - on.start) for side, on in zip(box, view, strict=True))


def _grow(leak: _Leak, weights: Floats, free: Bools, seed: Box) -> tuple[Box, Bools]:
    """The outline around a seed, in a view that widens until it holds it."""
    margin = max(_MARGIN, *(side.stop - side.start for side in seed))
    while True:
        view = tuple(
            slice(max(side.start - margin, 0), min(side.stop + margin, length))
            for side, length in zip(seed, free.shape, strict=True)
        )
        signal = np.tensordot(weights.astype(np.float32), leak.without(view), 1) * free[view]
        region = _outline(signal, free[view], _within(seed, view))
        if not region.any() or not any(
            (side.start == 0 < on.start) or (side.stop + on.start == on.stop < length)
            for side, on, length in zip(box_of(region), view, free.shape, strict=True)
        ):
            return view, region
        margin *= 2


def _outline(signal: Array, free: Bools, seed: Box) -> Bools:
    """A box or a free form, whichever better explains the signal, which is in standard errors, as one raised level."""
    start = np.zeros_like(free)
    start[seed] = free[seed]
    if signal[start].sum() <= 0:
        return np.zeros_like(free)
    box = _best_box(signal, free, seed)
    form = _sharpened(signal, free, _best_form(signal, free, start, box))
    gain = (_explained(signal, form) - _explained(signal, box)) / 2
    return form if gain > _EDGE_COST * (form & ~ndimage.binary_erosion(form)).sum() else box


def _explained(signal: Array, region: Bools) -> float:
    return float(signal[region].sum()) ** 2 / max(int(region.sum()), 1)


def _best_box(signal: Array, free: Bools, seed: Box) -> Bools:
    """Move one pair of sides at a time to where they enclose the most signal above half the box's mean."""
    box = list(seed)
    for _ in range(_ROUNDS):
        before = list(box)
        for axis, anchor in enumerate(seed):
            level = signal[tuple(box)].sum() / max(free[tuple(box)].sum(), 1)
            beam = (*box[:axis], slice(None), *box[axis + 1 :])
            others = tuple(other for other in range(signal.ndim) if other != axis)
            gains = signal[beam].sum(axis=others) - _CUT * level * free[beam].sum(axis=others) - 1e-6 * level
            running = np.concatenate([[0], np.cumsum(gains)])
            peak = anchor.start + int(gains[anchor].argmax())
            box[axis] = slice(int(running[: peak + 1].argmin()), peak + 1 + int(running[peak + 1 :].argmax()))
        if box == before:
            break
    region = np.zeros_like(free)
    region[tuple(box)] = free[tuple(box)]
    return region


def _best_form(signal: Array, free: Bools, start: Bools, region: Bools) -> Bools:
    """The pixels joined to `start` where the smoothed signal is above half their own mean, from a first guess."""
    cover = ndimage.gaussian_filter(free.astype(np.float32), _SMOOTHING, truncate=2.5)
    smooth = ndimage.gaussian_filter(signal, _SMOOTHING, truncate=2.5) / np.maximum(cover, 1e-6)
    peak = np.unravel_index(np.where(start, smooth, -np.inf).argmax(), smooth.shape)
    for _ in range(_ROUNDS):
        parts = ndimage.label(free & (smooth > _CUT * signal[region].mean()))[0]
        if not parts[peak] or np.array_equal(region, grown := parts == parts[peak]):
            break
        region = grown
    return region


def _sharpened(signal: Array, free: Bools, region: Bools) -> Bools:
    """Settle each pixel near the edge by its own evidence and its neighbours' votes."""
    level = signal[region].mean()
    evidence = level * (signal - level / 2)
    cover = np.maximum(ndimage.uniform_filter(free.astype(np.float32), 3), 1e-6)
    for _ in range(_ROUNDS):
        votes = ndimage.uniform_filter(region.astype(np.float32), 3) / cover
        settled = free & (votes > 1e-3) & (evidence + _COHESION * (2 * votes - 1) > 0)
        if not settled.any() or np.array_equal(settled, region):
            break
        region = settled
    return region


def _witness(
    found: Significant, signal: Array, varies: Bools, labels: Ints, view: Box, region: Bools, seed: Box
) -> tuple[Box, float] | None:
    """The significant box, clear of other regions, that adds the fewest pixels to this one; and its p-value."""
    corner, end = np.array([[side.start, side.stop] for side in view]).T
    near = np.flatnonzero((found.starts >= corner).all(axis=1) & (found.stops <= end).all(axis=1))
    starts, stops = found.starts[near] - corner, found.stops[near] - corner
    touched = region.copy()
    if not region.any():
        touched[_within(seed, view)] = True
    images = np.stack([labels > 0, touched, varies & ~region, signal])
    clashes, shared, added, effect = _box_sums(images, starts, stops)
    fit = np.flatnonzero((clashes < 0.5) & (shared > 0.5) & (effect > 0))
    if not len(fit):
        return None
    best = near[fit[np.lexsort([found.p_values[near[fit]], added[fit]])[0]]]
    return tuple(map(slice, found.starts[best], found.stops[best])), float(found.p_values[best])


def _box_sums(images: Floats, starts: Ints, stops: Ints) -> Floats:
    """Each image's sum over each box, from running sums."""
    axes = images.ndim - 1
    running = np.zeros((len(images), *np.add(images.shape[1:], 1)))
    running[(slice(None), *[slice(1, None)] * axes)] = images
    for axis in range(1, axes + 1):
        np.cumsum(running, axis=axis, out=running)
    sums = np.zeros((len(images), len(starts)))
    for corner in np.ndindex(*[2] * axes):
        sums += (-1) ** sum(corner) * running[(slice(None), *np.where(corner, starts, stops).T)]
    return sums


def _like_neighbour(signal: Array, labels: Ints, region: Bools) -> int:
    """An earlier region that this one touches, and that differs in the same way about as strongly; or else 0."""
    if labels.any() and region.any():
        for number in np.unique(labels[ndimage.binary_dilation(region) & (labels > 0)]):
            if 0 < signal[labels == number].mean() < _ALIKE * signal[region].mean():
                return int(number)
    return 0
