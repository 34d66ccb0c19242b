"""The outbox against a real Mosquitto."""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import jinja2
import psutil
import pytest

from benchmarks.faults import Subscriber
from edgekit import EdgekitError
from edgekit.demo.broker import HOST, free_port, mosquitto, subscription
from edgekit.edge import clock
from edgekit.edge.mqtt import probe
from edgekit.edge.mqtt.connection import Connection
from edgekit.edge.outbox import Outbox
from edgekit.edge.stations.base import Weather
from tests.helpers import EDGEKIT, receive_until, stored, wait_for, write_site
from tests.records import cow, make_site, passage, record, run

PREFIX = "edgekit/farm/barn-1"
EXAMPLES = Path(__file__).parents[1] / "examples"


def site_of(folder, port, **mqtt):
    return make_site(folder, mqtt={"host": HOST, "port": port, **mqtt})


@contextmanager
def device(folder, port, **mqtt):
    with closing(Outbox(site_of(folder, port, **mqtt))) as outbox:
        yield outbox


def send(port, topic, payload, *options):
    text = payload if isinstance(payload, str) else json.dumps(payload)
    command = ["mosquitto_pub", "-h", HOST, "-p", str(port), "-q", "1", "-t", topic, "-s", *options]
    subprocess.run(command, input=text.encode(), check=True)


def next_event(inbox):
    return receive_until(inbox, lambda topic, _: topic.endswith("/event"))[-1][1]


def until_online(inbox):
    return receive_until(inbox, lambda _, payload: payload.get("state") == "online")[-1][1]


def test_records_wait_for_a_subscriber(tmp_path, broker, caplog):
    with device(tmp_path, broker) as outbox:
        for number in range(300):
            outbox.put(record(number=number))
    assert "300 messages wait" in caplog.text
    with device(tmp_path, broker), subscription(broker) as inbox:
        assert [next_event(inbox)["seq"] for _ in range(300)] == list(range(1, 301))


def test_a_replay_is_paced_and_unchanged(tmp_path, broker, caplog):
    run(tmp_path, [record(number=number) for number in range(400)])
    with subscription(broker) as inbox, device(tmp_path, broker):
        first = [next_event(inbox) for _ in range(400)]
        send(broker, f"{PREFIX}/replay", {"epoch": "another", "from_seq": 1})
        began = time.monotonic()
        send(broker, f"{PREFIX}/replay", {"epoch": first[0]["epoch"], "from_seq": 3, "to_seq": 302})
        send(broker, f"{PREFIX}/replay", {"epoch": first[0]["epoch"], "from_seq": 399})
        assert [next_event(inbox) for _ in range(302)] == first[2:302] + first[398:]
        assert time.monotonic() - began > 1
    assert "another epoch" in caplog.text


def test_a_stop_leaves_a_long_backlog_for_the_next_start(tmp_path, broker, caplog):
    run(tmp_path, [record() for _ in range(100)])
    with subscription(broker) as inbox, device(tmp_path, broker, max_rate=2) as outbox:
        next_event(inbox)
        outbox.hurry()
    assert int(re.search(r"(\d+) messages wait", caplog.text)[1]) > 50


@pytest.mark.parametrize("limit", ["max_packet_size", "message_size_limit"])
def test_an_oversized_message_does_not_block_the_rest(tmp_path, caplog, limit):
    run(tmp_path, [record(note="x" * (5000 if number == 2 else 1)) for number in range(1, 6)])
    port = free_port()
    with (
        mosquitto(tmp_path, port, f"allow_anonymous true\n{limit} 2000"),
        closing(Subscriber(port)) as subscriber,
        device(tmp_path, port),
    ):
        wait_for(lambda: subscriber.payloads.keys() == {1, 3, 4, 5})
        wait_for(lambda: "cannot take message 2" in caplog.text)
    assert "1 messages wait" in caplog.text


def test_damage_that_is_found_while_running_is_published_and_survived(tmp_path, broker):
    first, _, third = run(tmp_path, [record(number=number) for number in range(3)])
    with closing(sqlite3.connect(tmp_path / "state/edgekit.db")) as db, db:
        db.execute("UPDATE messages SET payload = replace(payload, 'udder', 'adder') WHERE seq = 2")
    with subscription(broker) as inbox, device(tmp_path, broker) as outbox:
        store = receive_until(inbox, lambda _, it: it.get("store", {}).get("damaged_file"))[-1][1]["store"]
        outbox.put(last := record())
        receive_until(inbox, lambda _, payload: payload.get("id") == last.id)
    assert (store["lost"], Path(store["damaged_file"]).exists()) == (1, True)
    assert [(it["id"], it["epoch"]) for it in stored(tmp_path)] == [
        (event.id, store["epoch"]) for event in (first, third, last)
    ]


