import os
import time
from contextlib import closing
from datetime import date

import pytest

from benchmarks.herd import drawn_lane, score_identity, timed_lane
from edgekit import EdgekitError
from edgekit.edge import clock
from edgekit.edge.identity.herd import Herd
from edgekit.edge.identity.join import Read
from edgekit.edge.identity.tags import parse_tag
from edgekit.edge.ledger import Ledger
from edgekit.edge.messages import Animal
from edgekit.edge.outbox import Outbox
from tests.helpers import edgekit, refusal, stored, wait_for, write_site
from tests.records import cow, make_site, passage, run

RAW = 1 << 63 | 982 << 38 | 1088420
TODAY = date(2027, 1, 2)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("LA 982 000001088420\r\n", "982000001088420"),
        ("LA 00000 0 982 000001088420", "982000001088420"),
        ("A0000000964000000123456", "964000000123456"),
        ("10000000964000000123456", "964000000123456"),
        ("964 000000123456", "964000000123456"),
        ("964000000123456", "964000000123456"),
        ("A 00000 0 0999 000000123456", "999000000123456"),
        ("3E7.1CBE991A14", "999123456789012"),
        ("\x0210000000040000000123456\x03", "040000000123456"),
    ],
)
def test_every_spelling(text, number):
    assert parse_tag(text) == parse_tag(text.lower()) == Animal(scheme="std.iso.11785", id=number)


def test_raw_hexadecimal_needs_its_bit_order():
    backwards = int(f"{RAW:064b}"[::-1], 2)
    assert parse_tag(f"{RAW:X}", "msb_first").id == "982000001088420"
    assert parse_tag(f"{backwards:016X}", "lsb_first").id == "982000001088420"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("LR 0006 0000000018514243", "industrial"),
        ("9.82E+14", "spreadsheet has rounded"),
        ("9,82000001E+14", "spreadsheet has rounded"),
        ("982000000000000", "range"),
        ("40000000123456", "leading zeros"),
        ("982 274877906944", "range"),
        (f"{RAW:X}", "identity.hex"),
        ("040 000000123456 1", "write it as"),
    ],
)
def test_what_is_not_a_tag(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_tag(text)


def read(number, first, last=None):
    return Read("a", cow(number), first, last or first, visit=bool(last))


@pytest.mark.parametrize(
    ("presences", "reads", "outcomes"),
    [
        ([(10, 15)], [(1, 12), (1, 12.1), (1, 12)], [1]),
        ([(10, 15)], [(1, 10)], [1]),
        ([(10, 15)], [(1, 8), (2, 17)], ["no_read"]),
        ([(10, 15)], [(1, 11), (2, 13)], ["several_tags"]),
        ([(10, 15, False)], [(1, 12)], ["several_animals"]),
        # Never by order: the first cow's read is missed.
        ([(10, 15), (20, 25)], [(2, 22)], ["no_read", 2]),
        # A follower stands at the antenna as the first cow leaves.
        ([(10, 15), (16, 21)], [(2, 14.4 + step / 2) for step in range(8)], ["no_read", "several_animals"]),
        # A robot's visits, given to the minute.
        ([(70, 400), (430, 800)], [(1, 60, 420), (2, 420, 780)], [1, 2]),
        ([(70, 400), (410, 800)], [(2, 360, 780)], ["no_read", 2]),
    ],
)
def test_the_join_rule(tmp_path, presences, reads, outcomes):
    events = run(tmp_path, [*(read(*it) for it in reads), *(passage(*it) for it in presences)])
    assert [event.animal or event.identity for event in events] == [
        cow(outcome) if isinstance(outcome, int) else outcome for outcome in outcomes
    ]


@pytest.mark.parametrize(("lane", "count"), [(timed_lane, 1100), (drawn_lane, 20)])
def test_missed_repeated_and_late_reads_with_tailgating(tmp_path, lane, count):
    score = score_identity(tmp_path, lane, count, seed=1)
    assert score["clean"] > count / 2
    assert score["amended"] > 0
    assert score["wrong_in_any_revision"] == 0
    assert score["clean_identified"] >= 0.95 * score["clean"]


def late(number, moment):
    return Read("a", cow(number), moment + clock.offset(), moment + clock.offset(), "topic")


def test_late_reads_amend_a_record_after_a_restart(tmp_path):
    (first,) = run(tmp_path, [passage(10, 15)])
    named, unnamed = run(tmp_path, [late(1, 12), late(1, 12), late(2, 13)])
    assert [(it.id, it.revision, it.seq, it.animal) for it in (first, named, unnamed)] == [
        (first.id, 1, 1, None),
        (first.id, 2, 2, cow(1)),
        (first.id, 3, 3, None),
    ]


@pytest.mark.parametrize("synced", [True, False])
def test_a_read_crosses_a_reboot_only_under_ntp(tmp_path, monkeypatch, synced):
    monkeypatch.setattr(clock, "_steered", lambda: synced)
    run(tmp_path, [passage(10, 15)])
    read, offset = late(1, 12), clock.offset()
    monkeypatch.setattr(clock, "BOOT", "the next")
    monkeypatch.setattr(clock, "offset", lambda: offset + 600)
    assert [event.animal for event in run(tmp_path, [read])] == [cow(1)] * synced
    assert run(tmp_path, [Read("a", cow(2), 12, 12)]) == []


HERD = """tag,number,collar,from,until
982 000001000001,0412,77,,2026-12-31
982 000001000002,Bella,77,2027-01-01,
"""


@pytest.mark.parametrize(
    "text",
    [
        HERD,
        "\ufeffHerd list\r\n\r\n" + HERD.replace(",", ";").replace("\n", "\r\n").replace("tag", "EID"),
        HERD.replace("2026-12-31", "31/12/2026").replace("2027-01-01", "01/01/2027"),
        HERD.replace("77,,", "77.0,n/a,").replace("982 ", "982\u00a0"),
    ],
)
def test_the_herd_list_maps_collars_and_numbers_by_date(tmp_path, text):
    (tmp_path / "herd.csv").write_bytes(text.encode())
    herd, collar = Herd(tmp_path / "herd.csv"), Animal(scheme="collar", id="77")
    assert herd.find(collar, date(2026, 12, 31)) == (cow(1), "0412")
    assert (
        herd.find(collar, TODAY) == herd.find(Animal(scheme="herd", id="Bella"), TODAY) == (cow(2), "Bella")
    )
    assert herd.find(cow(9), TODAY) == (cow(9), None)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("982 000001000002", "9.82E+14", "line 3: '9.82E+14' is not a tag: a spreadsheet"),
        ("2027-01-01", "", "line 3: 77 is listed twice"),
        ("2027-01-01", "01/02/2027", "line 3: the date '01/02/2027' is unclear"),
        ("number", "weight", "no header row"),
    ],
)
def test_a_faulty_herd_list_is_named_and_never_replaces_a_sound_one(tmp_path, caplog, old, new, cause):
    path = tmp_path / "herd.csv"
    path.write_text(HERD)
    herd = Herd(path)
    for stamp, text, number in ((1, HERD.replace(old, new), "Bella"), (2, HERD.replace("Bella", "Bo"), "Bo")):
        path.write_text(text)
        os.utime(path, (stamp, stamp))
        herd.refresh()
        assert herd.find(cow(2), TODAY)[1] == number
    path.write_text(HERD.replace(old, new))
    with pytest.raises(EdgekitError) as error:
        Herd(path)
    assert cause in str(error.value)


