"""A clean sample of each file that a person saves or types, and the ways in which programs save one."""

import csv
import io
import json
import re
import unicodedata
from datetime import date

from edgekit.datasets import open_dataset
from edgekit.edge.identity.herd import Herd
from edgekit.edge.identity.readers import read_log
from edgekit.edge.labels.reading import labels_in
from edgekit.edge.messages import Animal
from edgekit.edge.site import read_site
from edgekit.export.description import read_description
from edgekit.gait.risk import CATTLE, Risk
from edgekit.gait.scores import read_scores
from edgekit.gait.walks import read_walks
from edgekit.tasks import ModelSpec
from edgekit.texts import fold, read_json
from tests import label_files
from tests.helpers import save
from tests.label_files import PICTURE, write

SITE = """site: hillside
device: barn-1
mqtt: {username: rené, password_file: password}
web: {token_file: token}
cameras:
  parlour:
    source: rtsp://camera.example/stream
    model: udder.ekb
    timeout_s: 2.5
    station: {kind: udder, air_c: 4.5}
"""
POINT = {"nose": [1.5, 2, 1], "rump": [9, 2.25, 1]}


def site(path):
    keys = read_site(path.with_name("site.yaml"))
    return keys, keys.mqtt.password(), keys.web.token()


def herd(path):
    names = [Animal(scheme="herd", id="Pâquerette"), Animal(scheme="collar", id="77")]
    return [Herd(path).find(name, date(2026, 5, 1))[0].id for name in names]


def scores(path):
    return {name: (fold(it.animal or ""), it.score, it.dba) for name, it in read_scores(path).items()}


def walks(path):
    return [(walk.roles, walk.times.tolist(), walk.points.tolist()) for walk in read_walks(path).values()]


def plain(label):
    return (
        [each.round(2).tolist() for each in vars(label).values()]
        if hasattr(label, "boxes")
        else label.tolist()
    )


def labels(path):
    found = open_dataset(next(folder for folder in path.parents if (folder / "images").is_dir()))
    frames = [(split, plain(one.load()[1])) for split, samples in found.splits.items() for one in samples]
    return fold(repr(found.schema)), found.faults, frames


def corrected(path):
    spec = ModelSpec(task="detect", classes=("background", "Goat"), width=64, height=64, channels=1)
    return [*map(plain, labels_in(path, read_json(path), [path.parent / "images/a.1.jpg"], spec).values())]


def labelled(writer, task, **files):
    def make(root):
        writer(root, task)
        for name, content in files.items():
            (root / name).unlink() if content is None else write(root / name, content)

    return make


def site_files(root):
    for name, content in {
        "site.yaml": SITE,
        "password": "p@ss wörd\n",
        "token": "0123456789abcdef\n",
    }.items():
        write(root / name, content)


# The file, what writes it, and what reads it.
FILES = {
    "site": ("site.yaml", site_files, site),
    "password": ("password", site_files, site),
    "token": ("token", site_files, site),
    "description": (
        "a.yaml",
        "task: segment\noutput: logits\nclasses: [génisse]\nmean: [0.5]\n",
        read_description,
    ),
    "risk": ("a.json", CATTLE.read_text(), Risk.load),
    "herd": (
        "a.csv",
        "tag,number,collar,until\n982 000001088420,Pâquerette,,\n982000001088421,412.0,77,2026-12-31\n",
        herd,
    ),
    "reads": (
        "a.csv",
        "time_s,tag,until_s\n12.4,LA 982 000001088420,13.5\n20.25,982000001088421,\n",
        lambda path: read_log(path, "a", None),
    ),
    "scores": ("a.csv", "walk,cow,score\né.mp4,Zoé,2.5\né.mp4,Zoé,2.5\nb.mp4,Zoé,1.5\n", scores),
    "walk": ("a.csv", "frame,nose_x,nose_y,rump_x,rump_y\n0,1.5,2,9,2.25\n1,2.5,2,,\n", walks),
    "deeplabcut-walk": (
        "a.csv",
        "scorer,a,a,a,a\nbodyparts,nose,nose,rump,rump\ncoords,x,y,x,y\n0,1.5,2,9,2.25\n1,2.5,2,,\n",
        walks,
    ),
    "predictions": ("a.jsonl", json.dumps({"time_s": 0.5, "animals": [{"keypoints": POINT}]}) + "\n", walks),
    "yolo": ("labels/a.1.txt", labelled(label_files.yolo, "pose"), labels),
    "yolo-yaml": ("data.yaml", labelled(label_files.yolo, "pose"), labels),
    "yolo-classes": (
        "classes.txt",
        labelled(label_files.yolo, "detect", **{"data.yaml": None, "classes.txt": "goat\n"}),
        labels,
    ),
    "mask-classes": (
        "classes.txt",
        labelled(label_files.masks, "segment", **{"classes.txt": "goat\n"}),
        labels,
    ),
    "coco": ("coco.json", labelled(label_files.coco, "pose"), labels),
    "label-studio": ("project.json", labelled(label_files.label_studio, "pose"), labels),
    "via-json": ("via.json", labelled(label_files.via_project, "segment"), labels),
    "via": ("images.csv", labelled(label_files.via_csv, "detect"), labels),
    "via-split": (
        "test.csv",
        labelled(label_files.via_csv, "detect", **{"test.csv": ",path\n0,a.1.jpg"}),
        labels,
    ),
    "deeplabcut": ("CollectedData_me.csv", labelled(label_files.deeplabcut, "pose"), labels),
    "voc": ("a.1.xml", labelled(label_files.voc, "detect"), labels),
    "voc-split": ("Main/test.txt", labelled(label_files.voc, "detect", **{"Main/test.txt": "a.1\n"}), labels),
    "corrected": ("project.json", labelled(label_files.label_studio, "detect"), corrected),
}


def made(root, kind):
    """A clean file, and its reader."""
    name, content, read = FILES[kind]
    save(root / "images/a.1.jpg", PICTURE)
    write(root / name, content) if isinstance(content, str) else content(root)
    return root / name, read


def table(text, delimiter=",", cell=str, above=(), below=(), **options):
    rows = [*above, *([cell(each) for each in row] for row in csv.reader(io.StringIO(text))), *below]
    csv.writer(file := io.StringIO(), delimiter=delimiter, **options).writerows(rows)
    return file.getvalue()


def decimal_comma(cell):
    return cell.replace(".", ",") if re.fullmatch(r"-?\d+\.\d+", cell) else cell


def capitals(cell):
    return cell if cell.startswith("{") else cell.upper()


ANY_TEXT = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank-rows": lambda text: "\n" + text.replace("\n", " \n\n") + "\n  \n",
}
TABLE = {
    **ANY_TEXT,
    "semicolons": lambda text: table(text, ";", decimal_comma),
    "quoted-commas": lambda text: table(text, ",", decimal_comma, quoting=csv.QUOTE_ALL),
    "excel-unicode-text": lambda text: table(text, "\t", decimal_comma).encode("utf-16"),
    "titles": lambda text: table(text, ";", decimal_comma, [["Hillside, barn 2"], ["May, 2027"], ["", ""]]),
    "total": lambda text: table(text, below=[["Total", 12]]),
    "capitals": lambda text: table(text, cell=capitals),
    "macos-accents": lambda text: unicodedata.normalize("NFD", text),
}


def resave(path, way):
    content = way(path.read_text())
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
