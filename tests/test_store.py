"""Formats, retention, damage and the clock."""

import json
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from benchmarks.herd import alerts, milkings
from edgekit import EdgekitError
from edgekit.edge import clock
from edgekit.edge.identity.join import Read
from edgekit.edge.store import Store, formats
from tests.helpers import stored
from tests.records import cow, ledger_of, make_site, passage, record, routine


def test_an_older_store_is_migrated_whole_or_not_at_all(tmp_path, monkeypatch):
    path = make_site(tmp_path).state_dir / "edgekit.db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            f"{formats.MIGRATIONS[0]} PRAGMA user_version = 1; UPDATE store SET epoch = 'c41e';"
            "INSERT INTO messages VALUES (7, 't/a/event', '{}', 0), (8, 't/a/metrics', '{}', 1);"
        )
    with monkeypatch.context() as patch, closing(Store(path)) as store, pytest.raises(sqlite3.Error):
        patch.setattr(formats, "MIGRATIONS", [formats.MIGRATIONS[0], formats.MIGRATIONS[1] + "power cut;"])
        store.open()
    ledger = ledger_of(tmp_path)
    (new,) = ledger.commit([record()])
    assert (new.epoch, new.seq, ledger.store.backlog()) == ("c41e", 9, 2)
    assert [row.routine for row in ledger.store.between(7, 8, 9)] == [False, True]
    assert ledger.store.execute("PRAGMA user_version") == [(formats.FORMAT,)]


def test_a_newer_store_is_left_alone(tmp_path):
    ledger_of(tmp_path).store.execute("PRAGMA user_version = 99")
    with pytest.raises(EdgekitError, match="from a newer edgekit"):
        ledger_of(tmp_path)


def test_age_takes_only_what_was_delivered(tmp_path):
    ledger = ledger_of(tmp_path)
    ledger.commit([record(), record(), routine()])
    with ledger.store.transaction():
        ledger.store.mark_delivered([1, 3])
    for days, left in ((89, [1, 2, 3]), (91, [2])):
        with closing(sqlite3.connect(ledger.store.path)) as db, db:
            db.execute("UPDATE store SET uptime = ?", (days * 86400,))
        ledger_of(tmp_path).commit([])
        assert [message["seq"] for message in stored(tmp_path)] == left
    assert ledger_of(tmp_path).commit([record()])[0].seq == 4


def test_size_takes_the_most_expendable_first_and_counts_the_undelivered(tmp_path):
    ledger = ledger_of(tmp_path, store={"max_mb": 1}, mqtt={})
    ledger.commit([make() for _ in range(2) for make in (record, routine) for _ in range(300)])
    with ledger.store.transaction():
        ledger.store.mark_delivered(range(601, 1201))
    gone = []
    for _ in range(25):
        ledger.commit([record() for _ in range(100)])
        left = {message["seq"] for message in stored(tmp_path)}
        gone += [seq for seq in (901, 601, 301, 1) if seq not in left and seq not in gone]
        missing = set(range(1, max(left))) - left
        assert ledger.health().lost == len(missing - set(range(601, 1201)))
        assert gone == [901, 601, 301, 1][: len(gone)]
    assert len(gone) == 4
    assert ledger.store.path.stat().st_size < 1.2 * 2**20
    assert ledger_of(tmp_path).health().lost == ledger.health().lost


def test_old_passages_go_before_undelivered_records(tmp_path):
    ledger = ledger_of(tmp_path, store={"max_mb": 1})
    for first in range(0, 10_000, 1000):
        ledger.commit([passage(first + step, first + step + 3) for step in range(0, 1000, 10)])
    assert ledger.store.execute("SELECT count(*) FROM passages")[0][0] < 1000
    assert (ledger.store.backlog(), ledger.health().lost) == (1000, 0)


def one_letter(content):
    return content.replace(b'"number":500}', b'"number":999}')


def one_page(content):
    page = content.index(b'"number":500}') // 4096 * 4096
    return content[:page] + b"\xff" * 4096 + content[page + 4096 :]


