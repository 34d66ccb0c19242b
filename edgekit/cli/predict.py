import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click

from edgekit.choices import MIN_SCORE
from edgekit.cli.options import PATH, engine_options
from edgekit.errors import EdgekitError

_STILLS_FPS = 2


@click.command()
@click.argument("bundle", type=PATH)
@click.argument("source")
@click.option("-o", "--output", type=PATH, help="A .jsonl file.  [default: standard output]")
@click.option("--video", type=PATH, help="Also write the frames with their results to this new .mp4 file.")
@click.option(
    "--min-score", type=click.FloatRange(0.01, 1), default=MIN_SCORE, show_default=True, help="For boxes."
)
@engine_options
def predict(
    bundle: Path, source: str, output: Path | None, video: Path | None, min_score: float, **engine: Any
) -> None:
    """Run BUNDLE on every frame of SOURCE, a clip, picture or folder, and print JSON Lines."""
    from edgekit.clips import write_clip
    from edgekit.edge.cameras.sources import parse_source
    from edgekit.edge.predict import predict_source
    from edgekit.files import replacing
    from edgekit.model import load

    try:
        parsed = parse_source(source, Path)
    except ValueError as error:
        raise EdgekitError(f"SOURCE: {error}") from error
    if output and output.suffix not in (".jsonl", ".json", ".ndjson"):
        raise EdgekitError(f"{output}: the results are JSON Lines. Give a name that ends in .jsonl.")
    if video and (video.suffix != ".mp4" or video.exists()):
        raise EdgekitError(f"{video}: --video takes the name of a new .mp4 file.")

    with ExitStack() as stack:
        model = stack.enter_context(closing(load(bundle, cameras=1, **engine)))
        file = stack.enter_context(replacing(output)) if output else sys.stdout.buffer
        results = stack.enter_context(closing(predict_source(model, parsed, min_score, video is not None)))
        first = list(islice(results, 25))

        def pictures() -> Iterator[Any]:
            for line, picture in chain(first, results):
                file.write(json.dumps(line).encode() + b"\n")
                yield picture

        if video:
            span = first[-1][0].get("time_s", 0) - first[0][0].get("time_s", 0)
            write_clip(video, pictures(), max(1, round((len(first) - 1) / span)) if span > 0 else _STILLS_FPS)
        else:
            for _ in pictures():
                pass
