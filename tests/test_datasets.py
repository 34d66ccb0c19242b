import numpy as np
import pytest
from PIL import Image

from edgekit import EdgekitError
from edgekit.datasets import IGNORE, open_dataset
from edgekit.datasets.fitting import fitted
from edgekit.datasets.folder import Folder
from edgekit.datasets.pictures import read_picture
from tests.helpers import save

PICTURE = np.arange(40 * 60, dtype=np.uint8).reshape(40, 60)
MASK = np.zeros((40, 60), np.uint8)
MASK[10:30, 15:41] = 1


def palette(indices):
    image = Image.fromarray(indices).convert("P")
    image.putpalette(
        [channel for index in range(256) for channel in (index * 37 % 256, index, 9 * (index > 0))]
    )
    return image


def pair(root, image="images/a.png", mask="masks/a.png", values=MASK):
    save(root / image, PICTURE)
    save(root / mask, values)


def names(samples):
    return {sample.name for sample in samples}


@pytest.mark.parametrize(
    ("suffix", "values"),
    [
        (".png", MASK),
        (".png", MASK * 255),
        (".png", MASK.astype(bool)),
        (".png", MASK.astype(np.uint16) * 65535),
        (".png", palette(MASK)),
        (".png", np.dstack([MASK * 255] * 3)),
        (".png", np.dstack([MASK * 128, MASK * 0, MASK * 0])),
        (".png", np.dstack([np.full_like(MASK, 255)] * 3 + [MASK * 255])),
        (".JPG", MASK * 255),
    ],
)
def test_each_way_of_saving_a_mask_reads_alike(tmp_path, suffix, values):
    pair(tmp_path, mask=f"masks/a{suffix}", values=values)
    dataset = open_dataset(tmp_path)
    assert len(dataset.schema.classes) == 2
    np.testing.assert_array_equal(dataset.split("all")[0].load()[1], MASK)


@pytest.mark.parametrize(
    ("image", "mask", "split"),
    [
        ("images/val/a.png", "masks/val/a.png", "val"),
        ("Valid/Images/a.PNG", "Valid/Masks/A.png", "val"),
        ("horse_test/a.jpg", "mask_test/a.png", "test"),
        ("JPEGImages/clip 1/é.jpg", "Annotations/clip 1/é.png", "train"),
        ("test/a.jpg", "test/a_mask.png", "test"),
    ],
)
def test_layouts(tmp_path, image, mask, split):
    pair(tmp_path, image, mask)
    assert names(open_dataset(tmp_path).split(split)) == {image}


def test_several_classes_keep_their_indices_and_ignored_pixels(tmp_path):
    mask = MASK.copy()
    mask[:5], mask[-5:] = 2, IGNORE
    pair(tmp_path, values=palette(mask))
    (tmp_path / "classes.txt").write_bytes("\ufeffBackground\r\nudder\r\n\r\nteat \r\n".encode())
    dataset = open_dataset(tmp_path)
    assert dataset.schema.classes == ("background", "udder", "teat")
    np.testing.assert_array_equal(dataset.split("all")[0].load()[1], mask)
    moved = fitted(dataset, ("background", "Teat", "tail", "leg"), ()).split("all")[0].load()[1]
    np.testing.assert_array_equal(moved, np.select([mask == 2, mask == IGNORE], [1, IGNORE]))
    with pytest.raises(EdgekitError, match="the model's are"):
        fitted(dataset, ("background", "cow"), ())


def test_a_value_with_no_class_is_named(tmp_path):
    pair(tmp_path, values=MASK * 3)
    (tmp_path / "classes.txt").write_text("udder")
    with pytest.raises(EdgekitError, match=r"a\.png: the value 3"):
        open_dataset(tmp_path).split("all")[0].load()


