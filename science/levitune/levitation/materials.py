"""Tracers and fluids, with presets."""

from typing import Any, ClassVar

from pydantic import PositiveFloat, model_validator

from levitune.base.values import Value

WATER = {
    "density_kg_m3": 998.0,
    "sound_speed_m_s": 1482.0,
    "viscosity_pa_s": 1e-3,
    "temperature_k": 293.15,
}
POLYSTYRENE = {"density_kg_m3": 1050.0, "compressibility_per_pa": 249e-12}
SILICA = {"density_kg_m3": 2000.0, "compressibility_per_pa": 27.5e-12}


class _Material(Value):
    """A preset gives the values that the settings leave out."""

    presets: ClassVar[dict[str, dict[str, float]]]

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "material" not in data:
            return data
        preset = cls.presets.get(str(data["material"]).lower())
        missing = [key for key in next(iter(cls.presets.values())) if key not in data]
        if preset is None and missing:
            raise ValueError(
                f"there is no preset for {data['material']!r}: choose "
                f"{' or '.join(cls.presets)}, or give {', '.join(missing)}"
            )
        return {**(preset or {}), **data}


class Tracer(_Material):
    presets = {"polystyrene": POLYSTYRENE, "silica": SILICA}  # noqa: RUF012

    material: str = "polystyrene"
    diameter_um: PositiveFloat = 15.0
    density_kg_m3: PositiveFloat = POLYSTYRENE["density_kg_m3"]
    compressibility_per_pa: PositiveFloat = POLYSTYRENE["compressibility_per_pa"]
    sinking_speed_um_s: PositiveFloat | None = None
    """A measured speed. Without it, Stokes' law gives one."""


class Fluid(_Material):
    presets = {"water": WATER}  # noqa: RUF012

    material: str = "water"
    density_kg_m3: PositiveFloat = WATER["density_kg_m3"]
    sound_speed_m_s: PositiveFloat = WATER["sound_speed_m_s"]
    viscosity_pa_s: PositiveFloat = WATER["viscosity_pa_s"]
    temperature_k: PositiveFloat = WATER["temperature_k"]
