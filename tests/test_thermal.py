import io
import json
import struct
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks.parlour import measure
from edgekit import EdgekitError
from edgekit.bundle import writing_bundle
from edgekit.datasets import open_dataset
from edgekit.datasets.pictures import read_picture
from edgekit.datasets.stills import read_still
from edgekit.inspection.temperatures import as_csv, read_celsius
from edgekit.simulator import parlour
from edgekit.tasks.prepare import stretch
from edgekit.thermal import Planck, Scene, Signal
from edgekit.thermal.alignment import shows
from tests.helpers import edgekit, refusal, save, stored, write_site

PLANCK = Planck(21106.77, 0.012545258, 1501, 1, -7340)
COUNTS = np.add.outer(np.arange(48), 3 * np.arange(64)).astype(np.uint16) + 20000


def fff(counts=COUNTS, order="<", png=None, seconds=0.0, humidity=0.5):
    """A FLIR frame as ExifTool documents it. `png` is the byte order inside the PNG, if it is one."""
    camera = bytearray(0x470)
    struct.pack_into(f"{order}H", camera, 0, 2)
    struct.pack_into(f"{order}8f", camera, 0x20, 0.98, 1, 293.15, 293.15, 293.15, 1, 0, humidity)
    struct.pack_into(f"{order}3f", camera, 0x58, PLANCK.r1, PLANCK.b, PLANCK.f)
    struct.pack_into(
        f"{order}5f", camera, 0x70, PLANCK.alpha1, PLANCK.alpha2, PLANCK.beta1, PLANCK.beta2, 1.9
    )
    struct.pack_into(f"{order}if", camera, 0x308, PLANCK.o, PLANCK.r2)
    struct.pack_into(f"{order}II", camera, 0x384, *divmod(round(1000 * seconds), 1000))
    body = counts.astype(f"{order}u2").tobytes()
    if png:
        Image.fromarray(counts.byteswap() if png == "<" else counts).save(file := io.BytesIO(), "PNG")
        body = file.getvalue()
    pixels = struct.pack(f"{order}3H26x", 2, *counts.shape[::-1]) + body
    header = struct.pack(f"{order}4s16x3I32x", b"FFF", 100, 64, 2)
    entries = struct.pack(
        f"{order}H10x2I12xH10x2I12x", 32, 128, len(camera), 1, 128 + len(camera), len(pixels)
    )
    return header + entries + camera + pixels


def jpeg(frame, picture=None):
    Image.new("RGB", (32, 24)).save(file := io.BytesIO(), "JPEG")
    picture = picture or file.getvalue()
    return (
        picture[:2] + b"\xff\xe1" + struct.pack(">H", len(frame) + 10) + b"FLIR\0\1\0\0" + frame + picture[2:]
    )


@pytest.mark.parametrize(
    ("count", "scene", "celsius", "tolerance"),
    [
        (17994.06, Scene(0.95, window_transmission=0.96), 23.31223, 0.05),  # Thermimage's README
        (20000, Scene(), 33.72507, 0.05),  # flirpy
        (20000, Scene(), 33.69305, 0.0002),  # by hand, with the transmission of the whole path
    ],
)
def test_worked_values(count, scene, celsius, tolerance):
    assert Signal(PLANCK, scene).celsius(np.array([count]))[0] == pytest.approx(celsius, abs=tolerance)