def test_records_past_those_that_memory_holds_are_counted(tmp_path, broker, monkeypatch):
    monkeypatch.setattr("edgekit.edge.outbox._HELD", 100)
    with (
        subscription(broker) as inbox,
        pytest.raises(EdgekitError, match="1 messages could not be stored"),
        closing(sqlite3.connect(site_of(tmp_path, broker).state_dir / "edgekit.db", timeout=30)) as blocker,
        device(tmp_path, broker) as outbox,
    ):
        until_online(inbox)
        blocker.execute("BEGIN IMMEDIATE")
        for _ in range(107):
            outbox.put(record())
        health = {"state": "unwritable", "lost": 7}
        receive_until(inbox, lambda _, payload: health.items() <= payload.get("store", {}).items())
        blocker.rollback()
        receive_until(inbox, lambda _, payload: payload.get("seq") == 100)
        blocker.execute("BEGIN IMMEDIATE")
        outbox.put(record())
    assert len(stored(tmp_path)) == 100


def test_a_read_sent_while_the_device_is_away_amends_its_record(tmp_path, broker):
    ago = time.monotonic() - 30
    with subscription(broker) as inbox:
        with device(tmp_path, broker) as outbox:
            outbox.put(passage(ago, ago + 5))
            first = next_event(inbox)
        animal = {"scheme": "std.iso.11785", "id": "LA 982 000001000001"}
        send(
            broker,
            f"{PREFIX}/identity",
            {"camera": "a", "animal": animal, "time": clock.iso(clock.offset() + ago + 2)},
        )
        with device(tmp_path, broker):
            second = next_event(inbox)
    changes = {"revision": 2, "seq": 2, "animal": cow(1).model_dump(), "identity": "topic"}
    assert second == first | changes


def test_faulty_inbound_messages_change_nothing(tmp_path, broker, caplog, monkeypatch):
    monkeypatch.setattr("edgekit.edge.notices._EVERY_S", 0)
    ago = time.monotonic() - 30
    read = {"camera": "a", "animal": cow(1).model_dump(), "time": clock.iso(clock.offset() + ago + 2)}
    faults = [
        ("identity", "{", "Invalid JSON"),
        ("identity", "[" * 3000, "recursion limit"),
        ("identity", read | {"note": "x" * 5000}, "over 4096 bytes"),
        ("identity", read | {"camera": "b"}, "no camera called b"),
        ("identity", read | {"time": read["time"][:-1]}, "timezone"),
        ("identity", read | {"time": "9999-12-31T23:59:59Z"}, "from now"),
        ("identity", read | {"until": "2001-01-01T00:00:00Z"}, "until must follow"),
        ("identity", read | {"animal": {"scheme": "std.iso.11785", "id": "9.82E+14"}}, "spreadsheet"),
        ("replay", {"epoch": "a", "from_seq": 10**30}, "from_seq"),
        ("weather", {"air_c": 295, "humidity_percent": 50}, "air_c"),
    ]
    with closing(Subscriber(broker)) as subscriber, device(tmp_path, broker) as outbox:
        outbox.put(passage(ago, ago + 5))
        wait_for(lambda: subscriber.payloads)
        # The broker is told not to pass on what is this large.
        for _ in range(25):
            send(broker, f"{PREFIX}/identity", "x" * 100_000)
        for topic, payload, cause in faults:
            send(broker, f"{PREFIX}/{topic}", payload)
            wait_for(lambda cause=cause: cause in caplog.text)
        assert (len(stored(tmp_path)), outbox.weather()) == (1, None)
        send(broker, f"{PREFIX}/identity", read)
        wait_for(lambda: 2 in subscriber.payloads)


def test_weather_counts_only_while_it_is_fresh(tmp_path, broker, caplog, monkeypatch):
    report = {"air_c": 31.5, "humidity_percent": 60}
    send(broker, "farm/weather", report, "-r")
    with device(tmp_path, broker, weather_topic="farm/weather") as outbox:
        wait_for(lambda: "its age is unknown" in caplog.text)
        assert outbox.weather() is None
        send(broker, "farm/weather", report | {"time": clock.iso(time.time() - 1500)})
        wait_for(lambda: outbox.weather() == Weather(31.5, 60))
        monkeypatch.setattr("edgekit.edge.mqtt.inbox._FRESH_S", 1500)
        assert outbox.weather() is None


