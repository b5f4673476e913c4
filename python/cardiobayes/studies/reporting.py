"""From a result to the plain arrays and sentences of its report."""

from math import floor, log10
from typing import TYPE_CHECKING, Any

from .._blas import serial_blas
from ..report.content import Report, Table, Verdict
from . import reporting_charts as charts
from . import reporting_maps as maps
from .onsets import numbered
from .reporting_shape import THINNED

if TYPE_CHECKING:
    from .result import Result

MOST_PROBLEMS, MOST_TISSUES = 3, 6  # in the verdict; the table of estimates has the rest


@serial_blas()
def describe(result: "Result") -> Report:
    drawn, summary = maps.drawn_heart(result), result.summary
    beats = range(len(result.maps))
    sections = {
        **{numbered("activation", k): maps.activation(result, drawn, k) for k in beats},
        "speed": maps.speed(result, drawn),
        "fast_layer": maps.fast_layer(result, drawn),
        "slow_conduction": maps.slow_conduction(result, drawn),
        **{site.name: maps.onset(result, drawn, k) for k, site in enumerate(result.model.sites)},
        **{numbered("fit", k): charts.fit(result, k) for k in beats},
        "parameters": charts.parameters(result),
        "convergence": charts.convergence(result),
        **{numbered("points", k): charts.points(result, k) for k in beats},
    }
    provenance = (
        f"cardiobayes {summary['versions']['cardiobayes']}, seed {summary['seed']}, on "
        f"{result.model.heart.domain}. Sampling used "
    )
    if summary["surrogate"]:
        provenance += (
            "a fast approximation of the solver, whose error over the posterior is "
            f"{summary['surrogate']['posterior_rms_error_ms']:.2f} ms RMS."
        )
    else:
        provenance += "the solver itself."
    present = {name: section for name, section in sections.items() if section}
    return Report(verdict(result), drawn.shape, present, provenance + THINNED * drawn.thinned)


def verdict(result: "Result") -> Verdict:
    summary = result.summary
    problems, warnings = summary["problems"], summary["warnings"]
    concerns = [f"Not converged: {problem}." for problem in problems[:MOST_PROBLEMS]]
    if len(problems) > MOST_PROBLEMS:
        concerns.append(f"summary.json lists all {len(problems)} such problems.")
    concerns += [f"Warning: {warning.rstrip('.')}." for warning in warnings]
    findings = [*_speeds(result), *(_onset(result, onset) for onset in summary["onsets"])]
    findings += [_fit(result, k) for k in range(len(result.maps))]
    findings += check_sentences(summary["checks"])
    rest = concerns, findings, _estimates(result.parameters)
    if not summary["checks"]["explained"]:
        return Verdict("bad", "The model cannot explain the map: do not rely on it", *rest)
    if not result.converged:
        return Verdict("bad", "Not converged: do not rely on these estimates", *rest)
    if warnings:
        return Verdict("doubtful", "Converged, with warnings: read them first", *rest)
    return Verdict("good", "Converged, with no warnings", *rest)


def _speeds(result: "Result") -> list[str]:
    model, count = result.model, len(result.model.heart.tissue_names)
    along = "" if model.heart.fibres is None else " along the fibres"
    sentences = []
    for tissue in model.heart.tissue_names:
        p, given = result.parameters.get(f"speed.{tissue}"), model.laws[f"speed.{tissue}"].low
        if p is None:
            known = f"has a given speed of {given:g} m/s" if given else "does not conduct"
            sentences.append(f"Tissue “{tissue}” {known}.")
            continue
        mean, _, low, high = _rounded(p, 1)
        sentence = (
            f"Tissue “{tissue}” conducts at {mean} m/s{along} (90% probability: {low} to {high})."
        )
        if not p["constrained"]:
            sentence += " The map says little about it: this is mostly the prior."
        sentences.append(sentence)
    if count > MOST_TISSUES:
        sentences[MOST_TISSUES:] = [f"The figures and the table cover all {count} tissues."]
    if p := result.parameters.get("anisotropy"):
        mean, _, low, high = _rounded(p, 1)
        sentences.append(f"The anisotropy is {mean} (90% probability: {low} to {high}).")
    if model.layer:
        layer = result.fields.on_nodes["layer_speed_mean"][model.layer.nodes]
        low, high = f"{layer.min():.1f}", f"{layer.max():.1f}"
        speed = f"{low} m/s" if low == high else f"{low} to {high} m/s, from place to place"
        sentences.append(f"The fast layer conducts at {speed}.")
    return sentences


def _onset(result: "Result", onset: dict[str, Any]) -> str:
    def place(mode: dict[str, Any]) -> str:
        return "({:.1f}, {:.1f}, {:.1f}) mm".format(*mode["position"])

    modes, beat = onset["modes"], "The beat"
    if len(result.summary["onsets"]) > 1:
        beat = f"A wave of map {onset['map']} ({onset['name']})"
    if onset["known"]:
        sentence = f"{beat} was given as starting at {place(onset)}."
    elif len(modes) == 1:
        sentence = f"{beat} started at {place(onset)}, give or take {modes[0]['spread_mm']:.1f} mm."
    else:
        sites = "; ".join(f"{place(mode)} with probability {mode['weight']:.2f}" for mode in modes)
        sentence = f"{beat} may have started at any of {len(modes)} separate sites: {sites}."
    if delay := result.parameters.get(f"{onset['name']}.delay"):
        mean, _, low, high = _rounded(delay, 1)
        sentence += f" Its delay is {mean} ms (90% probability: {low} to {high})."
    return sentence


def _fit(result: "Result", number: int) -> str:
    fit = result.summary["maps"][number]
    source = "inferred" if numbered("noise_sd", number) in result.parameters else "expected"
    sentence = (
        f"The model matches {fit['points']:,} measured points{charts.of_map(result, number)} to "
        f"{fit['rms_error_ms']:.1f} ms (root mean square), against {fit['noise_ms']:.1f} ms of "
        f"{source} noise."
    )
    if fit["outliers"]:
        sentence += f" That leaves aside {fit['outliers']:,} which look mis-annotated."
    dropped = sum(fit["dropped"].values())
    return sentence + (f" Points dropped: {dropped:,}." if dropped else "")


def _estimates(parameters: dict[str, dict[str, Any]]) -> Table:
    rows = [
        (name, charts.unit_of(name), *_rounded(p, 2), f"{p['rhat']:.3f}", f"{p['ess']:,.0f}")
        for name, p in parameters.items()
    ]
    return Table(("Parameter", "Unit", "Mean", "sd", "5%", "95%", "R-hat", "ESS"), rows)


def _rounded(parameter: dict[str, Any], digits: int) -> list[str]:
    """Mean, sd and quantiles, to so many significant digits of the sd."""
    places = min(max(digits - 1 - floor(log10(parameter["sd"] or 1e-3)), 0), 4)
    return [f"{parameter[key]:.{places}f}" for key in ("mean", "sd", "q05", "q95")]


def check_sentences(checks: dict[str, Any]) -> list[str]:
    ours, baseline = checks["held_out"], checks["held_out"]["constant_speed"]
    sentences = [
        f"Regions left out of the fit are predicted to {ours['rms_error_ms']:.1f} ms, with "
        f"{ours['coverage_90']:.0%} of their points in the 90% band; one constant speed gives "
        f"{baseline['rms_error_ms']:.1f} ms and {baseline['coverage_90']:.0%}."
    ]
    for key, words in (("unconstrained", "The data say little about"), ("at_bound", "At a bound:")):
        if checks[key]:
            sentences.append(f"{words} {', '.join(checks[key])}.")
    return sentences
