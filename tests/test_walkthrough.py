"""The README and the guide, as a user would type them, on a few simulated frames."""

import shutil
import subprocess

import pytest
import yaml

import edgekit
from edgekit.demo.broker import HOST, subscription
from tests.helpers import EDGEKIT, SMALL, SMALL_OPTIONS, TOP, receive_until, save, went_offline
from tests.manual import PAGES, blocks, commands

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# In place of half an hour from pretrained weights.
EPOCHS = 40
# test_docs.py checks that make's targets exist, and test_training.py runs torchrun.
NOT_RUN = ("make", ".", "torchrun")


@pytest.fixture(scope="module")
def home(tmp_path_factory, dataset, clip, footage):
    """One folder for all, so that later trainings find the run finished."""
    folder = tmp_path_factory.mktemp("home")
    for name, target in {"DATA": dataset, "clip.mp4": clip, "examples": TOP / "examples"}.items():
        (folder / name).symlink_to(target)
    save(folder / "frame.png", footage[0][0])
    return folder


def follow(page, home, port=None):
    short = " ".join(["--epochs", str(EPOCHS), *SMALL_OPTIONS])
    for words in commands("\n".join(blocks(page, "sh")).replace("--minutes 30", short)):
        if words[:2] == ["edgekit", "run"]:
            site = yaml.safe_load((home / words[2]).read_text())
            site["cameras"]["parlour"]["source"] = "clip.mp4"
            site |= {"mqtt": {"host": HOST, "port": port}, "web": {"port": 0}}
            (home / words[2]).write_text(yaml.safe_dump(site))
        if words[0] not in NOT_RUN:
            subprocess.run([*EDGEKIT, *words[1:]] if words[0] == "edgekit" else words, cwd=home, check=True)


def test_the_readme_leads_from_labels_to_published_records(home, broker):
    with subscription(broker) as inbox:
        follow(TOP / "README.md", home, broker)
        received = receive_until(inbox, went_offline)
    records = [payload for topic, payload in received if topic == "edgekit/hillside/barn-1/parlour/event"]
    assert [record["quality"]["usable"] for record in records] == [True, True]


def test_the_guide_makes_what_it_says(home):
    follow(TOP / "docs/workstation/labels-to-bundle.md", home)
    for name in (
        "check/contact-sheet.png",
        "runs/udder/curves.png",
        "udder.ekb.html",
        "bench.png",
        "annotated.mp4",
    ):
        assert (home / name).stat().st_size
    assert '"regions": [{' in (home / "results.jsonl").read_text()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_snippets_run(page, home, bundle, monkeypatch):
    shutil.copy(bundle, home / "udder.ekb")
    train, short = edgekit.train, {"minutes": None, "epochs": EPOCHS, **SMALL}
    monkeypatch.setattr(edgekit, "train", lambda *given, **keys: train(*given, **keys | short))
    monkeypatch.chdir(home)
    for code in blocks(page, "python"):
        exec(code, names := {})
        assert names["result"].area_px > 0
