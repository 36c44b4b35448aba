"""The diameter of a tracer's image, from one frame."""

import numpy as np

from levitune.base.values import Floats
from levitune.vision.finding import find
from levitune.vision.formats.source import Pixels
from levitune.vision.settings import MAX_DIAMETER_PX
from levitune.vision.size import forms
from levitune.vision.windows import ROUND, SIGNIFICANT, Window, acquire

_SCALES_PX = (7, 14, 28, 56, 112, 224)
_SAMPLE = 12
_ENCLOSED = 0.95
_ROOM = 1.5  # The faint rim, and the growth of the image as the tracer sinks.


def estimate_diameter_px(pixels: Pixels) -> float | None:
    """A whole number of pixels, or None if the frame shows nothing round."""
    best_score, diameter_px = 0.0, None
    for scale_px in _SCALES_PX:
        if scale_px > 0.6 * min(pixels.shape):
            break
        window = Window(scale_px)
        xy, noise = find(pixels, scale_px)
        fits = acquire(pixels, xy[:_SAMPLE], window, noise)
        fits = fits.take((fits.signal > SIGNIFICANT) & (fits.asymmetry < ROUND))
        extents_px, contrasts = _extents(fits.profiles, fits.variance, window)
        # A pattern that fills the window is part of something larger, and one that is lost in it
        # is better seen at a smaller scale.
        suits = (extents_px < 1.1 * scale_px) & (extents_px > 0.2 * scale_px)
        score = contrasts[suits].sum() * np.sqrt(scale_px)
        if score > best_score:
            strong = suits & (contrasts > 0.3 * contrasts[suits].max())
            best_score, diameter_px = score, _ROOM * float(np.median(extents_px[strong]))
        elif diameter_px:
            break
    if diameter_px is None:
        return None
    return float(round(min(diameter_px, MAX_DIAMETER_PX, 0.6 * min(pixels.shape))))


def _extents(profiles: Floats, variance: Floats, window: Window) -> tuple[Floats, Floats]:
    """The diameter that holds nearly all of each profile's squared slope, and its contrast."""
    form = forms(window)
    slopes = np.gradient(form.contrast, form.radii_px, axis=1)
    noise = np.einsum("kr,kl,lr->r", slopes, form.noise, slopes)
    energy = np.cumsum(
        ((profiles @ slopes) ** 2 - np.outer(variance, noise)) * form.radii_px, axis=1
    )
    reach = np.argmax(energy >= _ENCLOSED * energy[:, -1:], axis=1)
    return 2 * form.radii_px[reach], np.abs(profiles @ form.contrast).max(axis=1)
