import numpy as np
import pytest
from scipy import integrate, signal
from scipy.special import j0, j1

from levitune.sim.diffraction import blur_um, contrast
from levitune.sim.profiles import profiles_for
from levitune.sim.render import depth_bound_um, render_spheres
from levitune.sim.settings import Optics

EVEN = Optics(uneven_light=0)


def through_the_pixels(intensity, optics, reach_um):
    """A radial intensity after the Gaussian blur, by plain convolution: distances and values."""
    axis_um = np.arange(-reach_um, reach_um + 0.01, 0.1)
    squared = axis_um**2 + axis_um[:, None] ** 2
    kernel = np.exp(-squared / (2 * blur_um(optics) ** 2))
    image = signal.fftconvolve(intensity(np.sqrt(squared)), kernel / kernel.sum(), "same")
    middle = len(axis_um) // 2
    inner = slice(middle, middle + len(axis_um) // 3)
    return axis_um[inner], image[middle, inner]


def test_a_point_in_focus_gives_the_airy_pattern():
    optics = Optics(appearance="bright", pixel_um=0.1)
    cutoff, area = 0.3 / 0.55, np.pi * 0.05**2

    def airy(distance_um):
        v = 2 * np.pi * cutoff * np.maximum(distance_um, 1e-9)
        return (area * np.pi * cutoff**2 * 2 * j1(v) / v) ** 2

    distance_um, expected = through_the_pixels(airy, optics, 6)
    assert contrast(optics, 0.05, 0, distance_um) == pytest.approx(expected, abs=0.03 * expected[0])


def test_an_opaque_disc_in_a_plane_wave_has_fresnels_rings_and_aragos_spot():
    optics = Optics(coherence=0, numerical_aperture=0.6, pixel_um=0.1)
    k, radius_um, defocus_um = 2 * np.pi * 1.333 / 0.55, 5, 80
    source_um, target_um = np.linspace(0, radius_um, 400), np.linspace(0, 22, 500)
    wavelets = j0(k * np.outer(target_um, source_um) / defocus_um) * source_um
    hole = integrate.simpson(wavelets * np.exp(0.5j * k * source_um**2 / defocus_um), x=source_um)
    hole *= k / (1j * defocus_um) * np.exp(0.5j * k * target_um**2 / defocus_um)
    fresnel = np.abs(1 - hole) ** 2 - 1

    distance_um, expected = through_the_pixels(
        lambda r: np.interp(r, target_um, fresnel), optics, 15
    )
    image = contrast(optics, radius_um, defocus_um, distance_um)
    assert image == pytest.approx(expected, abs=0.03)
    assert image[0] > -0.2
    assert image.min() < -0.8


def test_far_from_focus_the_shadow_is_as_deep_and_wide_as_geometry_says():
    cone_um = 200 * np.tan(np.arcsin(0.9 * 0.3 / 1.333))
    distance_um = np.arange(0, 70, 0.25)
    shadow = contrast(Optics(), 7.5, 200, distance_um)
    plateau = shadow[(distance_um > 10) & (distance_um < 25)].mean()
    assert plateau == pytest.approx(-((7.5 / cone_um) ** 2), rel=0.1)
    assert distance_um[shadow < plateau / 2].max() == pytest.approx(cone_um, rel=0.05)


def test_a_clear_bead_focuses_light_where_a_thin_lens_of_its_shape_does():
    optics, index = Optics(appearance="ringed", coherence=0, numerical_aperture=0.2), 1.59 / 1.333
    defocus_um = np.arange(-40, 50, 2.0)
    centre = [contrast(optics, 7.5, z, np.zeros(1))[0] for z in defocus_um]
    assert defocus_um[np.argmax(centre)] == pytest.approx(7.5 / (2 * (index - 1)), abs=4)
    assert centre[0] < 0 < max(centre)


@pytest.mark.parametrize("appearance", ["dark", "bright", "ringed"])
def test_the_table_agrees_with_computing_each_sphere_afresh(appearance):
    optics = Optics(appearance=appearance)
    profiles = profiles_for(optics)
    tabulated = profiles(np.array([7.21, 7.77]), np.array([[16.1, 30.4]]))[:, :150]
    distance_um = profiles.step_um * np.arange(tabulated.shape[1])[:150]
    for row, radius_um, defocus_um in zip(tabulated, (7.21, 7.77), (16.1, 30.4), strict=True):
        exact = contrast(optics, radius_um, defocus_um, distance_um[:100])
        assert row[:100] == pytest.approx(exact, abs=0.01)


def test_a_sphere_is_drawn_where_it_is_and_takes_the_light_of_its_cross_section():
    shadow = 1 - render_spheres((50, 60), 31.37, 22.81, 20, optics=EVEN) / (0.6 * 255)
    y, x = np.indices(shadow.shape)
    centre = np.array([(x * shadow).sum(), (y * shadow).sum()]) / shadow.sum()
    assert centre == pytest.approx([31.37, 22.81], abs=0.01)
    # Light that the rim diffracts past the objective is lost too.
    assert 1 < shadow.sum() * 2.14**2 / (0.65 * np.pi * 7.5**2) < 1.15


def test_an_exposure_averages_the_depths_that_a_sphere_passes():
    depths_um = [15, 25, 35]
    blurred = render_spheres((40, 40), 20, 20, np.array(depths_um)[:, None])
    sharp = [render_spheres((40, 40), 20, 20, depth_um) for depth_um in depths_um]
    assert blurred == pytest.approx(np.mean(sharp, axis=0), abs=1e-3)


@pytest.mark.parametrize("background", [0.1, 0.6])
def test_noise_is_that_of_counting_electrons(background):
    optics = Optics(background=background, uneven_light=0, bits=16)
    frame = render_spheres((300, 300), [], [], [], optics=optics, rng=np.random.default_rng(0))
    electrons = frame * (1000 / 65535)
    assert frame.dtype == np.uint16
    assert electrons.mean() == pytest.approx(1000 * background, rel=2e-3)
    assert electrons.var() == pytest.approx(1000 * background + 3**2, rel=0.02)


def test_light_is_uneven_and_the_sensor_saturates():
    light = render_spheres((64, 64), [], [], [])
    assert light.min() / light.max() == pytest.approx(0.85, abs=0.005)
    glare = Optics(background=1.5)
    assert render_spheres((64, 64), [], [], [], 7.5, glare, np.random.default_rng(0)).min() == 255


def test_a_fit_of_the_true_model_reaches_the_cramer_rao_bound_of_half_a_micron():
    rng, depths_um = np.random.default_rng(0), np.arange(20, 28, 0.1)
    models = np.array([render_spheres((24, 24), 11.7, 11.8, z, optics=EVEN) for z in depths_um])
    fitted_um = []
    for _ in range(600):
        frame = render_spheres((24, 24), 11.7, 11.8, 24, optics=EVEN, rng=rng)
        fitted_um.append(depths_um[np.argmin(((frame - models) ** 2 / models[40]).sum((1, 2)))])
    assert np.std(fitted_um) == pytest.approx(depth_bound_um(24), rel=0.1)
    assert 0.4 < depth_bound_um(24) < 0.7
