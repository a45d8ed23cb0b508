"""The three analyses together, as data and as sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .associations import Association, associations
from .charts import Chart, control_charts
from .history import History, read_history
from .order import by_name, in_order
from .parameters import read_parameters
from .positions import Recurrence, recurring_positions

_NAMES_SHOWN = 5
_ONLY_IN_TIME = "; but both change slowly, so this may be a coincidence in time"


@dataclass(frozen=True)
class Trend:
    """Elsewhere in it, a part is its index in `parts`."""

    parts: list[str]
    notes: list[str]
    charts: list[Chart]
    recurring: list[Recurrence]
    associations: list[Association] | None
    schema_version: int = 1

    def findings(self) -> dict[str, list[str]]:
        found = {
            "Control charts": list(self._signals()) or ["No rate is out of control."],
            "Recurring positions": list(self._places()) or ["No position recurs beyond chance."],
        }
        if self.associations is not None:
            none = ["No parameter goes with a defect rate beyond chance."]
            found["Process parameters"] = list(self._causes()) or none
        return found

    def _named(self, parts: list[int]) -> str:
        more = f" and {len(parts) - _NAMES_SHOWN} more" if len(parts) > _NAMES_SHOWN else ""
        return ", ".join(self.parts[k] for k in parts[:_NAMES_SHOWN]) + more

    def _signals(self) -> Iterator[str]:
        for chart in self.charts:
            if chart.out_of_control:
                named = self._named(chart.out_of_control)
                yield f"{chart.category}: over the action limit on {named}"
            if shift := chart.shift:
                yield (
                    f"{chart.category}: from {shift.rate_before:.3g} to {shift.rate_after:.3g} "
                    f"a megapixel, starting at {self.parts[shift.first_part]}"
                )

    def _places(self) -> Iterator[str]:
        for place in self.recurring:
            y = "any y" if place.y is None else f"y = {place.y:.0f}"
            yield (
                f"{place.kind} at x = {place.x:.0f}, {y}: on {len(place.parts)} parts, "
                f"where chance gives {place.expected_parts:.2g}"
            )

    def _causes(self) -> Iterator[str]:
        for one in self.associations or ():
            if one.significant:
                low, high = one.interval
                yield (
                    f"{one.category} {'rises' if one.rho > 0 else 'falls'} with {one.parameter} "
                    f"({one.form}): rho {one.rho:.2f} ({low:.2f} to {high:.2f}), p {one.p:.2g}"
                    + _ONLY_IN_TIME
                    * one.only_in_time
                )


def analyse(
    sources: Sequence[Path],
    parameters: Path | None = None,
    order: str | None = None,
    time_column: str | None = None,
) -> Trend:
    if time_column and not parameters:
        raise ValueError("--time-column needs --parameters")
    found = read_history(sources)
    parts = sorted(found.parts, key=by_name)
    table = parameters and read_parameters(parameters, [part.path for part in parts], time_column)
    times = table.times if table and (time_column or not order) else None
    places = in_order(parts, order, times)
    history = History([parts[k] for k in places], found.notes + (table.notes if table else []))
    if times:
        history.notes.append(f"The parts are ordered by {times.name}.")
    return Trend(
        [part.image for part in history.parts],
        history.notes,
        control_charts(history),
        recurring_positions(history),
        associations(History(parts, []), table, places) if table else None,
    )
