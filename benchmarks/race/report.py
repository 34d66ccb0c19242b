"""The figures as tables and a plot."""

import re
from pathlib import Path

from matplotlib.figure import Figure

_JOBS = {"segment": "Segmentation", "detect": "Detection with tracking", "pose": "Pose"}


def heading(figures):
    return (
        "On {hardware}, against Ultralytics {ultralytics}, both on OpenVINO {openvino} in INT8.\n"
        "Models train for {minutes:g} minutes on one core. Each figure is the median and range of "
        "{rounds} rounds."
    ).format(**figures)


def _table(names, rows):
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (names, ["---"] * len(names), *rows))


def _ranged(figure, form="{:.0f}"):
    middle = figure.get("ratio", figure.get("median"))
    return f"{form} ({form} to {form})".format(middle, figure["min"], figure["max"])


def _same_job(jobs):
    speeds = [
        [
            _JOBS[task],
            _ranged(job["edgekit_fps"]),
            _ranged(job["peer_fps"]),
            job["peer"],
            f"**{_ranged(job, '{:.2f}')}**",
        ]
        for task, job in jobs.items()
    ]
    sides = "edgekit", "peer", "edgekit_pretrained"
    scores = [
        [
            _JOBS[task],
            f"`{each['metric']}` on {each['frames']} frames",
            *(f"{each[side]:.3f}" for side in sides),
        ]
        for task, job in jobs.items()
        for each in [job["accuracy"]]
    ]
    fast = ["Job", "edgekit, frames/s", "Ultralytics, frames/s", "Its fastest way", "Ratio"]
    right = ["Job", "Test score", "edgekit from scratch", "Ultralytics from scratch", "edgekit pretrained"]
    return f"{_table(fast, speeds)}\n\n{_table(right, scores)}"


def _same_network(figures):
    names = {
        "decoding_ms": "Decoding and scaling alone, ms of a core",
        "peer_network_ms": "The network alone, as Ultralytics quantises it, ms",
        "edgekit_network_ms": "The network alone, as edgekit quantises it, ms",
        "floor_fps": "The floor, with the faster of the two, frames/s",
        "edgekit_fps": "`edgekit predict`, frames/s",
    }
    rows = [[name, _ranged(figures[key], "{:.1f}")] for key, name in names.items()]
    return _table(["YOLO26n", ""], [*rows, ["Share of the floor", f"**{_ranged(figures, '{:.0%}')}**"]])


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

    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes, jobs = figure.subplots(), figures["same_job"].values()
    for shift, name, key in ((-0.2, "edgekit", "edgekit_fps"), (0.2, "Ultralytics", "peer_fps")):
        middles, lows, highs = ([job[key][part] for job in jobs] for part in ("median", "min", "max"))
        reach = [
            [abs(end - middle) for end, middle in zip(ends, middles, strict=True)] for ends in (lows, highs)
        ]
        bars = axes.barh([at + shift for at in range(len(jobs))], middles, 0.38, xerr=reach, label=name)
        axes.bar_label(bars, fmt="%.0f", padding=4)
    axes.set_yticks(range(len(jobs)), _JOBS.values())
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set(xlabel="Frames a second, from a 1080p clip to results", title=f"On {figures['hardware']}")
    axes.legend(loc="lower right")
    figure.savefig(docs / "speed.png")
