import json

import numpy as np
import pytest
from scipy.stats import rankdata, zscore

from flawline.cli import main
from flawline.trend.analysis import analyse
from flawline.trend.chance import unit_ranks
from made_results import write_result

PARTS = 80
NAMES = [f"{k:04}.png" for k in range(PARTS)]
COLUMNS = ["Part", "Oven temperature", "Speed", "Pressure", "Tool"]


def scattered(rng, kind, mean):
    return [(kind, *xy) for xy in rng.uniform(0, (4000, 3000), (rng.poisson(mean), 2)).tolist()]


def make_line(folder, seed, bubbles=lambda k, row: 2, extra=lambda k, rng: []):
    """Returns the table's rows. Dust comes in gusts, so its counts are not Poisson."""
    rng, rows = np.random.default_rng(seed), []
    for k, name in enumerate(NAMES):
        numbers = rng.normal((200, 12, 1.3), (5, 1, 0.05))
        rows.append([name, *map(round, numbers.tolist(), (1, 2, 3)), "ABC"[rng.integers(3)]])
        defects = scattered(rng, "bubble", bubbles(k, rows[-1])) + scattered(rng, "scratch", 0.3)
        write_result(
            folder, name, defects + scattered(rng, "speck", rng.gamma(4, 8)) + extra(k, rng)
        )
    return rows


def as_csv(rows, delimiter=",", mark="."):
    cells = ([str(c).replace(".", mark) if isinstance(c, float) else c for c in r] for r in rows)
    return "".join(delimiter.join(row) + "\n" for row in [COLUMNS, *cells])


def trend_of(folder, text):
    (folder / "p.csv").write_text(text, encoding="utf-8")
    return analyse([folder], folder / "p.csv")


def causes(trend):
    return [(a.category, a.parameter, a.form) for a in trend.associations if a.significant]


def signals(trend):
    return [(c.category, c.out_of_control) for c in trend.charts if c.out_of_control or c.shift]


@pytest.fixture(scope="module")
def hot_oven(tmp_path_factory):
    folder = tmp_path_factory.mktemp("line")
    return folder, make_line(folder, 0, lambda _, row: 2 * np.exp((row[1] - 200) / 8))


def test_a_planted_cause_is_found(hot_oven, tmp_path, capsys):
    folder, rows = hot_oven
    (tmp_path / "p.csv").write_text(as_csv(rows).replace("Speed", "<b>Speed</b>"))
    assert main(["trend", str(folder), f"--parameters={tmp_path}/p.csv", f"--out={tmp_path}"]) == 0
    assert "bubble rises with Oven temperature" in capsys.readouterr().out
    first, *others = json.loads((tmp_path / "trend.json").read_text())["associations"]
    assert 0 < first["interval"][0] < first["rho"] < first["interval"][1] < 1
    assert first["significant"] and len(others) == 11 and not any(a["significant"] for a in others)
    assert "&lt;b&gt;Speed" in (tmp_path / "trend.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("bubbles", "cause"),
    [
        (lambda _, row: 1 + 4 * (row[4] == "B"), ("bubble", "Tool", "is b")),
        (lambda _, row: 4 * (row[2] - 12) ** 2, ("bubble", "Speed", "distance from its median")),
    ],
)
def test_a_tool_and_a_process_window(tmp_path, bubbles, cause):
    assert causes(trend_of(tmp_path, as_csv(make_line(tmp_path, 1, bubbles)))) == [cause]


@pytest.mark.parametrize("seed", range(10))
def test_noise_gives_no_finding(tmp_path, seed):
    trend = trend_of(tmp_path, as_csv(make_line(tmp_path, seed)))
    assert (causes(trend), signals(trend), trend.recurring) == ([], [], [])


@pytest.mark.parametrize("seed", range(3))
def test_two_drifts_are_told_from_a_cause_that_shows_part_by_part(tmp_path, seed):
    """The rate climbs with time and with the oven. The pressure only climbs with time."""
    rows = make_line(tmp_path, seed, lambda k, row: 30 * np.exp(k / 50 + (row[1] - 200) / 12))
    rows = [[*row[:3], round(row[3] + k / 100, 3), row[4]] for k, row in enumerate(rows)]
    trend = trend_of(tmp_path, as_csv(rows))
    found = {a.parameter: a.only_in_time for a in trend.associations if a.significant}
    assert found == {"Oven temperature": False, "Pressure": True}
    told = [line for line in trend.findings()["Process parameters"] if "coincidence" in line]
    assert len(told) == 1 and "Pressure" in told[0]


def test_ranks_are_scipys():
    values = np.random.default_rng(0).integers(0, 9, (60, 3)).astype(float)
    values[::7, 1] = np.nan
    expected = np.nan_to_num(zscore(rankdata(values, axis=0, nan_policy="omit"), nan_policy="omit"))
    assert unit_ranks(values) == pytest.approx(
        expected / np.linalg.norm(expected, axis=0), abs=1e-6
    )


def test_outbreaks_do_not_hide_each_other(tmp_path):
    make_line(tmp_path, 2, lambda k, _: {20: 300, 50: 25, 51: 30}.get(k, 2))
    assert signals(analyse([tmp_path])) == [("bubble", [20, 50, 51])]


def test_a_lasting_shift(tmp_path):
    make_line(tmp_path, 3, lambda k, _: 2 if k < 50 else 5)
    (shift,) = [chart.shift for chart in analyse([tmp_path]).charts if chart.shift]
    assert abs(shift.first_part - 50) <= 3 and shift.rate_after > 2 * shift.rate_before


