import json
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.helpers import edgekit, save


def test_it_finds_the_udder_sets_leak_and_the_papers_figures(real_data, tmp_path):
    report = json.loads(edgekit("data", "check", real_data / "udder", "-o", tmp_path, "--json").stdout)
    assert report["frames"] == {"train": 1373, "val": 378, "test": 172}
    assert report["leaks"]["test in train"]["frames_in_shared_groups"] == 140
    assert report["leaks"]["test in train"]["near_duplicates"] > 0
    paper = {"area_fraction": 0.053, "aspect": 1.06, "extent": 0.603, "solidity": 0.916, "centre_x": 0.745}
    assert {name: report["statistics"][name]["mean"] for name in paper} == pytest.approx(paper, rel=0.04)
    assert [Image.open(tmp_path / name).width for name in ("contact-sheet.png", "maps.png")] == [1920, 800]


def test_it_names_copies_and_damage_and_reads_on(dataset, tmp_path):
    data = shutil.copytree(dataset, tmp_path / "data")
    save(data / "images/test/copy.jpg", Image.open(data / "images/00001.png").resize((320, 240)))
    save(data / "masks/test/copy.png", np.zeros((240, 320), np.uint8))
    (data / "images/00002.png").write_text("")
    (data / "masks/00003.png").unlink()
    done = edgekit("data", "check", data, ok=False)
    assert "such as images/test/copy.jpg and images/00001.png" in done.stdout
    assert "1 images have no mask and are left out:\n  images/00003.png" in done.stdout
    assert "00002.png: cannot read it" in done.stderr
