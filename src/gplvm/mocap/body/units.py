"""Units of length: their names and sizes, and the guesses that are made, with a warning, where none is stated."""

import re
import warnings

import numpy as np

from gplvm.mocap.body.skeleton import Skeleton, ancestry, bone_lengths

_METRIC = "mm", "cm", "m"
_CMU = f"{25.4 / 0.45:.8g}mm"  # the CMU database's skeletons state 0.45 units to the inch

_METRES = {"mm": 0.001, "cm": 0.01, "dm": 0.1, "m": 1.0, "in": 0.0254, "ft": 0.3048}
_SPELLINGS = {
    "mm": "mm|millimet(er|re)s?",
    "cm": "cm|centimet(er|re)s?",
    "dm": "dm|decimet(er|re)s?",
    "m": "m|met(er|re)s?",
    "in": "in|inch(es)?",
    "ft": "ft|foot|feet",
    _CMU: "cmu",
}
_MULTIPLE = re.compile(rf"(?P<factor>\d+(\.\d+)?(e[+-]?\d+)?) ?(?P<unit>{'|'.join(_METRES)})")

_STATURE = 1.8  # metres along the bones, from a toe to the top of the head
_STATURE_PER_SPAN = 0.8  # the longest path through a body, from a toe to a finger, is longer than that
_MARKER_SPAN = 1.2  # metres across the markers of a whole body, or of its legs
_ADVICE = "State the unit with --units, or units= in Python."


def standard_name(units: str | None) -> str | None:
    """The usual abbreviation. A name that is not known is kept as it is, and an empty one states nothing."""
    text = "" if units is None else str(units).strip()
    for name, spellings in _SPELLINGS.items():
        if re.fullmatch(spellings, text, re.IGNORECASE):
            return name
    return text or None


def is_multiple(units: str) -> bool:
    """Whether it is a number of some unit, such as 25mm. No other program would understand that."""
    return bool(_MULTIPLE.fullmatch(units))


def is_known(units: str | None) -> bool:
    """Whether this standard name has a size."""
    multiple = _MULTIPLE.fullmatch(units or "")
    return units in _METRES or (multiple is not None and float(multiple["factor"]) > 0)


def checked_units(units: str) -> str:
    """The standard name of a unit that a user states."""
    name = standard_name(units)
    if name is None or not is_known(name):
        raise ValueError(f"The unit {units!r} is not known. Give {', '.join(_METRES)}, cmu, or a length such as 25mm.")
    return name


def metres_per_unit(units: str) -> float:
    name = checked_units(units)
    multiple = _MULTIPLE.fullmatch(name)
    return float(multiple["factor"]) * _METRES[multiple["unit"]] if multiple else _METRES[name]


def unit_of_length(metres: float) -> str:
    """The name of the unit that has this size."""
    return next((name for name, size in _METRES.items() if np.isclose(size, metres)), f"{1000 * metres:.8g}mm")


def likely_unit(skeleton: Skeleton) -> str:
    """The common unit in which the skeleton is nearest to a person's size."""
    return _nearest_unit(_stature(skeleton), _STATURE, (*_METRIC, "in", _CMU))


def implied_by_scale(skeleton: Skeleton, scale: float) -> str | None:
    """A user who has scaled a clip to a person's size in metres has as good as stated its unit."""
    return "m" if scale != 1 and likely_unit(skeleton) == "m" else None


def clip_units(skeleton: Skeleton, stated: str | None) -> str:
    """The unit that the user states for a clip, or else the likely one, with a warning."""
    if stated is not None:
        return checked_units(stated)
    units = likely_unit(skeleton)
    name = "CMU's 56.4 mm (cmu)" if units == _CMU else units
    height = _stature(skeleton) * metres_per_unit(units)
    warnings.warn(
        f"The clip states no unit of length. It is taken to be {name}, which makes the figure about {height:.1f} m "
        f"tall. {_ADVICE}",
        stacklevel=3,
    )
    return units


def guess_marker_units(span: float) -> str:
    """The metric unit in which markers that are spread so widely best fit a person, with a warning."""
    units = _nearest_unit(span or 1, _MARKER_SPAN, _METRIC)
    warnings.warn(
        f"The markers state no unit of length. They are {span:.3g} across, so it is taken to be {units}. {_ADVICE}",
        stacklevel=4,
    )
    return units


def _nearest_unit(length: float, metres: float, candidates: tuple[str, ...]) -> str:
    return min(candidates, key=lambda units: abs(np.log(length * metres_per_unit(units) / metres)))


def _stature(skeleton: Skeleton) -> float:
    """About the height, in any rest pose, from the longest path along the bones."""
    above = ancestry(skeleton.parents)
    lengths = bone_lengths(skeleton)
    depths = above @ lengths
    shared_depths = (above * lengths) @ above.T
    longest_path = (depths[:, None] + depths - 2 * shared_depths).max()
    return float(_STATURE_PER_SPAN * longest_path) if longest_path > 0 else 1.0
