"""Pascal VOC: one XML file of boxes a picture."""

from xml.etree import ElementTree

from edgekit.datasets.folder import Folder
from edgekit.datasets.shapes import Labels, Shape
from edgekit.datasets.splits import SPLIT_WORDS
from edgekit.errors import EdgekitError
from edgekit.tables import number
from edgekit.texts import fold, read_lines


def read(folder: Folder) -> Labels:
    labels = Labels()
    lists = (path for path in folder.files(".txt") if fold(path.parent.name) == "main")
    splits = {
        fold(name): split
        for path in lists
        if (split := SPLIT_WORDS.get(fold(path.stem)))
        for name in read_lines(path)
    }
    for path in folder.label_files(".xml"):
        try:
            root = ElementTree.fromstring(path.read_bytes())
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise EdgekitError(
                f"{path}: it is not valid XML ({error}). Save it again, or remove it."
            ) from error
        for element in root.iter():
            element.tag = element.tag.lower()
        # <filename> and <path> go stale when files are renamed or moved; the XML's own name does not.
        if root.tag != "annotation" or not (page := labels.add(folder, path.name, path)):
            continue
        page.split = splits.get(fold(path.stem))
        with folder.label(path, "size"):
            width, height = (
                int(number(root.findtext(f"size/{side}") or "0")) for side in ("width", "height")
            )
            page.size = (width, height) if width and height else None
        for index, item in enumerate(root.findall("object"), 1):
            with folder.label(path, f"object {index}"):
                box = [
                    number(item.findtext(f"bndbox/{side}", "")) for side in ("xmin", "ymin", "xmax", "ymax")
                ]
                difficult = item.findtext("difficult", "").strip().lower() in ("1", "true")
                page.shapes.append(Shape(item.findtext("name", ""), box, crowd=difficult))
    return labels
