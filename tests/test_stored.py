"""A sample of each released format opens whole. The samples are made up, and are never changed."""

import json
import sqlite3
from contextlib import closing

import pytest

import edgekit
from edgekit.bundle.manifest import FORMAT as BUNDLE_FORMAT
from edgekit.edge.store.formats import FORMAT as STORE_FORMAT
from edgekit.errors import EdgekitError
from edgekit.training.run import RUN_FILE, Run
from tests.helpers import TOP, stored
from tests.records import cow, make_site, record, run

STORED = TOP / "tests/stored"


def each(pattern):
    return pytest.mark.parametrize("sample", sorted(STORED.glob(pattern)), ids=lambda path: path.name)


def test_todays_formats_have_their_samples():
    formats = {"bundle": BUNDLE_FORMAT, "run": Run.model_fields["format"].default, "store": STORE_FORMAT}
    assert {f"{kind}-{number}" for kind, number in formats.items()} <= {
        path.stem for path in STORED.iterdir()
    }


@each("bundle-*")
@pytest.mark.parametrize("precision", ["int8", "float"])
def test_a_bundle_scores_what_its_export_did(sample, precision):
    model = edgekit.load(sample, precision, "cpu")
    expected = model.bundle.manifest.report.metrics[precision]
    assert expected["iou"] > 0.8
    assert model.evaluate(model.held_out())["metrics"]["iou"] == pytest.approx(expected["iou"], abs=0.01)


@each("run-*")
def test_a_run_keeps_its_recipe_and_history(sample):
    read = Run.read(sample)
    assert (read.finished, read.recipe.epochs, len(read.history), read.best.step) == (True, 2, 2, 1)


def test_a_run_from_a_newer_edgekit_is_not_called_damaged(tmp_path):
    fields = json.loads((STORED / "run-1" / RUN_FILE).read_text())
    (tmp_path / RUN_FILE).write_text(json.dumps(fields | {"format": 99, "new": 1}))
    with pytest.raises(EdgekitError, match="format 99, from a newer edgekit"):
        Run.read(tmp_path)


@each("store-*")
def test_a_store_keeps_its_records_and_carries_on(sample, tmp_path):
    with closing(sqlite3.connect(make_site(tmp_path).state_dir / "edgekit.db")) as db:
        db.executescript(sample.read_text())
    before = stored(tmp_path)
    (new,) = run(tmp_path, [record()])
    assert stored(tmp_path)[:-1] == before
    assert [message["animal"] for message in before] == [cow(1).model_dump(), None]
    assert (new.epoch, new.seq) == (before[0]["epoch"], 3)
