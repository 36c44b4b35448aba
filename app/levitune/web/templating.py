"""The templates of the live page and the report, with the wording that they share."""

import jinja2

from levitune.figures import hold_wording, wording
from levitune.figures.quantities import rounded

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("levitune.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals.update(
    rounded=rounded,
    hold_tiles=hold_wording.tiles,
    field_title=hold_wording.TITLE,
    field_caption=hold_wording.CAPTION,
    columns=wording.columns,
    doubt=wording.doubt,
    kind_title=wording.kind_title,
    left_out=wording.left_out,
    forecast=wording.forecast,
    failed_check=wording.failed_check,
    check_count=wording.check_count,
    rivals=wording.rivals,
)
templates.filters.update(
    percent=wording.percent,
    sentence=wording.sentence,
    words=lambda name: wording.sentence(wording.words(name)),
)
