"""A text file of class names, one a line."""

import re
from collections.abc import Iterable
from pathlib import Path

from edgekit.errors import EdgekitError
from edgekit.texts import fold, read_lines

# A title that is not known for one shifts every name down, and so leaves the last with no label.
LAST_UNUSED = "class lists end in a class with no label; if the first line is a title, remove it"
_TITLE = re.compile(r"#.*|.*:|sep=.?|(class|label)?[ _]?(names?|list)|class(es)?|labels?", re.IGNORECASE)


def find_class_list(files: Iterable[Path]) -> Path | None:
    return next((path for path in files if fold(path.name) in ("classes.txt", "obj.names")), None)


def read_class_list(path: Path) -> list[str]:
    # A spreadsheet adds the separators of its empty cells.
    names = [name for line in read_lines(path) if (name := line.strip(',;" \t'))]
    while len(names) > 1 and _TITLE.fullmatch(names[0]):
        del names[0]
    if not names or any(re.search(r"[,;\t]", name) for name in names):
        raise EdgekitError(f"{path}: it is not a list of classes. Write one name a line, with no separators.")
    return names