def test_a_tag_and_a_collar_of_one_animal_agree(tmp_path):
    (tmp_path / "herd.csv").write_text("tag,number,collar\n982000001000001,412,77\n")
    ledger = Ledger(make_site(tmp_path, herd="herd.csv"))
    with closing(ledger.store):
        collar = Read("a", Animal(scheme="collar", id="77"), 11, 11)
        (event,) = ledger.commit([collar, read(1, 12), passage(10, 15)])
    assert (event.animal, event.herd_number) == (cow(1), "412")


def test_a_serial_reader_over_a_pty_that_is_unplugged(tmp_path, caplog):
    caplog.set_level("INFO", "edgekit")
    with closing(Outbox(make_site(tmp_path, {"port": "reader"}))) as outbox:
        wait_for(lambda: "cannot read tags" in caplog.text)
        for number, ending in ((1, b"\r\n"), (2, b"\r")):
            reader, port = os.openpty()
            (tmp_path / "reader").symlink_to(os.ttyname(port))
            wait_for(lambda number=number: caplog.text.count("Reading tags") == number)
            first = time.monotonic()
            for part in (b"\xff" * 2000 + ending, b"LA 982 0000", b"0100000%d" % number + ending):
                os.write(reader, part)
                time.sleep(0.05)
            time.sleep(1.5)
            outbox.put(passage(first, time.monotonic()))
            wait_for(
                lambda number=number: cow(number).model_dump() in [it["animal"] for it in stored(tmp_path)]
            )
            (tmp_path / "reader").unlink()
            os.close(reader)
            os.close(port)
    assert {event["identity"] for event in stored(tmp_path)} == {"reader"}
    assert "check identity.baud" in caplog.text


def test_a_clip_takes_its_reads_from_a_file(tmp_path, bundle, clip):
    (tmp_path / "reads.csv").write_text("Time (s);EID\n0,3;LA 982 000001000001\n3,7;982000001000002\n")
    camera = {"identity": {"file": "reads.csv"}, "recorded_at": "2024-05-01T06:00:00+02:00"}
    site = write_site(tmp_path, bundle, {"a": clip}, camera=camera)
    for _ in range(2):
        edgekit("run", site)
    assert [(event["time"], event["animal"]["id"]) for event in stored(tmp_path, "udder")] == [
        ("2024-05-01T04:00:00.000Z", cow(1).id),
        ("2024-05-01T04:00:03.400Z", cow(2).id),
    ] * 2
    (tmp_path / "reads.csv").write_text("time_s,tag\n06:00:01,982000001000001\n")
    assert "reads.csv, line 2, column time_s: '06:00:01' is not a number" in refusal("run", site)
