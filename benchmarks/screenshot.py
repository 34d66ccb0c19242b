"""The page on the simulated farm, for the README: python -m benchmarks.screenshot [PNG]"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from edgekit.demo.broker import HOST, free_port, listening, subscription
from edgekit.edge.clock import from_iso
from tests.helpers import EDGEKIT, TOP, background, wait_for

# By then the latencies no longer hold the service's start.
SETTLE_S = 30


def animals_in_view(truth):
    """Whether each camera has one in the middle of its stay."""
    elapsed = time.time() - from_iso(truth["started"])
    return all(
        any(
            0.35 < (elapsed % camera["duration_s"] - one["start_s"]) / (one["end_s"] - one["start_s"]) < 0.75
            for one in camera["animals"]
        )
        for name, camera in truth["cameras"].items()
        if name != "pasture"
    )


def photograph(port, truth, path):
    # No name resolves, so the browser's own services reach nothing.
    flags = [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}", "--disable-gpu"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 810})
        page.goto(f"http://{HOST}:{port}/")
        expect(page.locator(".record")).to_have_count(4, timeout=180_000)
        time.sleep(SETTLE_S)
        wait_for(lambda: animals_in_view(truth), 300)
        page.screenshot(path=path)


def main(path=TOP / "docs/page.png"):
    options, port = ["--animals=6", "--fps=10", "--rtsp-port=0", "--mqtt-port=0", "--json"], free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([*EDGEKIT, "simulate", folder, *options], stdout=subprocess.PIPE) as farm,
    ):
        try:
            made = json.loads(farm.stdout.readline())
            with Path(made["site"]).open("a") as site:
                site.write(f"web: {{port: {port}}}\n")
            # With no subscriber, the page would show a growing backlog.
            with subscription(made["mqtt_port"]), background("run", made["site"], log=Path(folder, "log")):
                wait_for(lambda: listening(port), 180)
                photograph(port, json.loads(Path(made["truth"]).read_text()), path)
        finally:
            farm.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