def test_masks_whose_white_is_in_doubt_are_refused(tmp_path):
    pair(tmp_path)
    pair(tmp_path, "images/b.png", "masks/b.png", MASK * 255)
    with pytest.raises(EdgekitError, match=r"b\.png: it is 0 and 255, but"):
        open_dataset(tmp_path)
    (reordered := palette(1 - MASK)).putpalette([255, 255, 255, 0, 0, 0])
    save(tmp_path / "masks/b.png", reordered)
    with pytest.raises(EdgekitError, match=r"b\.png: its palette is white, then black"):
        open_dataset(tmp_path)


def test_frames_without_a_partner_are_counted_and_named(tmp_path, caplog):
    pair(tmp_path)
    pair(tmp_path, "images/lonely.png", "masks/orphan.png")
    assert len(open_dataset(tmp_path).split("all")) == 1
    assert "1 images have no mask" in caplog.text
    assert "orphan.png" in caplog.text


def test_made_splits_keep_days_together_and_repeat(tmp_path):
    for day in range(1, 21):
        for shot in range(3):
            pair(tmp_path, f"images/{shot}_202305{day:02}_1.png", f"masks/{shot}_202305{day:02}_1.png")
    splits = open_dataset(tmp_path).splits
    assert [len(samples) for samples in splits.values()] == [42, 9, 9]
    assert sum(len({sample.group for sample in samples}) for samples in splits.values()) == 20
    assert names(open_dataset(tmp_path).split("test")) == names(splits["test"])


def test_one_clip_is_split_into_runs_of_neighbours(tmp_path):
    for index in range(56):
        pair(tmp_path, f"images/clip/{index}.png", f"masks/clip/{index}.png")
    test = sorted(int(name[12:-4]) for name in names(open_dataset(tmp_path).split("test")))
    assert len(test) == 8
    assert np.count_nonzero(np.diff(test) > 1) <= 1


@pytest.mark.parametrize("sizes", [(1, 1, 30), (2, 2, 30), (10, 10, 10), (1, 1, 1)])
def test_uneven_clips_still_fill_every_split(tmp_path, sizes):
    for clip, size in enumerate(sizes):
        for index in range(size):
            pair(tmp_path, f"images/{clip}/{index}.png", f"masks/{clip}/{index}.png")
    train, val, test = map(len, open_dataset(tmp_path).splits.values())
    assert train >= max(val, test) >= min(val, test) > 0
    assert train + val + test == sum(sizes)


def test_a_given_test_split_is_left_alone(tmp_path):
    for index in range(10):
        folder = "test" if index < 2 else "train"
        pair(tmp_path, f"images/{folder}/{index}.png", f"masks/{folder}/{index}.png")
    dataset = open_dataset(tmp_path)
    assert names(dataset.split("test")) == {"images/test/0.png", "images/test/1.png"}
    assert all("train" in name for name in names(dataset.split("val")))


def test_faults_name_the_file(tmp_path):
    with pytest.raises(EdgekitError, match="no labels"):
        open_dataset(tmp_path)
    pair(tmp_path, values=MASK[:20])
    sample = open_dataset(tmp_path).split("all")[0]
    with pytest.raises(EdgekitError, match="the mask is 60x20 but its image is 60x40"):
        sample.load()
    photo = save(tmp_path / "photo.jpg", PICTURE)
    photo.write_bytes(photo.read_bytes()[:-200])
    with pytest.raises(EdgekitError, match=r"photo\.jpg: cannot read it"):
        read_picture(photo)


def test_finding_skips_leftovers_and_link_loops(tmp_path):
    for name in ("a/10.png", "a/2.png", "a/._2.png", "__MACOSX/3.png"):
        save(tmp_path / name, PICTURE)
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert [path.name for path in Folder(tmp_path).pictures] == ["2.png", "10.png"]


@pytest.mark.parametrize(("name", "frames"), [("udder", 1923), ("horse-masks", 327), ("cow-video", 104)])
def test_real_sets_load_as_they_lie(real_data, name, frames):
    dataset = open_dataset(real_data / name)
    assert len(dataset.split("all")) == frames
    for split in ("train", "val", "test"):
        assert set(np.unique(dataset.split(split)[0].load()[1])) == {0, 1}
