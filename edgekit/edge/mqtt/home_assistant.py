"""Home Assistant's discovery message: the device, its cameras and herd summaries, but no single animal."""

from importlib.metadata import version
from typing import Any

from edgekit.edge.site import Site

_DIAGNOSTIC = {"entity_category": "diagnostic"}
_MEASUREMENT = {"state_class": "measurement"}


def discovery(site: Site, prefix: str) -> tuple[str, dict[str, Any]]:
    """The topic and the payload."""
    # The length keeps site `a_b` with device `c` apart from site `a` with device `b_c`.
    device = f"edgekit_{len(site.site)}_{site.site}_{site.device}"
    components = {}

    def add(key: str, name: str, topic: str, value: str, platform: str = "sensor", **options: str) -> None:
        components[key] = {
            "platform": platform,
            "unique_id": f"{device}_{key}",
            "name": name,
            "state_topic": f"{site.topic}/{topic}",
            "value_template": f"{{{{ {value} }}}}",
            **options,
        }

    over = "'Withdrawn' if value_json.get('withdrawn') else 'Cleared' if value_json.get('cleared')"
    add("alert", "Latest alert", "alert", f"{over} else value_json.text[:255]")
    add("store", "Store", "status", "value_json.store.state", **_DIAGNOSTIC)
    add("lost", "Lost messages", "status", "value_json.store.lost", **_DIAGNOSTIC)
    for name, camera in site.cameras.items():
        metrics, event = f"{name}/metrics", f"{name}/event"
        up = "'ON' if value_json.camera_up else 'OFF'"
        add(f"up_{name}", name, metrics, up, "binary_sensor", device_class="connectivity")
        add(
            f"fps_{name}",
            f"{name} frame rate",
            metrics,
            "value_json.fps",
            unit_of_measurement="fps",
            **_MEASUREMENT,
        )
        add(f"record_{name}", f"{name} latest record", event, "value_json.time", device_class="timestamp")
        if camera.station.kind == "pasture":
            # A numeric sensor ignores an empty value.
            visible = "value_json.measures.visible_mean if value_json.kind == 'herd' else ''"
            add(f"visible_{name}", f"{name} animals visible", event, visible, **_MEASUREMENT)
    return f"{prefix}/device/{device}/config", {
        "device": {"identifiers": [device], "name": f"{site.site} {site.device}"},
        "origin": {"name": "edgekit", "sw_version": version("edgekit")},
        "availability_topic": f"{site.topic}/status",
        "availability_template": "{{ 'online' if value_json.state == 'online' else 'offline' }}",
        "components": components,
    }
