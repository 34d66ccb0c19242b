"""`edgekit run` draining a backlog beside two live cameras: python -m benchmarks.backlog"""

import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import psutil

from benchmarks.faults import Subscriber
from edgekit.demo.broker import free_port, mosquitto
from edgekit.demo.farm import SCENES
from edgekit.edge.clock import from_iso
from edgekit.edge.ledger import Ledger
from tests.helpers import background, live, stored, wait_for, write_site
from tests.records import cow, make_site, record


def drain(folder, bundle, count=100_000, idle_s=30, **mqtt):
    """The broker is Mosquitto with its default limits."""
    ledger = Ledger(make_site(folder))
    with closing(ledger.store):
        for _ in range(count // 1000):
            ledger.commit(
                [record(temp_max_c=35.5).model_copy(update={"animal": cow(n)}) for n in range(1000)]
            )
    port, log = free_port(), folder / "log"
    site = write_site(
        folder, bundle, dict.fromkeys("ab", live(10)), port, mqtt=mqtt, monitor={"metrics_every_s": 1}
    )
    with background("run", site, log=log) as service:
        process = psutil.Process(service.pid)
        wait_for(lambda: "accuracy on" in log.read_text())
        marks = [(time.time(), sum(process.cpu_times()[:2]))]
        time.sleep(idle_s)
        marks.append((time.time(), sum(process.cpu_times()[:2])))
        with mosquitto(folder, port), closing(Subscriber(port)) as subscriber:
            memory = []
            while count not in subscriber.payloads:
                assert service.poll() is None
                memory.append(process.memory_info().rss / 2**20)
                time.sleep(0.2)
            marks.append((time.time(), sum(process.cpu_times()[:2])))
    result = {
        "missing": len(set(range(1, count + 1)) - subscriber.payloads.keys()),
        "seconds": round(marks[2][0] - marks[1][0]),
        "rss_mb": [round(size, 1) for size in (memory[0], memory[len(memory) // 10], max(memory))],
    }
    metrics = stored(folder, "metrics")
    for phase, (first, cpu_before), (last, cpu_after) in zip(
        ("idle", "draining"), marks, marks[1:], strict=False
    ):
        during = [it for it in metrics if first < from_iso(it["time"]) <= last]
        result[phase] = {
            "fps": median(it["fps"] for it in during),
            "latency_p50_ms": median(it["latency_p50_ms"] for it in during if it["fps"]),
            "dropped": sum(it["frames_dropped"] for it in during[-2:])
            - sum(it["frames_dropped"] for it in during[:2]),
            "cpu_percent": round(100 * (cpu_after - cpu_before) / (last - first)),
        }
    return result


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        print(drain(scratch, SCENES["parlour"].export(scratch / "udder.ekb")))
