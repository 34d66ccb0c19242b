"""Made-up records and passages, and a ledger to put them through."""

from contextlib import closing

from edgekit.edge import clock
from edgekit.edge.identity.passages import Passage
from edgekit.edge.identity.tags import ISO
from edgekit.edge.ledger import Ledger
from edgekit.edge.messages import Accuracy, Animal, Event, Quality
from edgekit.edge.site import Site
from edgekit.edge.stations.base import Presence

MODEL = {
    "name": "udder",
    "digest": "9f2c41d07be3",
    "precision": "int8",
    "backend": "cpu",
    "reason": "default",
}


def make_site(folder, identity=None, **keys):
    """Its one camera, `a`, is never opened."""
    camera = {
        "source": "gst:fakesrc",
        "model": "none.ekb",
        "station": {"kind": "udder"},
        "identity": identity or {},
    }
    fields = {"site": "farm", "device": "barn-1", "cameras": {"a": camera}, **keys}
    (folder / "state").mkdir(parents=True, exist_ok=True)
    return Site.model_validate(fields, context={"folder": folder})


def record(wall=None, kind="udder", camera="a", **measures):
    return Event(
        time=clock.iso(clock.now() if wall is None else wall),
        site="farm",
        device="barn-1",
        camera=camera,
        kind=kind,
        model=MODEL,
        measures=measures,
        quality=Quality(usable=True, reason=None),
        image=None,
    )


def passage(first, last, alone=True, **fields):
    return Passage(record(clock.offset() + first, **fields), Presence(first, last, alone))


def cow(number):
    return Animal(scheme=ISO, id=f"982{1_000_000 + number:012}")


def run(folder, items):
    """Every message that these items make."""
    ledger = ledger_of(folder)
    with closing(ledger.store):
        return ledger.commit(list(items), last=True)


def ledger_of(folder, **keys):
    return Ledger(make_site(folder, **keys))


def routine():
    envelope = record().model_dump(include={"time", "site", "device", "camera", "model"})
    figures = {"frames": 1, "metrics": {}, "metric": "iou", "interval": None, "export_metrics": {}}
    return Accuracy(**envelope, **figures, labels="replay", expected=None, fell=False)