def test_no_more_are_in_flight_than_the_broker_allows(tmp_path):
    with (
        mosquitto(tmp_path, port := free_port(), "allow_anonymous true\nmax_inflight_messages 3"),
        closing(Connection(site_of(tmp_path, port).mqtt, "a", threading.Event())) as connection,
    ):
        assert connection.client.max_inflight_messages == 3


def test_a_refused_subscription_is_logged(tmp_path, caplog):
    if not (plugin := next(Path("/usr/lib").glob("*/mosquitto_dynamic_security.so"), None)):
        pytest.skip("needs Mosquitto's dynamic security plugin")
    (tmp_path / "rules").write_text('{"defaultACLAccess": {"publishClientSend": true, "subscribe": false}}')
    settings = f"allow_anonymous true\nuser root\nplugin {plugin}\nplugin_opt_config_file {tmp_path}/rules"
    with mosquitto(tmp_path, port := free_port(), settings), device(tmp_path, port):
        wait_for(lambda: "refuses a subscription" in caplog.text)


def test_home_assistant_gets_its_entities_whenever_it_starts(tmp_path, broker):
    keys = {"mqtt": {"host": HOST, "port": broker, "home_assistant": True}}
    cameras = {"a": {"source": "gst:fakesrc", "model": "none.ekb", "station": {"kind": "pasture"}}}
    with (
        subscription(broker) as inbox,
        closing(Outbox(make_site(tmp_path, cameras=cameras, **keys))) as outbox,
    ):
        inbox_client = Subscriber(broker, "homeassistant/device/#")
        with closing(inbox_client):
            configs = []
            inbox_client.client.message_callback_add("homeassistant/#", lambda *it: configs.append(it[2]))
            status = until_online(inbox)
            send(broker, "homeassistant/status", "online")
            wait_for(lambda: any(not message.retain for message in configs))
        outbox.put(record(kind="herd", visible_mean=7.5))
        payloads = {f"{PREFIX}/status": status, f"{PREFIX}/a/event": next_event(inbox)}
    assert re.fullmatch(r"homeassistant/device/[\w-]+/config", configs[0].topic)
    config = json.loads(configs[0].payload)
    assert jinja2.Template(config["availability_template"]).render(value_json=status) == "online"
    shown = {
        key: jinja2.Template(entity["value_template"]).render(value_json=payloads[entity["state_topic"]])
        for key, entity in config["components"].items()
        if entity["state_topic"] in payloads
    }
    assert shown == {"store": "ok", "lost": "0", "record_a": stored(tmp_path)[0]["time"], "visible_a": "7.5"}


def test_the_example_subscriber_prints_each_revision_once(tmp_path, broker):
    command = [sys.executable, EXAMPLES / "subscriber.py", HOST, str(broker)]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as example,
        device(tmp_path, broker) as outbox,
    ):
        try:
            first = record(temp_max_c=36.2)
            for event in (
                first,
                first.model_copy(),
                first.model_copy(update={"revision": 2, "animal": cow(1)}),
            ):
                outbox.put(event)
            assert example.stdout.readline() == f"{first.time} a None {{'temp_max_c': 36.2}}\n"
            assert cow(1).id in example.stdout.readline()
        finally:
            example.kill()


@pytest.mark.skipif(not shutil.which("telegraf"), reason="telegraf is not installed")
def test_telegraf_takes_the_records(tmp_path, broker):
    config = tmp_path / "telegraf.conf"
    config.write_text((EXAMPLES / config.name).read_text().replace("localhost:1883", f"{HOST}:{broker}"))
    with subprocess.Popen(["telegraf", "--config", config], stdout=subprocess.PIPE, text=True) as telegraf:
        try:
            with device(tmp_path, broker) as outbox:
                outbox.put(record(1800000000, temp_max_c=36.2).model_copy(update={"animal": cow(1)}))
                line = telegraf.stdout.readline()
        finally:
            telegraf.kill()
    assert line.startswith("udder,camera=a,device=barn-1,site=farm ")
    assert line.endswith(" 1800000000000000000\n")
    assert f'animal_id="{cow(1).id}"' in line
    assert "measures_temp_max_c=36.2" in line


