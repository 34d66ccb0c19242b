"""Text files and names, as people save and type them."""

import json
import unicodedata
from pathlib import Path
from typing import Any

import webencodings

from edgekit.errors import EdgekitError


def fold(name: str) -> str:
    """The same for any letter case, and for accents as Windows and macOS each store them."""
    return unicodedata.normalize("NFKC", name).casefold()


def read_text(path: Path, max_bytes: int = 256 << 20) -> str:
    """UTF-8, or UTF-16 with its byte-order mark, as Windows saves it. Lines end in a line feed."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            limit = f"{max_bytes >> 20} MiB" if max_bytes >> 20 else f"{max_bytes >> 10} KiB"
            raise EdgekitError(f"{path}: it is over {limit}. Check the path, or make it smaller.")
        text: str = webencodings.decode(content, "utf-8", "strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise EdgekitError(
            f"{path}, line {line}: it is not UTF-8 text. Save it as UTF-8 or, from a spreadsheet, CSV UTF-8."
        ) from None
    except OSError as error:
        raise EdgekitError(f"{path}: cannot read it ({error.strerror}). Check the path.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path) -> list[str]:
    """Those that are not blank, trimmed."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path, max_bytes=1 << 30))
    except (ValueError, RecursionError) as error:
        raise EdgekitError(f"{path}: it is not valid JSON ({error}). Mend it, or export it again.") from error
