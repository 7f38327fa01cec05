"""The pages: one shell of HTML, which each fills from a script of its own."""

from functools import cache
from importlib.resources import files
from string import Template

from starlette.responses import HTMLResponse

PAGES = {
    "join": ("common/join.js",),
    "annotate": ("editor/annotate.js", "canvas/canvas.css", "editor/editor.css"),
    "consensus": ("editor/consensus.js", "canvas/canvas.css", "editor/editor.css"),
    "lead": ("lead/main.js", "canvas/canvas.css", "lead/lead.css", "explore/explore.css"),
}
"""Each page's script and style sheets, in `static/`."""


def page(name: str, status: int = 200) -> HTMLResponse:
    """Answer with one of `PAGES`."""
    script, *sheets = PAGES[name]
    styles = "".join(f'<link rel="stylesheet" href="static/{sheet}">' for sheet in sheets)
    return HTMLResponse(_shell().substitute(script=script, styles=styles), status)


@cache
def _shell() -> Template:
    return Template(files(__package__).joinpath("page.html").read_text("utf-8"))