def test_the_keys_in_telegrafs_configuration_are_those_of_a_record():
    (config,) = pytest.importorskip("tomllib").loads((EXAMPLES / "telegraf.conf").read_text())["inputs"][
        "mqtt_consumer"
    ]
    event = record(track=1, direction="left").model_copy(update={"animal": cow(1)}).model_dump()
    keys = {
        *event,
        *(f"{key}_{inner}" for key, group in event.items() if isinstance(group, dict) for inner in group),
    }
    assert {
        config["json_name_key"],
        config["json_time_key"],
        *config["tag_keys"],
        *config["json_string_fields"],
    } <= keys
    assert re.sub(r"\d", "0", event["time"]) == re.sub(
        r"\d", "0", config["json_time_format"].removesuffix("07:00")
    )


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    """An authority, its certificates for the broker and a device, a stranger's, and passwords."""
    folder = tmp_path_factory.mktemp("secrets")
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    authority = ["-addext", "keyUsage=keyCertSign"]
    for name, options in {
        "ca": authority,
        "stranger": authority,
        "broker": [*signed, "-addext", f"subjectAltName=IP:{HOST}"],
        "barn-1": signed,
    }.items():
        make = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        command = [*make.split(), "-keyout", f"{name}.key", "-out", f"{name}.crt", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "passwords").touch()
    for user in ("barn-1", "barn-2", "office"):
        subprocess.run(["mosquitto_passwd", "-b", folder / "passwords", user, "hunter2"], check=True)
    (folder / "right").write_text("hunter2\n")
    (folder / "wrong").write_text("hunter3\n")
    (folder / "mosquitto.acl").write_text(
        (EXAMPLES / "mosquitto.acl").read_text().replace("hillside", "farm")
    )
    return folder


def barn_settings(secrets, central=None):
    """examples/mosquitto.conf, with these files and ports."""
    text = (EXAMPLES / "mosquitto.conf").read_text().replace("listener 8883", "user root")
    text = (
        text.replace("/etc/mosquitto", str(secrets))
        .replace("hillside", "farm")
        .replace("persistence true", "")
    )
    return (
        text.replace("central.example:8883", f"{HOST}:{central}")
        if central
        else text.partition("# The bridge")[0]
    )


def login(secrets, user="barn-1", password="right", ca="ca", certificate="barn-1", **keys):
    files = {"cert_file": secrets / f"{certificate}.crt", "key_file": secrets / f"{certificate}.key"}
    tls = {"ca_file": secrets / f"{ca}.crt", **(files if certificate else {})}
    return {"username": user, "password_file": secrets / password, "tls": tls, **keys}


def test_only_the_right_login_over_verified_tls_gets_in(tmp_path, secrets):
    port = free_port()
    with mosquitto(tmp_path, port, barn_settings(secrets) + "require_certificate true"):
        probe(site_of(tmp_path, port, **login(secrets)))
        for change, cause in [
            ({"password": "wrong"}, "check the username and password"),
            ({"ca": "stranger"}, "has a certificate that fails"),
            ({"tls": "true"}, "has a certificate that fails"),
            ({"host": "localhost"}, "mismatch"),
            ({"certificate": None}, "cert_file"),
            ({"certificate": "stranger"}, "cert_file"),
            ({"tls": "false"}, "TLS"),
        ]:
            with pytest.raises(EdgekitError, match=cause) as error:
                probe(site_of(tmp_path, port, **login(secrets, **change)))
            assert "hunter" not in str(error.value)


def test_the_acl_keeps_a_device_to_its_own_topics(tmp_path, secrets, caplog):
    run(tmp_path, [record(), record()])
    port, plain = free_port(), free_port()
    with mosquitto(tmp_path, port, f"{barn_settings(secrets)}listener {plain} {HOST}"):
        office = Subscriber(plain, login=("office", "hunter2"))
        with closing(office):
            with device(tmp_path, port, **login(secrets, "barn-2")):
                wait_for(lambda: "check its ACL" in caplog.text)
            assert not office.payloads
            with device(tmp_path, port, **login(secrets)):
                wait_for(lambda: len(office.payloads) == 2)
    assert "hunter" not in caplog.text + json.dumps(office.statuses)