def test_a_count_that_no_temperature_gives_is_an_empty_cell():
    celsius = Signal(PLANCK, Scene()).celsius(np.array([[0, 20000], [20000, 20000]]))
    assert as_csv(celsius) == b",33.693\n33.693,33.693\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.fff", fff()),
        ("a.SEQ", fff(order=">") * 2),
        ("a.JPG", jpeg(fff(humidity=50))),
        ("a.jpg", jpeg(fff(png="<"))),
        ("a.jpg", jpeg(fff(order=">", png=">"))),
    ],
    ids=["fff", "big-endian", "percent", "swapped-png", "plain-png"],
)
def test_each_layout_gives_the_same_degrees(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_celsius(tmp_path / name)[0] == pytest.approx(
        Signal(PLANCK, Scene()).celsius(COUNTS), abs=0.001
    )


def test_the_command_uses_the_files_parameters_unless_told(tmp_path, real_data):
    file = real_data / "radiometric/thermimage/IR_2412.jpg"
    summary = json.loads(edgekit("thermal", file, "-o", tmp_path / "a.csv", "--json").stdout)
    grid = np.loadtxt(tmp_path / "a.csv", delimiter=",")
    assert (grid.shape, summary["parameters"]["emissivity"]) == ((480, 640), 0.95)
    assert grid[0, 0] == pytest.approx(23.7, abs=0.05)  # Thermimage's figure
    assert read_celsius(file, emissivity=0.98)[1]["max_c"] < summary["max_c"] - 0.3


def test_real_files_agree_with_flyrs_own_conversion(real_data):
    """flyr follows Thermimage, which takes the air in two halves."""
    import flyr

    for name in ("thermimage/IR_2412.jpg", "wikimedia/03 - Thermal_image_of_four_ducks_swimming.jpg"):
        file = real_data / "radiometric" / name
        assert np.abs(read_celsius(file)[0] - flyr.unpack(str(file)).celsius).max() < 0.05
    sequence = real_data / "radiometric/thermimage/SampleSEQ.seq"
    assert 0 < np.abs(read_celsius(sequence)[0] - read_celsius(sequence, frame=1)[0]).mean() < 1


def test_a_tiff_is_read_by_its_stated_scale_and_never_corrected(tmp_path):
    counts = np.full((4, 6), 7704, np.uint16)
    plain = save(tmp_path / "plain.tif", counts)
    stated = save(
        tmp_path / "stated.tif", counts, tiffinfo={700: b"<FLIR:TlinearGain>0.04</FLIR:TlinearGain>"}
    )
    degrees = save(tmp_path / "float.tif", np.full((4, 6), 35.01, np.float32))
    for celsius, _ in (
        read_celsius(plain, kelvin_per_count=0.04),
        read_celsius(stated),
        read_celsius(degrees),
    ):
        assert celsius == pytest.approx(35.01, abs=0.001)
    assert "0.04 gives 35.0 °C" in refusal("thermal", plain)
    with pytest.raises(EdgekitError, match="not be corrected twice"):
        read_celsius(stated, emissivity=0.98)


@pytest.mark.parametrize(
    ("name", "content", "frame", "cause"),
    [
        ("a.seq", b"", 0, "cannot read it"),
        ("a.seq", b"text" * 99, 0, "cannot read frame 0"),
        ("a.seq", (fff() * 2)[:-9], 1, "cannot read frame 1"),
        ("a.seq", fff(), 1, "no frame 1"),
        ("a.jpg", jpeg(fff()[:-9]), 0, "cannot read its thermal data"),
        ("a.jpg", jpeg(b"").replace(b"FLIR", b"None"), 0, "holds no temperatures"),
    ],
    ids=["empty", "text", "cut", "short", "damaged", "stripped"],
)
def test_faults_name_their_cause(tmp_path, name, content, frame, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(EdgekitError, match=cause):
        read_celsius(tmp_path / name, frame)


def test_a_sequence_and_a_flir_still_are_cameras(tmp_path, bundle):
    footage = parlour.footage(1, seed=5, fps=5)
    # The count of radiation for each temperature, found backwards through the checked formula.
    table = Signal(PLANCK, Scene()).celsius(np.arange(12000, 24000))
    frames = [
        np.searchsorted(table, frame / 100 - 273.15).astype(np.uint16) + 12000 for frame in footage.frames()
    ]
    (tmp_path / "a.seq").write_bytes(
        b"".join(fff(frame, seconds=1e9 + at / 5) for at, frame in enumerate(frames))
    )
    (tmp_path / "b.fff").write_bytes(fff(frames[5]))
    edgekit("run", write_site(tmp_path, bundle, {"a": "a.seq", "b": "b.fff"}))
    records = {record["camera"]: record["measures"] for record in stored(tmp_path, "udder")}
    assert records["a"]["duration_s"] == 2.8
    for name in "ab":
        assert records[name]["temp_mean_c"] == pytest.approx(footage.truth[0]["temp_mean_c"], abs=0.1)


def test_degrees_survive_the_whole_pipeline_at_any_rate(tmp_path, bundle):
    for case, errors in measure(tmp_path, bundle, visits=1, seed=7).items():
        assert max(errors.values()) < 0.1, case


def flir_set(root, zoom=1, turn=1):
    """A FLIR JPEG that shows its counts at twice their size, with a warm animal's mask drawn on that."""
    rows, columns = np.mgrid[:48, :64]
    mask = ((rows > 11) & (rows < 20) & (columns > 15) & (columns < 44)).astype(np.uint8)
    counts = (20000 + 600.0 * mask + 200 * np.sin(rows / 3) * np.cos(columns / 4)).astype(np.uint16)
    shown = Image.fromarray(cv2.applyColorMap(stretch(counts), cv2.COLORMAP_JET))
    shown = shown.resize((128 * zoom, 96 * zoom)).crop((0, 0, 128, 96))
    (exif := Image.Exif())[0x0112] = turn
    path = save(root / "images/a.jpg", shown, exif=exif)
    path.write_bytes(jpeg(fff(counts), path.read_bytes()))
    counts, mask = (np.rot90(each, -(turn == 6)) for each in (counts, mask))
    save(root / "masks/a.png", mask.repeat(2, 0).repeat(2, 1))
    return path, counts, mask


@pytest.mark.parametrize("turn", [1, 6])
def test_a_dataset_and_a_camera_see_the_same_counts(tmp_path, turn):
    path, counts, mask = flir_set(tmp_path, turn=turn)
    (sample,) = open_dataset(tmp_path).split("all")
    np.testing.assert_array_equal(sample.load(), (counts, mask))
    np.testing.assert_array_equal(read_still(path).counts, counts)
    with writing_bundle(tmp_path / "a.ekb") as writer:
        (frame,) = writer.add_frames("a", [sample]).values()
    np.testing.assert_array_equal(read_picture(zipfile.Path(tmp_path / "a.ekb", frame.image)), counts)
    box = {"name": "rect", "x": 8, "y": 4, "width": 20, "height": 30}
    (tmp_path / "via.json").write_text(
        json.dumps({"a": {"filename": "a.jpg", "regions": [{"shape_attributes": box}]}})
    )
    assert open_dataset(tmp_path, "detect").split("all")[0].load()[1].boxes.tolist() == [[4, 2, 14, 17]]


def test_labels_on_a_zoomed_picture_are_refused(tmp_path):
    flir_set(tmp_path, zoom=2)
    assert "a picture that is zoomed" in refusal("data", "check", tmp_path)


def test_real_coloured_pictures_show_their_counts(real_data):
    for file in real_data.glob("radiometric/*/*.jpg"):
        coloured, counts = np.asarray(Image.open(file)), read_picture(file)
        height, width = np.divide(coloured.shape[:2], 4).astype(int)
        assert shows(coloured, counts)
        assert not shows(coloured[height:-height, width:-width], counts)
