"""Seeded property tests: every run draws the same examples, and none is stored."""

import csv
import io
import tempfile
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, configuration, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from edgekit import EdgekitError, tables
from edgekit.bundle import Bundle, writing_bundle
from edgekit.bundle.manifest import FrameSet
from edgekit.datasets import Instances, Sample
from edgekit.datasets.stills import picture_of
from edgekit.edge.identity.tags import parse_tag, spaced
from edgekit.edge.stations.geometry import Ground, crossings, inside
from edgekit.tasks import ModelSpec
from edgekit.tasks.prepare import PAD, Fit, prepare
from tests.helpers import save
from tests.user_files import FILES, made

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)
configuration.set_hypothesis_home_dir(Path(tempfile.gettempdir(), "edgekit-hypothesis"))


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def damaged(data, content, start=0, end=None, pieces=()):
    """With a few bytes between `start` and `end` replaced, dropped or added."""
    at = data.draw(st.randoms(use_true_random=True)).randrange(start, end or len(content))
    piece = data.draw(st.one_of(st.binary(max_size=2), *map(st.just, pieces)))
    return content[:at] + piece + content[at + data.draw(st.sampled_from([len(piece), 0, 1, 3])) :]


# Readers

CELLS = st.text(st.sampled_from("aÉ牛 1,;\"'\n\t"), max_size=6).map(str.strip)


@SEEDED
@given(
    st.lists(st.tuples(CELLS, st.floats(-1e6, 1e6)), max_size=30),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(".,"),
    st.lists(st.sampled_from([[], ["Weights"], ["Barn 2, in May"], ["", ""]]), max_size=3),
)
def test_a_table_reads_as_it_was_written(rows, delimiter, encoding, ending, point, titles):
    writer = csv.writer(file := io.StringIO(), delimiter=delimiter, lineterminator=ending)
    writer.writerows([*titles, ["Name", "Weight (kg)"], *([a, str(b).replace(".", point)] for a, b in rows)])
    with scratch() as folder:
        (path := folder / "a.csv").write_bytes(file.getvalue().encode(encoding))
        table = tables.read_table(path, ["name"], ["weight_kg"])
    names = [row["name"] for row in table.rows.values()]
    assert list(zip(names, tables.numbers(path, table.rows, "weight_kg"), strict=True)) == rows


@pytest.mark.parametrize("kind", FILES)
@settings(SEEDED, max_examples=30)
@given(st.data())
def test_a_damaged_file_gives_a_result_or_a_message_that_names_it(kind, data):
    with scratch() as folder:
        path, read = made(folder, kind)
        pieces = (b"9e99", b"-", b",", b'"', b"\n", b"0", b"[]", b"null", b"nan", b" ")
        path.write_bytes(damaged(data, path.read_bytes(), pieces=pieces))
        try:
            read(path)
        except EdgekitError as error:
            assert str(folder) in str(error)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.bmp"])
@SEEDED
@given(st.data())
def test_a_damaged_picture_gives_pixels_or_a_message(name, data):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010F: "Maker", 0x011A: 72.0})
    with scratch() as folder:
        path = save(folder / name, np.arange(192, dtype=np.uint8).reshape(8, 8, 3), exif=exif)
        path.write_bytes(damaged(data, path.read_bytes()))
        try:
            assert picture_of(path).ndim in (2, 3)
        except EdgekitError as error:
            assert name in str(error)


# Tags


@SEEDED
@given(st.integers(1, 999), st.integers(1, 2**38 - 1))
def test_every_spelling_of_a_tag_is_that_tag(country, number):
    short, raw = f"{country:03} {number:012}", 1 << 63 | country << 38 | number
    bare = short.replace(" ", "")
    texts = [short, bare, f"la {short}\r\n", f"A 00000 0 0{short}", f"\x021000000{0}{bare}\x03", f"'{bare}"]
    tags = {parse_tag(text) for text in [*texts, f"{country:03X}.{number:010x}"]}
    tags |= {parse_tag(f"{raw:x}", "msb_first"), parse_tag(f"{int(f'{raw:b}'[::-1], 2):016X}", "lsb_first")}
    assert [spaced(tag) for tag in tags] == [short]


@SEEDED
@given(st.integers(1, 999), st.integers(1, 2**38 - 1), st.integers(0, 14), st.data())
def test_a_tag_that_lost_a_digit_or_was_rounded_is_no_other_tag(country, number, at, data):
    bare = f"{country:03}{number:012}"
    for text in (bare[:at] + bare[at + 1 :], f"{int(bare):.{at}E}"):
        with pytest.raises(ValueError, match="is not a tag"):
            parse_tag(text)
    with suppress(ValueError):
        tag = parse_tag(damaged(data, f"LA {bare}".encode()).decode("latin-1"))
        assert parse_tag(tag.id) == tag


# Geometry

SIDES = st.tuples(st.integers(1, 8000), st.integers(1, 8000))
CANVASES = st.tuples(*[st.integers(1, 40).map(lambda strides: 32 * strides)] * 2)
PLACES = st.tuples(*[st.integers(-50, 50)] * 2)


