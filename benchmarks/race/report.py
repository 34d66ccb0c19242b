"""The figures as tables and a plot."""

import re
from pathlib import Path

from matplotlib.figure import Figure

_JOBS = {"segment": "Segmentation", "detect": "Detection with tracking", "pose": "Pose"}


def heading(figures):
    return (
        "On {hardware}, against Ultralytics {ultralytics}, both on OpenVINO {openvino} in INT8.\n"
        "Models train on {kind} frames for {minutes:g} minutes on one core. Each figure is the median and "
        "range of {rounds} rounds."
    ).format(**figures, kind="SIMULATED" if figures["simulated"] else "real")


def summary(figures):
    """For the JSON file: each job's ratio, and under `details` all that each part measured."""
    about = {key: value for key, value in figures.items() if key not in TABLES}
    ratios = {task: job["ratio"] for task, job in figures.get("same_job", {}).items()}
    return about | {"same_job": ratios, "details": {key: figures[key] for key in TABLES if key in figures}}


def _table(names, rows):
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (names, ["---"] * len(names), *rows))


def _ranged(figure, form="{:.0f}"):
    middle = figure.get("ratio", figure.get("median"))
    return f"{form} ({form} to {form})".format(middle, figure["min"], figure["max"])


def _same_job(jobs):
    rows = []
    for task, job in jobs.items():
        scores, pretrained = job["accuracy"], job["pretrained"]
        rows += [
            [
                f"{_JOBS[task]}: `{scores['metric']}`, {scores['frames']} frames",
                f"Ultralytics: {job['peer']}",
            ],
            ["", "edgekit, from scratch"],
            ["", "edgekit, pretrained"],
        ]
        speeds = job["peer_fps"], job["edgekit_fps"], pretrained["fps"]
        ratios = "", f"**{_ranged(job, '{:.2f}')}**", _ranged(pretrained, "{:.2f}")
        sides = "peer", "edgekit", "edgekit_pretrained"
        for row, speed, ratio, side in zip(rows[-3:], speeds, ratios, sides, strict=True):
            row += [_ranged(speed), ratio, f"{scores[side]:.3f}"]
    return _table(["Job", "Model", "Frames/s", "Ratio", "Test score"], rows)


def _same_network(figures):
    def share(figure):
        return f"**{_ranged(figure, '{:.0%}')}**"

    rows = [
        ["Decoding and scaling alone", "decoding_ms", ""],
        ["The network alone, as Ultralytics quantises it", "peer_network_ms", share(figures)],
        ["The network alone, as edgekit quantises it", "edgekit_network_ms", share(figures["of_own_floor"])],
        ["All of `edgekit predict`", "predict_ms", ""],
    ]
    names = ["YOLO26n", "ms of a core a frame", "Share of the floor that edgekit reaches"]
    return _table(names, [[name, _ranged(figures[key], "{:.1f}"), text] for name, key, text in rows])


def _stations(stations):
    return _table(["Station", "ms a frame"], [[name, _ranged(ms, "{:.2f}")] for name, ms in stations.items()])


def _passages(day):
    text = "{counted} of {passages} counted, {usable} usable, {frames_dropped} frames dropped".format(**day)
    return text + (f", speeds within {day['worst_speed_error']:.1%}" if day["usable"] else "")


def _working_day(figures):
    row = "{keyframe_s} s|{fps:g}|{edgekit_cameras:.0f}|{peer_cameras:.1f}|**{ratio:.1f}**"
    names = [
        "Keyframes",
        "Frames/s wanted",
        "edgekit's cameras",
        "Ultralytics'",
        "Ratio",
        "edgekit's passages",
    ]
    table = _table(names, [[*row.format(**day).split("|"), _passages(day)] for day in figures["days"]])
    held = "As in the first row, {cameras} cameras at once took {cores:.2f} cores".format(**figures["held"])
    return f"{table}\n\n{held}: {_passages(figures['held'])}."


def _cameras(rows):
    cells = {
        "Cameras": "{cameras}",
        "Files, frames/s": "{files_fps:.0f}",
        "Live, frames/s": "{live_fps:.0f}",
        "Slowest to fastest": "{slowest_to_fastest:.2f}",
        "Dropped": "{dropped_share:.0%}",
        "Latency p99, ms": "{latency_p99_ms:.0f}",
        "Memory, MB": "{megabytes:.0f}",
    }
    return _table(list(cells), [[cell.format(**row) for cell in cells.values()] for row in rows])


TABLES = {
    "same_job": _same_job,
    "same_network": _same_network,
    "stations": _stations,
    "working_day": _working_day,
    "cameras": _cameras,
}


def write_docs(figures, docs: Path) -> None:
    """Each part goes between its two comments in speed.md."""
    parts = {"heading": heading(figures)} | {part: table(figures[part]) for part, table in TABLES.items()}
    between = r"(<!-- (\w+) -->\n).*?(<!-- end -->)"
    page = docs / "speed.md"
    page.write_text(
        re.sub(between, lambda m: f"{m[1]}{parts[m[2]]}\n{m[3]}", page.read_text(), flags=re.DOTALL)
    )

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes, jobs = figure.subplots(), figures["same_job"].values()
    sides = {
        "edgekit, from scratch": [job["edgekit_fps"] for job in jobs],
        "edgekit, pretrained": [job["pretrained"]["fps"] for job in jobs],
        "Ultralytics, from scratch": [job["peer_fps"] for job in jobs],
    }
    for shift, (name, rates) in zip((-0.27, 0, 0.27), sides.items(), strict=True):
        middles = [rate["median"] for rate in rates]
        reach = [[abs(rate[end] - rate["median"]) for rate in rates] for end in ("min", "max")]
        bars = axes.barh([at + shift for at in range(len(jobs))], middles, 0.25, xerr=reach, label=name)
        axes.bar_label(bars, fmt="%.0f", padding=4)
    axes.set_yticks(range(len(jobs)), _JOBS.values())
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set(xlabel="Frames a second, from a 1080p clip to results", title=f"On {figures['hardware']}")
    figure.legend(loc="outside lower center", ncols=3)
    figure.savefig(docs / "speed.png")
