"""What the page's viewers cost, in CPU time: python -m benchmarks.page"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests.served import cow, reading, served, shot, visit

_COPIES = """
WITH RECURSIVE counted (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted WHERE n + 1 < ?1)
INSERT INTO messages (topic, routine, delivered, payload) SELECT 'farm/parlour/' || ?5, ?2, 1, json_set(
    ?3, '$.id', lower(hex(randomblob(16))), '$.seq', n,
    '$.time', strftime('%Y-%m-%dT%H:%M:%fZ', 'now', ((n - ?1) * ?4) || ' seconds') {more}
) FROM counted
"""


def fill(store, animals, days, metrics_days):
    """Three visits a day for each animal, and a speed reading every 10 s."""
    hers = f", '$.animal.id', printf('982%012d', n % {animals}), '$.herd_number', printf('%d', n % {animals})"
    visits = (3 * animals * days, False, visit(cow(0)).to_json(), 86400 / 3 / animals, "event")
    with store.transaction():
        store.execute(_COPIES.format(more=hers), *visits)
        store.execute(
            _COPIES.format(more=""), int(8640 * metrics_days), True, reading(0, 25).to_json(), 10, "metrics"
        )


def cpu_ms(work, repeats):
    start = time.process_time()
    for index in range(repeats):
        work(index)
    return round(1000 * (time.process_time() - start) / repeats, 1)


def queries_ms(device):
    figures = {"rows": device.store.last_seq()}
    trends = [f"cameras/parlour/trends?hours={hours}" for hours in (1, 24, 720)]
    for path in ("status", "records", "checks", "animal?find=7", *trends):
        assert "error" not in device.ask(path)
        figures[path] = cpu_ms(lambda _, path=path: device.ask(path), 5)
    return figures


def share_of_a_core(device, shots, viewers, seconds=10):
    """What the page's threads take, while each viewer asks as the first view does."""
    others = time.process_time() - time.thread_time()
    for tick in range(5 * seconds):
        for name, view in device.views.items():
            frame, result = shots[tick]
            view.show(replace(frame, arrived=time.monotonic()), result)
            for _ in range(viewers):
                assert device.fetch(f"/api/cameras/{name}/live.jpg").status == 200
        for path in ("status", "records?limit=4") * (viewers if tick % 10 == 0 else 0):
            device.ask(path)
        time.sleep(0.2)
    return round((time.process_time() - time.thread_time() - others) / seconds, 4)


def main():
    shots = [shot(at=index / 25) for index in range(250)]
    for frame, _ in shots:
        frame.pixels[:] = np.random.default_rng(0).integers(0, 256, frame.pixels.shape)
    with tempfile.TemporaryDirectory() as folder, served(Path(folder)) as device:
        print("Cores, by viewers:", {count: share_of_a_core(device, shots, count) for count in (0, 1, 5)})


if __name__ == "__main__":
    main()
