"""The figures of a levitation cell."""

from levitune.figures import camera, field, resonance, traces
from levitune.figures.panels import MAX_PANELS
from levitune.figures.scene import Plot

_SOME = f"Up to {MAX_PANELS} are shown."

PLOTS = (
    Plot(
        "resonance",
        "Resonance",
        "Each marker is the rate at which one tracer rose, and each curve is a resonance that the "
        "data allow. Markers are corrected for any drift or change of amplitude. Below is what "
        "each frequency would teach about the parameters aimed at.",
        resonance.draw_resonance,
    ),
    Plot(
        "camera",
        "Camera",
        "Only isolated tracers are measured. They should look a little blurred, because size "
        "follows depth only away from focus. A trend in sharpness means that the focus drifts.",
        camera.draw_camera,
        applies=lambda scene: bool(scene.previews) and scene.previews[-1] is not None,
    ),
    Plot(
        "traces",
        "Size against time",
        "The latest experiment. Tracers sink while the field is off. It comes on at time zero.",
        traces.draw_latest,
        applies=lambda scene: len(scene.observations) > 0,
        size_in=(7.0, 3.8),
    ),
    Plot(
        "field",
        "Field map",
        "The part of a tracer's rate that goes with its place in the view. Dots mark the tracers.",
        field.draw_field,
        applies=field.has_field,
        size_in=(7.0, 3.1),
    ),
    Plot(
        "sequence",
        "How the answer formed",
        f"The posterior after each experiment, and the frequency that it chose next. {_SOME}",
        resonance.draw_sequence,
        applies=lambda scene: scene.earlier is not None and len(scene.observations) > 1,
        live=False,
    ),
    Plot(
        "probes",
        "Each probe",
        f"Size against time after the field came on, with the fits. {_SOME}",
        traces.draw_all,
        applies=lambda scene: len(scene.observations) > 1,
        live=False,
    ),
)
