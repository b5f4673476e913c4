"""A report as one HTML page that needs no network."""

import json
from base64 import b64encode
from html import escape
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .colours import GREY, INK
from .content import Report, Section, Table, Verdict

NOTICE = "For research use only. This is not a medical device; do not use it to guide treatment."
# The browser itself then refuses any request. Plotly's 3D code compiles functions as it runs.
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:"
)


def page(report: Report) -> str:
    """The words are HTML; page.js draws the figures from the report as JSON."""
    sections, own = report.sections, files(__package__)
    links = "".join(f'<a href="#{escape(k)}">{escape(s.title)}</a>' for k, s in sections.items())
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(report.title)}</title>
<style>{(own / "page.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<h1>{escape(report.title)}</h1>
{_verdict(report.verdict)}
<nav>{links}<a href="#estimates">All estimates</a></nav>
<noscript><p>The figures need JavaScript.</p></noscript>
{"".join(_section(name, section) for name, section in sections.items())}
<section id="estimates"><h2>All estimates</h2>{_table(report.verdict.parameters)}</section>
<footer>{escape(report.provenance)}</footer>
<script type="application/json" id="report">{_json(report)}</script>
<script>{_plotly_source()}</script>
<script>{(own / "page.js").read_text(encoding="utf-8")}</script>
</body>
</html>
"""


def fragment(verdict: Verdict) -> str:
    """The verdict and the estimates for a notebook, whose own style applies. It has no script."""
    return f"<div>{_verdict(verdict)}{_table(verdict.parameters)}</div>"


def _verdict(verdict: Verdict) -> str:
    concerns = "".join(f"<li><strong>{escape(text)}</strong></li>" for text in verdict.concerns)
    findings = "".join(f"<li>{escape(text)}</li>" for text in verdict.findings)
    return (
        f'<div class="verdict {verdict.state}"><h3>{escape(verdict.headline)}</h3>'
        f"<ul>{concerns}{findings}</ul><small>{NOTICE}</small></div>"
    )


def _section(name: str, section: Section) -> str:
    return (
        f'<section id="{escape(name)}"><h2>{escape(section.title)}</h2>'
        f'<p>{escape(section.caption)}</p><div class="views"></div><div class="panels"></div>'
        f"{_table(section.table) if section.table else ''}</section>\n"
    )


def _table(table: Table) -> str:
    header = "".join(f"<th>{escape(cell)}</th>" for cell in table.header)
    rows = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in table.rows)
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"


def _json(report: Report) -> str:
    """Arrays go as their bytes, which is quicker than decimals and keeps NaN. Each goes once."""
    arrays: dict[int, dict[str, Any]] = {}

    def plain(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return vars(value)
        if id(value) in arrays:
            return arrays[id(value)]
        arrays[id(value)] = reference = {"array": len(arrays)}
        kind = "f4" if value.dtype.kind == "f" else "u2" if value.max(initial=0) < 2**16 else "u4"
        encoded = b64encode(value.astype(f"<{kind}").tobytes()).decode()
        return reference | {"dtype": kind, "dimensions": value.ndim, "bytes": encoded}

    drawn = {"shape": report.shape, "sections": report.sections, "ink": INK, "grey": GREY}
    # With no "<" left, no name can end the script element.
    return json.dumps(drawn, default=plain, allow_nan=False).replace("<", "\\u003c")


def _plotly_source() -> str:
    """Found without importing plotly, which would take as long as all the rest."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("the report needs plotly; install it with pip")
    return (Path(spec.origin).parent / "package_data/plotly.min.js").read_text(encoding="utf-8")
