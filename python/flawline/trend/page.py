"""A trend as one HTML page."""

import io
from base64 import b64encode
from collections.abc import Iterable
from html import escape

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..report.page import page
from .analysis import Trend
from .associations import Association
from .charts import Chart


def _chart(chart: Chart) -> str:
    figure = Figure((6, 2.1), dpi=130)
    axes = figure.add_axes((0.11, 0.21, 0.87, 0.76), xlabel="part", ylabel="a megapixel")
    parts, rates = np.arange(1, len(chart.rates) + 1), np.array(chart.rates)
    axes.plot(parts, rates, ".-" if len(parts) < 500 else ".", linewidth=0.6, markersize=3)
    axes.axhline(chart.centre, color="grey", linewidth=1)
    axes.step(parts, chart.warning_limits, "--", where="mid", color="darkorange", linewidth=1)
    axes.step(parts, chart.action_limits, where="mid", color="firebrick", linewidth=1)
    axes.plot(parts[chart.out_of_control], rates[chart.out_of_control], "o", color="firebrick")
    if chart.shift:
        axes.axvline(chart.shift.first_part + 0.5, color="purple", linewidth=1.5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.savefig(png := io.BytesIO(), format="png")
    source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    return f'<div><h3>{escape(chart.category)}</h3><img alt="control chart" src="{source}"></div>'


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _ranking(category: str, ranked: list[Association]) -> str:
    rows = [_each("th", ["Parameter", "Form", "ρ", "95% interval", "Parts", "Corrected p", ""])]
    for one in ranked:
        low, high = one.interval
        figures = f"{one.rho:.2f}", f"{low:.2f} to {high:.2f}", str(one.parts), f"{one.p:.2g}"
        mark = "may be a coincidence" if one.only_in_time else "beyond chance" * one.significant
        rows.append(_each("td", [one.parameter, one.form, *figures, mark]))
    table = "".join(f"<tr>{row}</tr>" for row in rows)
    shown = " open" if any(one.significant for one in ranked) else ""
    summary = _each("summary", [category])
    return f'<details{shown}>{summary}<table class="text">{table}</table></details>'


def trend_html(trend: Trend) -> str:
    body = [f"<h1>Trend over {len(trend.parts)} parts</h1>", _each("p", trend.notes)]
    for heading, lines in trend.findings().items():
        body.append(f"<h2>{heading}</h2><ul>{_each('li', lines)}</ul>")
    if ranked := trend.associations:
        body.append('<p class="note">An association is a lead, and does not prove a cause.</p>')
        for category in dict.fromkeys(one.category for one in ranked):
            body.append(_ranking(category, [one for one in ranked if one.category == category]))
    body.append(
        '<h2>Rates</h2><p class="note">Grey is the usual rate, dashed the warning limit, red the '
        "action limit, and purple a lasting shift.</p>"
        f'<div class="charts">{"".join(map(_chart, trend.charts))}</div>'
    )
    return page("Defect trend", "\n".join(body))