def test_a_dirty_lens_and_a_roller(tmp_path):
    def extra(k, rng):
        lens = "speck", *rng.normal((1024, 2048), 2).tolist()
        return [lens] * (k % 6 == 0) + [("scratch", 3000.0, rng.uniform(0, 3000))] * (k % 5 == 0)

    make_line(tmp_path, 4, extra=extra)
    found = {p.kind: (round(p.x), p.y and round(p.y)) for p in analyse([tmp_path]).recurring}
    assert len(analyse([tmp_path]).recurring) == 2
    assert found == {"speck": pytest.approx((1024, 2048), abs=2), "scratch": (3000, None)}


@pytest.mark.parametrize(
    "saved",
    [
        lambda rows: as_csv(rows, ";", ","),
        lambda rows: as_csv([["", "°C", "m/s", "bar", ""], *rows]),
        lambda rows: as_csv(rows, "\t", ",").replace("\n", "\r\n"),
        lambda rows: "\ufeff" + as_csv(rows).upper(),
        lambda rows: "Line 3, week 1;;;;\n\n" + as_csv(rows, ";").replace("\n", "\n;;;;\n"),
        lambda rows: as_csv([[str(int(row[0][:4])), *row[1:]] for row in rows[::-1]]),
        lambda rows: as_csv([[row[0], f"{row[1]} °C", *row[2:]] for row in rows]),
        lambda rows: as_csv([[r[0], f'"{r[1] * 10:,.1f} K"', *r[2:]] for r in rows]),
    ],
)
def test_the_table_as_spreadsheets_save_it(hot_oven, saved):
    folder, rows = hot_oven
    clean, other = (trend_of(folder, save(rows)).associations for save in (as_csv, saved))
    assert [(a.rho, a.p, a.parameter.upper()) for a in other] == [
        (a.rho, a.p, a.parameter.upper()) for a in clean
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["0000.png", "hot", 1.5, 1.5, "A"], "line 2: Oven temperature is 'hot'"),
        (["0000.png", "1.20.5", 1.5, 1.5, "A"], "line 2: Oven temperature is '1.20.5'"),
        (["0000.png", "392F", 1.5, 1.5, "A"], "line 2: Oven temperature is '392F'"),
        (["0000.png", "1.200", 1.5, 1.5, "A"], "'1.200' is ambiguous"),
        (["0001.png", 1.5, 1.5, 1.5, "A"], "0001.png has another row"),
        (["", 1.5, 1.5, 1.5, "A"], "name is missing"),
    ],
)
def test_what_cannot_be_read_is_named(hot_oven, row, message):
    folder, rows = hot_oven
    with pytest.raises(ValueError, match=message):
        trend_of(folder, as_csv([row, *rows[1:]], ";", ","))


@pytest.mark.parametrize("slots", ["1A 2A 1B", "1A 1B 1A", "1 2 2b", "1st 2nd 3rd"])
def test_names_that_start_with_a_digit(tmp_path, slots):
    rows, slot = make_line(tmp_path, 1, lambda _, row: 1 + 4 * (row[4] == "B")), slots.split()
    trend = trend_of(tmp_path, as_csv([[*row[:4], slot["ABC".index(row[4])]] for row in rows]))
    assert causes(trend) == [("bubble", "Tool", f"is {slot[1].lower()}")]


@pytest.mark.parametrize("form", ["{} Mar 2026", "{} March", "{} mars 2026", "3月{}日", "{}.3.26"])
def test_a_date_is_no_number_with_a_unit(hot_oven, form):
    folder, rows = hot_oven
    text = as_csv([[*row[:4], form.format(1 + k // 3)] for k, row in enumerate(rows)])
    forms = {a.form for a in trend_of(folder, text).associations if a.parameter == "Tool"}
    assert forms and all(form.startswith("is ") for form in forms)


def test_dates_as_serial_numbers_order_the_parts_and_are_no_parameter(hot_oven):
    folder, rows = hot_oven
    text = as_csv([[*row[:4], 46100.5 + k] for k, row in enumerate(rows)]).replace("Tool", "Date")
    trend = trend_of(folder, text)
    assert "The parts are ordered by Date." in trend.notes
    assert {a.parameter for a in trend.associations} == set(COLUMNS[1:4])


def test_gaps_in_the_table_and_among_the_parts(tmp_path):
    rows = make_line(tmp_path, 0, lambda _, row: 2 * np.exp((row[1] - 200) / 5))
    write_result(tmp_path, NAMES[5], [], verdict="not_inspected")
    rows[3][1], rows[4][1] = "", "N/A"
    trend = trend_of(tmp_path, as_csv(rows[1:]))
    assert trend.associations[0].parts == PARTS - 4 and trend.associations[0].significant
    assert len(trend.parts) == PARTS - 1 and len(trend.notes) == 3


def test_one_clean_part_and_none(tmp_path, capsys):
    assert main(["trend", str(tmp_path)]) == 2
    write_result(tmp_path, "a.png", [], verdict="pass")
    assert main(["trend", str(tmp_path), f"--out={tmp_path}"]) == 0
    write_result(tmp_path, "a.png", [("speck", 1.0, 1.0)])
    assert main(["trend", str(tmp_path), str(tmp_path), f"--out={tmp_path}"]) == 0
    assert "no results" in capsys.readouterr().err
