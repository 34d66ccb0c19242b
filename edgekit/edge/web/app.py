"""The page's routes. None of them changes anything on the device."""

import re
import sqlite3
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import TypeAlias

from flask import Flask, Response, abort, request
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from werkzeug.exceptions import HTTPException

from edgekit.edge import clock
from edgekit.edge.identity.tags import ISO, parse_tag
from edgekit.edge.messages import StoreHealth
from edgekit.edge.site import Site
from edgekit.edge.store import STORE_FILE
from edgekit.edge.store.database import backlog, connect
from edgekit.edge.web import queries
from edgekit.edge.web.access import guard
from edgekit.edge.web.album import Album
from edgekit.edge.web.live import LivePictures, jpeg
from edgekit.edge.web.marks import station_lines
from edgekit.edge.web.queries import Payload
from edgekit.edge.web.view import View
from edgekit.errors import EdgekitError

# Whether the broker is connected (None without one), and the store's health.
DeliveryState: TypeAlias = Callable[[], tuple[bool | None, StoreHealth]]

_RECENT, _HISTORY, _CHECKS, _CHECK_DAYS = 48, 1000, 200, 7
_LONGEST_H = 366 * 24


def create_app(
    site: Site, views: Mapping[str, View], album: Album, delivery: DeliveryState, registry: CollectorRegistry
) -> Flask:
    app, live = Flask(__name__), LivePictures(views)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    guard(app, site.web)

    def store() -> closing[sqlite3.Connection]:
        """A connection for each request holds back no checkpoint, and follows a store that was replaced."""
        return closing(connect(site.state_dir / STORE_FILE, "ro"))

    def pictured(records: list[Payload]) -> list[Payload]:
        return [{**record, "picture": album.has(record["camera"], record["id"])} for record in records]

    @app.url_value_preprocessor
    def known_camera(_: str | None, values: dict[str, str] | None) -> None:
        if values and "camera" in values and values["camera"] not in views:
            abort(404, "The site file has no such camera.")

    @app.get("/")
    def index() -> Response:
        return app.send_static_file("index.html")

    @app.get("/metrics")
    def metrics() -> Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return Response(encode(registry), content_type=content_type)

    @app.get("/api/status")
    def status() -> Payload:
        connected, health = delivery()
        with store() as db:
            return {
                "site": site.site,
                "device": site.device,
                "time": clock.iso(clock.now()),
                "clock_synced": clock.is_synced(),
                "broker_connected": connected,
                "backlog": backlog(db) if site.mqtt else None,
                "store": health.model_dump(exclude={"epoch"}),
                "picture_every_s": live.every_s(),
                "cameras": [_camera(db, site, name, views[name]) for name in site.cameras],
            }

    @app.get("/api/cameras/<camera>/live.jpg")
    def live_picture(camera: str) -> Response:
        return Response(live.of(camera) or abort(404, "No frame has come yet."), mimetype="image/jpeg")

    @app.get("/api/cameras/<camera>/records/<record>.jpg")
    def record_picture(camera: str, record: str) -> Response:
        pixels = album.picture(camera, record) if re.fullmatch("[0-9a-f]{32}", record) else None
        if pixels is None:
            abort(404, "That picture is no longer kept.")
        return Response(
            jpeg(pixels), mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"}
        )

    @app.get("/api/cameras/<camera>/trends")
    def trends(camera: str) -> Payload:
        hours, now = request.args.get("hours", 0.0, float), clock.now()
        if not 0 < hours <= _LONGEST_H:
            abort(400, f"Give hours, up to {_LONGEST_H}.")
        with store() as db:
            return {
                "first": clock.iso(now - 3600 * hours),
                "last": clock.iso(now),
                "speed": queries.speed(db, camera, now - 3600 * hours, now),
                # Points that are further apart than this have an outage between them.
                "gap_s": 1.5 * (3600 * hours / queries.POINTS + site.monitor.metrics_every_s),
                "accuracy": queries.newest(db, "accuracy", camera, _HISTORY)[::-1],
            }

    @app.post("/api/cameras/<camera>/marks")
    def marks(camera: str) -> Payload:
        return {"lines": station_lines(site.cameras[camera].station, request.get_data())}

    @app.get("/api/records")
    def records() -> Payload:
        # A pasture's anonymous tracks would crowd out all else.
        series = [
            ("herd" if camera.station.kind == "pasture" else camera.station.kind, name)
            for name, camera in site.cameras.items()
            if request.args.get("camera") in (None, "", name)
        ]
        limit = min(max(request.args.get("limit", _RECENT, int), 1), _RECENT)
        with store() as db:
            return {"records": pictured(queries.records(db, series, limit))}

    @app.get("/api/checks")
    def checks() -> Payload:
        series, since = [("alert", name) for name in site.cameras], clock.now() - _CHECK_DAYS * 86400
        with store() as db:
            alerts = queries.records(db, series, _CHECKS, since)
        return {"days": _CHECK_DAYS, "alerts": [alert for alert in alerts if not alert["withdrawn"]]}

    @app.get("/api/animal")
    def animal() -> Payload:
        """Give `scheme` and `id`, or `find`, which is a herd number or a tag as a person types it."""
        with store() as db:
            scheme, wanted = request.args.get("scheme"), request.args.get("id")
            if not wanted:
                scheme, wanted = _find(db, request.args.get("find", "").strip())
            found = queries.of_animal(db, wanted, _HISTORY)
        # Two schemes may use one ID.
        hers = [it for it in found if it["animal"]["scheme"] == (scheme or found[0]["animal"]["scheme"])]
        return {"records": pictured(hers)}

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> tuple[Payload, int]:
        return {"error": error.description}, error.code or 500

    @app.errorhandler(EdgekitError)
    def mistaken(error: EdgekitError) -> tuple[Payload, int]:
        return {"error": str(error)}, 422

    @app.errorhandler(sqlite3.Error)
    def unreadable(error: sqlite3.Error) -> tuple[Payload, int]:
        return {"error": f"The store cannot be read just now ({error})."}, 503

    return app


def _camera(db: sqlite3.Connection, site: Site, name: str, view: View) -> Payload:
    def latest(kind: str) -> Payload | None:
        return next(iter(queries.newest(db, kind, name, 1)), None)

    shot, station = view.latest, site.cameras[name].station
    return {
        "name": name,
        "station": station.model_dump(
            mode="json", include={"kind", "picture", "zones", "lines", "ground", "px_per_m", "antenna"}
        ),
        "size": shot and shot.frame.fit.camera,
        "frame_age_s": shot and round(time.monotonic() - shot.frame.arrived, 1),
        "state": latest("state"),
        "metrics": latest("metrics"),
        "accuracy": queries.accuracies(db, name),
    }


def _find(db: sqlite3.Connection, typed: str) -> tuple[str | None, str]:
    """A scheme, if it is known, and an ID."""
    if animal := queries.bearer_of(db, typed):
        return animal
    with suppress(ValueError):
        return ISO, parse_tag(typed).id
    return None, typed