@SEEDED
@given(SIDES, CANVASES)
def test_a_fit_fills_one_side_in_proportion_and_maps_back(camera, canvas):
    fit = Fit.of(camera, canvas)
    scale = np.divide(canvas, camera).min()
    assert all(side % 2 == 0 and 0 < side <= most for side, most in zip(fit.scaled, canvas, strict=True))
    assert fit.scaled[0] == canvas[0] or fit.scaled[1] == canvas[1]
    np.testing.assert_allclose(fit.scaled, np.maximum(np.multiply(camera, scale), 2), atol=1.001)
    cell = fit.pixels_per_cell((canvas[1] // 4, canvas[0] // 4))
    np.testing.assert_allclose(np.multiply(fit.scaled, cell) / 4, camera)


@SEEDED
@given(
    st.tuples(*[st.integers(1, 300)] * 2), st.sampled_from([(), (1,), (3,), (4,)]), st.sampled_from([1, 4])
)
def test_a_prepared_picture_lies_where_its_fit_says(shape, colours, channels):
    spec = ModelSpec(classes=("background", "cow"), width=96, height=64, channels=channels)
    pixels, fit = prepare(np.full(shape + colours, 200, np.uint8), spec)
    expected = np.full((64, 96), PAD)
    expected[: fit.scaled[1], : fit.scaled[0]] = 200
    assert (pixels.shape, fit.camera) == (spec.input_shape, shape[::-1])
    np.testing.assert_array_equal(pixels[..., 0], expected)


@SEEDED
@given(st.floats(3, 20), st.floats(0.6, 1.5), st.floats(-0.5, 0.5), st.floats(0, 6e6), PLACES)
def test_the_ground_of_any_camera_gives_its_metres_back(height, tilt, roll, origin, place):
    def seen(metres):
        """Through a pinhole at `height`, which looks down by `tilt`."""
        x, y = np.transpose(metres)
        depth, down = y * np.cos(tilt) + height * np.sin(tilt), height * np.cos(tilt) - y * np.sin(tilt)
        pixels = 1000 * (x + 1j * down) / depth * np.exp(1j * roll) + (960 + 540j)
        return np.column_stack([pixels.real, pixels.imag])

    pen = height * np.array([[-0.5, 0.5], [0.5, 0.5], [0.5, 1.5], [-0.5, 1.5]])
    point = height * (np.array([place]) / 100 + (0, 1))
    found = Ground(seen(pen), pen + origin).metres(seen(point))
    np.testing.assert_allclose(found - origin, point, atol=0.001)


@SEEDED
@given(st.lists(PLACES, min_size=2, max_size=12), PLACES, PLACES, PLACES)
def test_crossings_into_a_zone_add_up_to_where_a_walk_ends(walk, a, b, c):
    # Offsets keep each step off the triangle's corners, and each place off its sides.
    zone, walk = np.array([a, b, c], float), np.add(walk, (2**0.5 / 10, 3**0.5 / 10))
    assume(turn := np.sign(np.linalg.det(np.column_stack([zone, np.ones(3)])).round()))
    net = sum(crossings(walk[:-1], walk[1:], zone[[at - 1, at]]).sum() for at in range(3))
    assert net * turn == np.diff(inside(walk[[0, -1]], zone).astype(int))[0]
    np.testing.assert_array_equal(
        crossings(walk[:-1], walk[1:], zone[:2]), -crossings(walk[1:], walk[:-1], zone[:2])
    )


# The bundle


def write_small(path, like, samples, **spec):
    """A bundle of a few kilobytes, with `like`'s manifest."""
    with writing_bundle(path) as writer:
        frames = FrameSet(**{**vars(like.select), "frames": list(writer.add_frames("a", samples).values())})
        writer.add("graphs/float-fp32.onnx", b"weights")
        metrics = {name: dict.fromkeys(("iou", "map", "map50", "oks_map"), 0.5) for name in like.precisions}
        frames = frames.model_copy(update={"metrics": metrics})
        changes = {"spec": like.spec.model_copy(update=spec), "select": frames, "report": frames}
        writer.finish(like.model_copy(update=changes))
    return Bundle(path)


@pytest.fixture(scope="module")
def manifest(bundle):
    return Bundle(bundle).manifest


@SEEDED
@given(st.data(), st.text(max_size=8), st.integers(0, 3), st.booleans())
def test_frames_come_out_of_a_bundle_as_they_went_in(manifest, data, name, count, posed):
    shape, numbers = (5, 7), st.floats(-1e4, 1e4, width=32)
    picture = data.draw(arrays(np.uint8, shape) | arrays(np.uint8, (*shape, 3)) | arrays(np.uint16, shape))
    label, spec = data.draw(arrays(np.uint8, shape)), {}
    if posed:
        boxes, points, scores = (
            data.draw(arrays(np.float32, (count, *rest), elements=numbers)) for rest in ((4,), (2, 3), ())
        )
        label = Instances(boxes, np.ones(count, np.int64), points, scores)
        spec = {"task": "pose", "keypoints": ("nose", "rump")}
    with scratch() as folder:
        sample = Sample(name, save(folder / "a.png", picture), lambda _: label)
        opened = write_small(folder / "a.ekb", manifest, [sample], **spec)
        (back,) = opened.samples(opened.manifest.report)
        pixels, truth = back.load()
    assert (back.name, pixels.dtype) == (name, picture.dtype)
    np.testing.assert_equal(
        (pixels, vars(truth) if posed else truth), (picture, vars(label) if posed else label)
    )


@pytest.fixture(scope="module")
def small(tmp_path_factory, manifest):
    folder, mask = tmp_path_factory.mktemp("small"), np.eye(4, dtype=np.uint8)
    return write_small(
        folder / "a.ekb", manifest, [Sample("a", save(folder / "a.png", mask), lambda _: mask)]
    )


@settings(SEEDED, max_examples=300)
@given(st.data(), st.booleans())
def test_a_damaged_bundle_is_the_same_bundle_or_is_refused(small, data, in_index):
    whole = small.path.read_bytes()
    start = zipfile.ZipFile(small.path).start_dir if in_index else 0
    (path := small.path.with_name("damaged.ekb")).write_bytes(damaged(data, whole, start))
    try:
        opened = Bundle(path)
    except EdgekitError as error:
        assert "the bundle is damaged" in str(error)
    else:
        assert (opened.digest, opened.graph("float", "fp32")) == (small.digest, b"weights")
