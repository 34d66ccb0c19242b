"""The page beside a bundle. It needs no other file, and runs no script."""

import base64
import html
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2

from edgekit.arrays import Bytes
from edgekit.bundle import Manifest
from edgekit.bundle.manifest import Calibration
from edgekit.calibration.gate import Gate, Verdict
from edgekit.datasets import Sample
from edgekit.datasets.pictures import open_picture, pixels_of
from edgekit.tasks import task_of
from edgekit.tasks.drawing import draw
from edgekit.tasks.prepare import Fit, to_channels, to_eight_bits
from edgekit.tasks.scoring import agreement

_WORST = 6
_THUMBNAIL, _PICTURE = (128, 96), (560, 420)
_PAGE = """<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{name}: export report</title><style>{style}</style></head>
<body>
{body}
</body></html>
"""
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { padding: .3rem 1.4rem .3rem 0; text-align: left; vertical-align: top; border-bottom: 1px solid #ddd }
figure { margin: 1rem 0; overflow-wrap: anywhere }
figure img { max-width: 49%; margin-right: 1% }
.sheet img { height: 64px; margin: 0 3px 3px 0; vertical-align: top }
"""


def report_path(bundle: Path) -> Path:
    return bundle.with_name(f"{bundle.name}.html")


def render_report(manifest: Manifest, calibrated: Sequence[Sample], gate: Gate, int8: Verdict | None) -> str:
    spec = manifest.spec
    about = f"Trained to {spec.task}, at {spec.width}x{spec.height}: {', '.join(spec.classes[1:])}."
    parts = [_tag("h1", manifest.name), _tag("p", f"{about} {manifest.credit or ''}"), *_accuracy(manifest)]
    if manifest.calibration and int8:
        parts += [
            *_search(manifest.calibration),
            *_worst(gate, int8),
            *_calibration(manifest.calibration, calibrated),
        ]
    return _PAGE.format(name=html.escape(manifest.name), style=_STYLE, body="\n".join(parts))


def _accuracy(manifest: Manifest) -> Iterable[str]:
    yield _tag("h2", "Accuracy")
    if not manifest.labelled:
        yield _tag(
            "p", "No frame had labels, so the accuracy is unknown. Score the bundle with edgekit eval --data."
        )
        return
    metric, rows = task_of(manifest.spec).headline, []
    for name, scores in {"Validation": manifest.val, "Test": manifest.test}.items():
        if scores:
            values = [metrics[metric] for metrics in scores.metrics.values()]
            rows.append([name, scores.frames, *(f"{value:.4f}" for value in values)])
            if scores.drop_interval:
                rows[-1] += [f"{100 * (values[0] - values[1]):.2f}", _interval(scores.drop_interval)]
    heads = ["Split", "Frames", f"Float {metric}", f"INT8 {metric}", "Points lost", "95% interval"]
    yield _table(heads[: len(rows[0])], rows)
    yield _tag(
        "p", "Intervals come from a bootstrap over paired frames. The test split took no part in any choice."
    )


def _search(calibration: Calibration) -> Iterable[str]:
    yield _tag("h2", f"{calibration.int8_share:.1%} of the multiply-adds are INT8")
    yield _tag("p", f"The limit was {calibration.max_drop:g} points. {calibration.verdict}")
    rows = [
        [
            f"{trial.int8_share:.1%}",
            "-" if trial.drop is None else f"{100 * trial.drop:.2f}",
            _interval(trial.drop_interval) if trial.drop_interval else "-",
            f"{trial.agreement:.3f}",
            f"{'passed' if trial.passed else 'failed'} on {trial.decided_by}",
        ]
        for trial in calibration.trials
    ]
    yield _table(["Tried in INT8", "Points lost", "95% interval", "Agreement", "Gate"], rows)
    by_reason = defaultdict(list)
    for name, reason in calibration.float_layers.items():
        by_reason[reason].append(name)
    yield _tag("h2", f"Layers left in float: {len(calibration.float_layers)}")
    if by_reason:
        yield _table(["Why", "Layers"], [[reason, ", ".join(names)] for reason, names in by_reason.items()])


def _worst(gate: Gate, int8: Verdict) -> Iterable[str]:
    yield _tag("h2", "Where INT8 differs most")
    yield _tag("p", "Float is on the left, and INT8 on the right.")
    overlaps = int8.overlaps
    for index in sorted(range(len(overlaps)), key=lambda at: overlaps[at][0] - overlaps[at][1])[:_WORST]:
        fit, name = gate.fits[index], gate.unlabelled[index].name
        pictures = [
            draw(to_channels(gate.inputs[index], 4), fit, gate.task.as_label(output[index], fit))[
                : fit.scaled[1], : fit.scaled[0]
            ]
            for output in (gate.expected, int8.outputs)
        ]
        caption = _tag("figcaption", f"{name}: agreement {agreement([overlaps[index]]):.3f}")
        pair = "".join(map(_image, pictures, [_PICTURE] * 2, ["Float", "INT8"]))
        yield f"<figure>{pair}{caption}</figure>"


def _calibration(calibration: Calibration, samples: Sequence[Sample]) -> Iterable[str]:
    yield _tag("h2", f"Calibration frames: {len(samples)}")
    others = ", ".join(f"{name} {alike:.3f}" for name, alike in calibration.method_agreement.items())
    yield _tag("p", f"Ranges are {calibration.method}, the kind that agreed best with float ({others}).")
    pictures = (
        to_eight_bits(pixels_of(open_picture(sample.image, thumbnail=_THUMBNAIL[0]))) for sample in samples
    )
    images = (
        _image(to_channels(picture, 4), _THUMBNAIL, sample.name)
        for picture, sample in zip(pictures, samples, strict=True)
    )
    yield f'<div class="sheet">{"".join(images)}</div>'


def _image(rgba: Bytes, within: tuple[int, int], name: str) -> str:
    small = cv2.resize(
        rgba, Fit.of((rgba.shape[1], rgba.shape[0]), within).scaled, interpolation=cv2.INTER_AREA
    )
    content = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGBA2BGR), [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    text, encoded = html.escape(name), base64.b64encode(content.tobytes()).decode()
    return f'<img alt="{text}" title="{text}" src="data:image/jpeg;base64,{encoded}">'


def _interval(bounds: tuple[float, float]) -> str:
    return f"{100 * bounds[0]:.2f} to {100 * bounds[1]:.2f}"


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[_tag("th", head) for head in heads], *([_tag("td", cell) for cell in row] for row in rows)]
    return "<table>" + "".join(f"<tr>{''.join(line)}</tr>" for line in lines) + "</table>"


def _tag(name: str, text: object) -> str:
    return f"<{name}>{html.escape(str(text))}</{name}>"