@pytest.mark.parametrize(
    ("damage", "least_saved"),
    [
        (one_letter, 999),
        (one_page, 985),
        (lambda content: content[:-40960], 850),
        (lambda _: b"rubbish" * 999, 0),
    ],
)
def test_a_damaged_store_is_kept_and_salvaged(tmp_path, damage, least_saved):
    ledger = ledger_of(tmp_path)
    made = {event.id: event.measures for event in ledger.commit([record(number=n) for n in range(1000)])}
    path, epoch = ledger.store.path, ledger.store.epoch
    ledger.store.close()
    path.write_bytes(content := damage(path.read_bytes()))

    ledger = ledger_of(tmp_path)
    try:
        ledger.store.between(1, 1000, 1000)
    except sqlite3.Error as error:
        ledger.recover(error)
    ledger.commit([record()])
    *saved, _ = messages = stored(tmp_path)
    health = ledger.health()
    assert (health.state, health.damaged_file) == ("ok", f"{path}.damaged-1")
    assert path.with_suffix(".db.damaged-1").read_bytes() == content
    assert [(it["epoch"], it["seq"]) for it in messages] == [
        (health.epoch, n + 1) for n in range(len(messages))
    ]
    assert health.epoch != epoch
    assert all(made[it["id"]] == it["measures"] for it in saved)
    assert len(saved) >= least_saved
    assert health.lost == (1000 - len(saved) if least_saved else 0)


def test_baselines_outlive_a_damaged_store(tmp_path):
    items = list(milkings(2, cows=20, days=6, fever=lambda number, day: 3 * (number == 7 and day >= 5)))
    alerts(tmp_path, items[:400])
    ledger = ledger_of(tmp_path)
    ledger.recover(sqlite3.DatabaseError("database disk image is malformed"))
    ledger.store.close()
    assert [alert.against for alert in alerts(tmp_path, items[400:])] == ["own_baseline"]


@pytest.fixture
def system(monkeypatch):
    """The system clock: `error` is added to the true time."""
    system = SimpleNamespace(error=0, synced=False)
    fake = SimpleNamespace(time=lambda: time.time() + system.error, monotonic=time.monotonic)
    monkeypatch.setattr(clock, "time", fake)
    monkeypatch.setattr(clock, "_steered", lambda: system.synced)
    monkeypatch.setattr(clock, "_offset", -float("inf"))
    monkeypatch.setattr(clock, "_last_unsynced", -float("inf"))
    return system


def test_a_jump_to_1970_and_back_changes_nothing_but_the_flag(tmp_path, system):
    system.synced, ledger = True, ledger_of(tmp_path)
    items, flags = milkings(2, cows=20, days=6, fever=lambda number, day: 3 * (number == 7 and day >= 5)), []
    for error, count in ((0, 200), (1000 - time.time(), 240), (0, 40)):
        system.error = error
        messages = ledger.commit([next(items) for _ in range(count)], last=True)
        flags.append({message.clock_synced for message in messages if message.revision == 1})
        with ledger.store.transaction():
            ledger.store.mark_delivered(message.seq for message in messages)
    events = stored(tmp_path, "udder")
    assert flags == [{True}, {False}, {True}]
    assert len(events) == 240
    assert [event["time"] for event in events] == sorted(event["time"] for event in events)
    assert [(it["animal"]["id"], it["against"]) for it in stored(tmp_path, "alert")] == [
        (cow(7).id, "own_baseline")
    ]


@pytest.mark.parametrize("error", [100_000 - time.time(), -1800, 1800], ids=["1970", "behind", "ahead"])
def test_records_and_reads_are_put_right_when_the_clock_is_set(tmp_path, system, error):
    system.error, ledger, ago = error, ledger_of(tmp_path), time.monotonic() - 60
    read = Read("a", cow(1), time.time() - 58, time.time() - 58, "topic")
    (first,) = ledger.commit([passage(ago, ago + 5), read])
    assert (first.animal, first.clock_synced) == (None, False)
    before = clock.now()
    system.error, system.synced = 0, True
    last = json.loads(ledger.commit([])[-1].to_json())
    assert (last["id"], last["animal"]["id"], last["clock_synced"]) == (first.id, cow(1).id, True)
    assert clock.from_iso(last["time"]) == pytest.approx(read.first - 2, abs=0.5)
    assert not clock.is_synced(since=before - error - 1)
