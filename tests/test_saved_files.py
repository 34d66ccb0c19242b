"""Each file that a person saves or types reads like a clean one, or the message names the cause."""

import re
import unicodedata

import numpy as np
import pytest

from edgekit import EdgekitError
from edgekit.datasets import open_dataset
from tests.label_files import write
from tests.user_files import ANY_TEXT, FILES, TABLE, made, resave


@pytest.mark.parametrize("kind", FILES)
def test_every_way_of_saving_gives_the_same_result(tmp_path, kind):
    path, read = made(tmp_path / "mes données (1)", kind)
    clean, expected = path.read_bytes(), read(path)
    for name, way in (TABLE if path.suffix == ".csv" else ANY_TEXT).items():
        resave(path, way)
        assert repr(read(path)) == repr(expected), name
        path.write_bytes(clean)
    if kind not in ("site", "password", "token"):
        assert repr(read(path.rename(path.with_name(path.name.upper())))) == repr(expected)


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("site", ": ", ":\xa0"),
        ("yolo", r"(?s).+", lambda text: text[0].replace(" ", ";").replace(".", ",") + "\n;;;"),
        ("yolo-yaml", "names|kpt_shape", lambda word: word[0].title()),
        ("yolo-classes", "goat", "Class names:\nGoat;;"),
        ("mask-classes", "goat", "# In the order of the values\nclass\n_background_\ngoat"),
        ("voc", r"(?s).+", lambda text: text[0].upper()),
        ("voc", r"goat(?!.*goat)", "Goat "),
        ("coco", r'"bbox"', '"iscrowd": "0", "bbox"'),
        ("via-split", r"(.*),(.*)", r"\2,\1"),
        ("scores", "b.mp4,Zoé", "b.mp4,ZOÉ"),
    ],
)
def test_other_spellings_give_the_same_result(tmp_path, kind, old, new):
    path, read = made(tmp_path, kind)
    expected = read(path)
    resave(path, lambda text: re.sub(old, new, text))
    assert repr(read(path)) == repr(expected)


@pytest.mark.parametrize(
    ("kind", "old", "new", "cause"),
    [
        ("site", "device", "Device", "Device: unknown key; write it in lower case"),
        ("site", "kind", "Kind", "the key 'kind' is required"),
        ("site", "2.5", "2,5", "timeout_s: write numbers as 1234.5"),
        ("site", "4.5", "4,5", "write numbers as 1234.5"),
        ("site", "2.5", "!!int x", "faulty !!tag"),
        ("password", "p@ss", "For the broker\np@ss", "the password_file has 2 lines"),
        ("description", "segment", "Segment", "task: Input should be 'segment'"),
        ("herd", "412.0", "#REF!", "line 3: a spreadsheet has left #REF!"),
        ("walk", "1.5,2,9,2.25\n1,2.5", '980,2,9,2.25\n1,"1,013"', "line 3, column 2: 1,013 may be"),
        ("predictions", "0.5", "null", "not what edgekit predict writes"),
        ("deeplabcut", "30.5", "30,5", "line 5: it has more cells"),
        ("deeplabcut", "30.5", "30.5 px", "line 5, column 6: '30.5 px' is not a number"),
        ("deeplabcut", "x,y\n", "x,Likelihood\n", "a model's predictions"),
        ("yolo-classes", "goat", "goat;sheep", "one name a line"),
        ("mask-classes", "goat", "Our herd\ngoat", "names 2 classes, but the masks hold 1"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, kind, old, new, cause):
    path, read = made(tmp_path, kind)
    resave(path, lambda text: text.replace(old, new))
    with pytest.raises(EdgekitError, match=re.escape(cause)):
        read(path)


@pytest.mark.parametrize("kind", ["site", "password", "description", "herd", "scores"])
def test_a_windows_code_page_is_named(tmp_path, kind):
    path, read = made(tmp_path, kind)
    resave(path, lambda text: text.encode("cp1252"))
    with pytest.raises(EdgekitError, match=r"line \d: it is not UTF-8 text"):
        read(path)


def test_a_title_that_shifts_the_classes_is_pointed_out(tmp_path, caplog):
    path, read = made(tmp_path, "yolo-classes")
    resave(path, lambda text: f"Our herd\n{text}")
    read(path)
    assert "if the first line is a title, remove it: classes.txt" in caplog.text


def test_an_unreadable_file_matters_only_if_it_may_hold_labels(tmp_path):
    made(tmp_path, "voc")
    (tmp_path / "notes.csv").write_bytes("pesée".encode("cp1252"))
    assert list(open_dataset(tmp_path).faults.values()) == [["notes.csv"]]
    made(tmp_path, "coco")
    write(tmp_path / "val.json", '{"images": [')
    with pytest.raises(EdgekitError, match=r"val\.json: it is not valid JSON"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("kind", ["coco", "via", "deeplabcut", "label-studio", "voc", "yolo", "mask-classes"])
def test_labels_find_a_picture_whose_accents_macos_has_split(tmp_path, kind):
    path, read = made(tmp_path, kind)
    expected = read(path)
    for file in [*tmp_path.rglob("*.*")]:
        if file.suffix in (".csv", ".json"):
            resave(file, lambda text: re.sub(r"[aA]\.1\.", "Bébé 1.", text))
        name = file.name.replace("a.1", "bébé 1")
        file.rename(file.with_name(unicodedata.normalize("NFD", name) if file.suffix == ".jpg" else name))
    np.testing.assert_equal(read(path), expected)
