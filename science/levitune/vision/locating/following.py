"""Following each object from frame to frame.

Most frames cost one small window for each object. The whole frame is searched at intervals, and
whenever objects go missing, and what is found is linked to those that were missing.
"""

import math
from typing import NamedTuple

import numpy as np

from levitune.base.values import Floats
from levitune.vision.formats.source import Pixels
from levitune.vision.locating.defects import Defects
from levitune.vision.locating.finding import find
from levitune.vision.locating.neighbours import near_pairs
from levitune.vision.sizing.windows import ROUND, SIGNIFICANT, Fits, Window, acquire, fit

KEY_FRAME_INTERVAL = 16
MEMORY_FRAMES = 20
_FADE = 0.4  # of the signal last seen; a centre that has slipped explains less than this
_SAME_PLACE = 0.35  # diameters

_OBJECT = np.dtype(
    [
        ("label", np.int64),
        ("state", np.float64, 4),
        ("signal", np.float64),  # when it was last held
        ("held", bool),  # by the fit, in the last frame
        ("missing", np.int64),  # frames
        ("held_before", bool),  # when this frame came
        ("xy_before", np.float64, 2),
    ],
    align=True,
)


class Sightings(NamedTuple):
    """The objects in one frame."""

    labels: Pixels
    fits: Fits