def test_a_refused_topic_does_not_block_the_others(tmp_path, caplog):
    run(tmp_path, [record(camera="b" if number < 300 else "a") for number in range(302)])
    (tmp_path / "acl").write_text(f"topic read #\ntopic write {PREFIX}/a/+\n")
    port = free_port()
    with (
        mosquitto(tmp_path, port, f"allow_anonymous true\nuser root\nacl_file {tmp_path}/acl") as broker,
        closing(Subscriber(port)) as subscriber,
        device(tmp_path, port),
    ):
        wait_for(lambda: subscriber.payloads.keys() == {301, 302})
        (tmp_path / "acl").write_text("topic #\n")
        broker.send_signal(signal.SIGHUP)
        wait_for(lambda: len(subscriber.payloads) == 302)
    assert f"refuses {PREFIX}/b/event" in caplog.text


def test_the_bridge_catches_up_after_its_link_is_cut(tmp_path, secrets):
    barn, central, office_port, link = (free_port() for _ in range(4))
    (tmp_path / "central").mkdir()
    # A bridge is not paced, so the central broker needs the long queue too.
    shared = "".join(
        line + "\n"
        for line in barn_settings(secrets).splitlines()
        if re.match("cafile|certfile|keyfile|max_queued", line)
    )
    ago = time.monotonic() - 30
    with (
        mosquitto(
            tmp_path / "central",
            central,
            f"user root\nallow_anonymous true\n{shared}listener {office_port} {HOST}",
        ),
        closing(Subscriber(office_port)) as office,
        mosquitto(
            tmp_path, barn, barn_settings(secrets, link).replace("restart_timeout 5", "restart_timeout 1")
        ),
        device(tmp_path, barn, **login(secrets), max_rate=2000) as outbox,
    ):
        with relay(link, central):
            outbox.put(passage(ago, ago + 5))
            wait_for(lambda: office.payloads)
        for _ in range(1500):
            outbox.put(record())
        read = {"camera": "a", "animal": cow(1).model_dump(), "time": clock.iso(clock.offset() + ago + 2)}
        send(office_port, f"{PREFIX}/identity", read)
        time.sleep(2)
        assert len(office.payloads) == 1
        with relay(link, central):
            wait_for(lambda: len(office.payloads) == 1502)
    assert cow(1).id.encode() in office.payloads[1502].pop()


@contextmanager
def relay(port, to):
    """A link that is cut, with whatever is on it, when the block ends."""
    script = """
import select, socket, sys
server = socket.create_server((sys.argv[1], int(sys.argv[2])))
while True:
    with server.accept()[0] as near, socket.create_connection((sys.argv[1], int(sys.argv[3]))) as far:
        while data := (source := select.select([near, far], [], [])[0][0]).recv(65536):
            (far if source is near else near).sendall(data)
"""
    with subprocess.Popen([sys.executable, "-c", script, HOST, str(port), str(to)]) as process:
        try:
            yield
        finally:
            process.kill()


def test_the_service_connects_only_to_its_camera_and_broker(tmp_path, bundle, broker):
    camera, trace = free_port(), tmp_path / "trace"
    sources = {"a": f"rtsp://{HOST}:{camera}/stream", "b": "gst:videotestsrc is-live=true pattern=black"}
    calls = "trace=connect,sendto,sendmsg,sendmmsg,bind,listen"
    command = ["strace", "-f", "--seccomp-bpf", "-e", calls, "-o", trace, *EDGEKIT, "run"]
    # Telemetry libraries keep quiet under CI, which would prove nothing.
    environment = {key: value for key, value in os.environ.items() if key != "CI"}
    with (
        subscription(broker) as inbox,
        subprocess.Popen(
            [*command, write_site(tmp_path, bundle, sources, broker, web={"port": 0})], env=environment
        ) as traced,
    ):
        try:
            receive_until(inbox, lambda topic, _: topic.endswith("/accuracy"), 120)
        finally:
            psutil.Process(traced.pid).children()[0].terminate()
    lines = trace.read_text().splitlines()
    remote = {
        re.search(r'port=htons\((\d+)\).*?"(.+?)"', line).groups()
        for line in lines
        if "AF_INET" in line and " bind(" not in line
    }
    assert remote == {(str(camera), HOST), (str(broker), HOST)}
    # The page is all that listens, and on loopback.
    ((thread, handle),) = set(re.findall(r"(\d+) +listen\((\d+)", trace.read_text()))
    assert re.findall(rf'{thread} +bind\({handle},.*"(.+)"', trace.read_text()) == [HOST]
    states = {(it["camera"], it["state"], bool(it["cause"])) for it in stored(tmp_path, "state")}
    assert states == {("a", "down", True), ("b", "up", False)}
