"""The ready model on the udder paper's frames."""

import json

import pytest

import edgekit as api
from benchmarks.empty_stalls import empty_stalls
from tests.helpers import edgekit, stored, write_site


def test_int8_keeps_its_documented_score_and_keeps_up_with_float(udder_bundle, real_data):
    int8, full = (
        json.loads(
            edgekit("eval", udder_bundle, "--data", real_data / "udder", "--precision", name, "--json").stdout
        )
        for name in ("int8", "float")
    )
    assert int8["frames"] == 172
    assert int8["metrics"]["iou"] == pytest.approx(0.819, abs=0.003)
    assert full["metrics"]["iou"] - int8["metrics"]["iou"] <= 0.005


def test_an_empty_stall_gives_no_mask(udder_bundle, real_data):
    model = api.load(udder_bundle)
    masked = [model.predict(frame).area_px > 0 for _, frame in empty_stalls(real_data / "udder", 50)]
    assert sum(masked) <= 0.02 * len(masked)


def test_the_service_gives_a_record_a_still_and_the_exports_accuracy(udder_bundle, real_data, tmp_path):
    edgekit("run", write_site(tmp_path, udder_bundle, {"parlour": real_data / "udder/images/test"}))
    records, (accuracy,) = stored(tmp_path, "udder"), stored(tmp_path, "accuracy")
    assert len({record["image"] for record in records}) == len(records) == accuracy["frames"] == 172
    assert sum(record["quality"]["usable"] for record in records) >= 170
    assert accuracy["metrics"]["iou"] == pytest.approx(accuracy["export_metrics"]["iou"], abs=0.005)