class Follower:
    """Gives each object a label that it keeps through the recording."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._objects = np.empty(0, _OBJECT)
        self._labels = 0
        self._noise, self._defects = 1.0, Defects()
        self._since_search, self._search_after = 0, 0
        self._last_s, self._last_step_s = 0.0, 0.0
        self._drift, self._travel_px = np.zeros(4), 0.0

    def step(self, pixels: Pixels, time_s: float) -> Sightings:
        objects = self._objects.copy()
        objects["held_before"], objects["xy_before"] = objects["held"], objects["state"][:, :2]
        step_s = time_s - self._last_s
        if self._last_step_s > 0:
            objects["state"] += self._drift * min(step_s / self._last_step_s, MEMORY_FRAMES)
        fits = fit(self._defects.mended(pixels), objects["state"], self._window, self._noise)
        held = self._still_held(objects, fits)
        lost = objects["held"] & ~held
        # A clump that no fit can hold is taken to stay where the last search found it.
        objects["missing"] += lost | (objects["missing"] > 0)
        objects["missing"][held], objects["held"] = 0, held
        self._since_search += 1
        if (
            self._since_search >= self._search_after
            or self._many_missing(objects)
            or self._travel_px > self._window.diameter_px / 2
        ):
            objects, fits = self._search(pixels, objects, fits)
        if not (objects["missing"] == 0).any():
            return self._none_seen(fits)
        self._note_drift(objects, fits, time_s, step_s)
        held, seen = objects["held"], objects["missing"] == 0
        if held.all():
            objects["state"], objects["signal"], self._objects = fits.state, fits.signal, objects
            return Sightings(objects["label"], fits)
        objects["state"][held], objects["signal"][held] = fits.state[held], fits.signal[held]
        fits.state[~held], fits.signal[~held] = objects["state"][~held], 0.0
        self._objects = objects[objects["missing"] <= MEMORY_FRAMES]
        return Sightings(objects["label"][seen], fits.take(seen))

    def _many_missing(self, objects: Pixels) -> bool:
        """Counted by signal, so that specks which come and go do not call for a search."""
        signal, missing = objects["signal"], objects["missing"]
        if not missing.any():
            return False
        # Those that have been gone for longer are looked for less often.
        due = (missing > 0) & (missing % (1 + missing // 4) == 0)
        return bool(signal[due].sum() > 0.04 * signal.sum())

    def _none_seen(self, fits: Fits) -> Sightings:
        """A blank frame does not count against anyone's memory, however long the blackout."""
        self._objects["held"] = False
        self._objects["missing"] = np.maximum(self._objects["missing"], 1)
        return Sightings(np.empty(0, np.int64), fits.take(slice(0)))

    def _still_held(self, objects: Pixels, fits: Fits) -> Pixels:
        held: Pixels = fits.signal > np.maximum(SIGNIFICANT / 2, _FADE * objects["signal"])
        # Of two that settle on one centre, the one that came further has lost its own object.
        if len(self._repeats(fits.state[held, :2])):
            jump = np.hypot(*(fits.state - objects["state"])[:, :2].T) + objects["missing"]
            order = np.flatnonzero(held)[np.argsort(jump[held], kind="stable")]
            held[order[self._repeats(fits.state[order, :2])]] = False
        return held

    def _repeats(self, xy: Floats) -> Pixels:
        """The positions that lie on an earlier one."""
        return near_pairs(xy, _SAME_PLACE * self._window.diameter_px)[:, 1]

    def _search(self, pixels: Pixels, objects: Pixels, fits: Fits) -> tuple[Pixels, Fits]:
        xy, noise, self._defects = find(pixels, self._window.diameter_px)
        pixels = self._defects.mended(pixels)
        if len(xy):
            fits, self._noise = fits.scaled((self._noise / noise) ** 2), noise
        # A lopsided fit may be caught on the wrong ring, so a fresh one competes with it.
        doubted = objects["held"] & (fits.asymmetry > ROUND / 2)
        objects["held"] &= ~doubted
        known = fits.state[objects["held"], :2]
        found = acquire(pixels, xy[self._fresh(known, xy)], self._window, self._noise)
        found = found.take(np.maximum(found.signal, found.clutter / 3) > SIGNIFICANT)
        found = found.joined(fits.take(doubted))
        found = found.take(np.argsort(-found.signal, kind="stable"))
        found = found.take(self._fresh(known, found.state[:, :2]))

        loose = np.flatnonzero(~objects["held"])
        objects["missing"][loose] = np.maximum(objects["missing"][loose], 1)
        links = _link(objects["state"][loose, :2], found.state[:, :2], self._window.diameter_px)
        arrivals = np.zeros(len(links), _OBJECT)
        arrivals["state"], arrivals["signal"] = found.state, found.signal
        arrivals["held"] = found.signal > SIGNIFICANT
        new = links < 0
        for field in ("label", "held_before", "xy_before"):
            arrivals[field][~new] = objects[field][loose[links[~new]]]
        arrivals["label"][new] = self._labels + np.arange(np.count_nonzero(new))
        self._labels += int(np.count_nonzero(new))
        rest = np.delete(np.arange(len(objects)), loose[links[~new]])

        # An empty field is searched again soon, and less often the longer it stays empty.
        busy = len(known) + len(arrivals) > 0
        wait = 2 * self._search_after if self._search_after < KEY_FRAME_INTERVAL else 1
        self._search_after = KEY_FRAME_INTERVAL if busy else min(max(wait, 1), 8)
        self._since_search, self._travel_px = 0, 0.0
        return np.concatenate([objects[rest], arrivals]), fits.take(rest).joined(found)

    def _fresh(self, known: Floats, xy: Floats) -> Pixels:
        repeats = self._repeats(np.concatenate([known, xy])) - len(known)
        return np.setdiff1d(np.arange(len(xy)), repeats)

    def _note_drift(self, objects: Pixels, fits: Fits, time_s: float, step_s: float) -> None:
        """Movement that most objects share, from flow or the stage, is expected to go on."""
        self._drift = np.zeros(4)
        both = objects["held"] & objects["held_before"]
        if count := np.count_nonzero(both):
            shifts = (fits.state[:, :2] - objects["xy_before"])[both]
            shifts.sort(axis=0)
            shift = (shifts[count // 2] + shifts[(count - 1) // 2]) / 2
            if math.hypot(*shift) > 0.03 * self._window.diameter_px:
                self._drift[:2] = shift
                self._travel_px += math.hypot(*shift)
        self._last_s, self._last_step_s = time_s, step_s


def _link(old: Floats, new: Floats, reach_px: float) -> Pixels:
    """For each new position, the index of the old one that it continues, or −1."""
    one, other = near_pairs(np.concatenate([old, new]), reach_px).T
    across = (one < len(old)) & (other >= len(old))
    one, other = one[across], other[across] - len(old)
    if len(set(one)) < len(one) or len(set(other)) < len(other):
        return _link_rivals(old, new, reach_px)
    links = np.full(len(new), -1)
    links[other] = one
    return links


def _link_rivals(old: Floats, new: Floats, reach_px: float) -> Pixels:
    """The same where there is a choice. trackpy takes a second to import, so it waits till then."""
    import trackpy

    trackpy.quiet()
    # In a crowd the reach shrinks until the choice is small. The numba solver is not worth
    # the seconds that it takes to compile for so few points.
    levels = trackpy.link_iter(
        [old, new], reach_px, adaptive_stop=reach_px / 100, link_strategy="recursive"
    )
    (_, before), (_, after) = levels
    index = {particle: position for position, particle in enumerate(before)}
    return np.array([index.get(particle, -1) for particle in after])
