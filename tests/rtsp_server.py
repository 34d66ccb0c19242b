"""Serve an MP4 clip with gst-rtsp-server on loopback: CLIP PORT h264|h265 [USER PASSWORD]."""

import sys

import gi

gi.require_versions({"Gst": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

clip, port, codec, *login = sys.argv[1:]
Gst.init([])
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    f"( filesrc name=file ! qtdemux ! {codec}parse ! rtp{codec}pay name=pay0 config-interval=-1 )"
)
factory.connect(
    "media-configure", lambda _, media: media.get_element().get_by_name("file").set_property("location", clip)
)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
if login:
    auth, token = GstRtspServer.RTSPAuth(), GstRtspServer.RTSPToken()
    token.set_string("media.factory.role", "viewer")
    auth.add_basic(GstRtspServer.RTSPAuth.make_basic(*login), token)
    server.set_auth(auth)
    factory.add_role_from_structure(
        Gst.Structure.new_from_string("viewer, media.factory.access=true, media.factory.construct=true")
    )
server.get_mount_points().add_factory("/stream", factory)
assert server.attach(None)
print("ready", flush=True)
GLib.MainLoop().run()
