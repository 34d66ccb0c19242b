"""An RTSP server on loopback."""

import threading
from collections.abc import Callable
from typing import Any

import gi

from edgekit.errors import EdgekitError
from edgekit.gst import GLib, Gst

try:
    gi.require_versions({"GstRtsp": "1.0", "GstRtspServer": "1.0"})
except ValueError as error:
    raise EdgekitError(
        "gst-rtsp-server is not installed. Run: sudo apt install gir1.2-gst-rtsp-server-1.0"
    ) from error
from gi.repository import GstRtsp, GstRtspServer

HOST = "127.0.0.1"


class RtspServer:
    def __init__(self, port: int, login: tuple[str, str] | None = None) -> None:
        """It listens at once, and until `close`. Port 0 is any free one."""
        self._server, self._login = GstRtspServer.RTSPServer(address=HOST, service=str(port)), login
        # A client's thread waits for its first keyframe, so one thread for all would start them one by one.
        self._server.get_thread_pool().set_max_threads(-1)
        if login:
            auth, token = GstRtspServer.RTSPAuth(), GstRtspServer.RTSPToken()
            token.set_string("media.factory.role", "viewer")
            auth.add_basic(GstRtspServer.RTSPAuth.make_basic(*login), token)
            self._server.set_auth(auth)
        try:
            self._listener = self._server.create_source(None)
        except GLib.Error as error:
            raise EdgekitError(
                f"Cannot serve RTSP on port {port} ({error.message}). Choose another."
            ) from error
        context = GLib.MainContext()
        self._listener.attach(context)
        self._loop = GLib.MainLoop(context)
        threading.Thread(target=self._loop.run, name="rtsp", daemon=True).start()

    def mount(self, path: str, elements: str, configure: Callable[[Any, Any], None]) -> str:
        """Return the URL. Each client gets its own `elements`, which run from `source` to a payloader `pay0`.

        `configure` is then called with that source and its GstRtspServer.RTSPMedia.
        """
        factory = GstRtspServer.RTSPMediaFactory()
        factory.set_launch(f"( {elements} )")
        # UDP would open ports on every address.
        factory.set_protocols(GstRtsp.RTSPLowerTrans.TCP)
        factory.connect(
            "media-configure", lambda _, media: configure(media.get_element().get_by_name("source"), media)
        )
        if self._login:
            rights = "viewer, media.factory.access=true, media.factory.construct=true"
            factory.add_role_from_structure(Gst.Structure.new_from_string(rights))
        self._server.get_mount_points().add_factory(f"/{path}", factory)
        return f"rtsp://{HOST}:{self._server.get_bound_port()}/{path}"

    def close(self) -> None:
        self._listener.destroy()
        self._server.client_filter(lambda *_: GstRtspServer.RTSPFilterResult.REMOVE)
        self._loop.quit()
