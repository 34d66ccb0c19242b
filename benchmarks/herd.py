"""Simulated passages and milkings, through the ledger and its SQLite store: python -m benchmarks.herd"""

import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from edgekit.edge import clock
from edgekit.edge.identity.join import Read
from edgekit.edge.messages import Alert
from edgekit.simulator.walkway import Walkway
from tests.records import cow, passage, run
from tests.walking import observe, results, start

DAY_S = 86400
# The simulations begin this long ago on the clock of a live camera, time.monotonic().
START = -40 * DAY_S


def reads_of(rng, animal, at_antenna):
    """With the times of their arrival. One animal in ten is missed, and one in four is read late."""
    if rng.random() < 0.1:
        return []
    late = rng.random() < 0.25
    # A late read comes by the topic, from a clock that is a little out.
    delay, shift = (rng.uniform(5, 3600), clock.offset() + rng.uniform(-0.3, 0.3)) if late else (0, 0)
    moments = [at_antenna + 0.1 * repeat for repeat in range(rng.choice([1, 1, 2, 5, 10]))]
    source = "topic" if late else "reader"
    return [(at + delay, Read("a", animal, at + shift, at + shift, source)) for at in moments] * rng.choice(
        [1, 2]
    )


def is_alone(walks, index):
    first, last = walks[index]
    neighbours = walks[max(0, index - 3) : index] + walks[index + 1 : index + 4]
    return not any(begins < last and ends > first for begins, ends in neighbours)


def timed_lane(count, rng):
    """Each animal's time in view and her moment at the antenna, and the passages that a station reports."""
    walks, end = [], START
    for _ in range(count):
        # One in ten tailgates, and one in ten follows within two seconds.
        gap = rng.choices([-rng.uniform(0.2, 2), rng.uniform(0, 2), 2 + rng.expovariate(0.1)], [1, 1, 8])[0]
        walks.append((end + gap, end := end + gap + rng.uniform(3, 8)))
    seen = [passage(*walk, is_alone(walks, index)) for index, walk in enumerate(walks)]
    # The camera misses a few lone animals, whose reads then have no owner.
    seen = [each for each in seen if not each.presence.alone or rng.random() > 0.02]
    return walks, [first + (last - first) * rng.uniform(0.25, 0.6) for first, last in walks], seen


def drawn_lane(count, rng):
    """The same, from the lane station on the simulator's exact masks at 10 frames a second."""

    manners = rng.choices(["walk", "tailgate", "push", "stop", "run"], [80, 7, 3, 5, 5], k=count)
    scene = Walkway(count, rng.randrange(10**6), manners)
    footage = scene.footage("lane", 10)
    presences = [seen.presence for seen in observe(start("lane"), results("lane", scene, 10))]
    return (
        [(START + each["start_s"], START + each["end_s"]) for each in footage.truth],
        [START + read.time_s for read in footage.reads],
        [passage(START + each.first, START + each.last, each.alone) for each in presences],
    )


def score_identity(folder, lane, count, seed):
    """A clean passage is that of a lone animal who was seen and read."""
    rng = random.Random(seed)
    walks, at_antenna, seen = lane(count, rng)
    reads = [reads_of(rng, cow(index), moment) for index, moment in enumerate(at_antenna)]
    arrivals = [*(read for own in reads for read in own), *((each.presence.last + 1, each) for each in seen)]
    revisions = run(folder, [item for _, item in sorted(arrivals, key=lambda arrival: arrival[0])])

    def nearest(presence):
        return min(range(count), key=lambda at: abs(sum(walks[at]) - presence.first - presence.last))

    truth = {each.event.id: nearest(each.presence) for each in seen}
    latest = {event.id: event.animal for event in revisions}
    clean = {index for index in truth.values() if reads[index] and is_alone(walks, index)}
    return Counter(
        records=len(latest),
        amended=len(revisions) - len(latest),
        wrong_in_any_revision=sum(event.animal not in (None, cow(truth[event.id])) for event in revisions),
        clean=len(clean),
        clean_identified=len(clean & {truth[key] for key, animal in latest.items() if animal}),
    )


def milkings(seed, cows=60, days=24, heat=lambda day: 0, fever=lambda number, day: 0):
    """Two a day. Cows differ by 0.6 °C, visits by 0.4 °C, milkings by 0.5 °C and responses to heat by 15%."""
    rng = random.Random(seed)
    herd = [(number, rng.gauss(35, 0.6), rng.gauss(1, 0.15)) for number in range(cows)]
    for milking in range(2 * days):
        weather = rng.gauss(0, 0.5)
        # Cows keep roughly to their order.
        for place, (number, usual, response) in enumerate(
            sorted(herd, key=lambda it: it[0] + rng.gauss(0, 5))
        ):
            day = milking / 2 + 120 * place / DAY_S
            first = START + day * DAY_S
            value = usual + weather + response * heat(day) + fever(number, day)
            yield Read("a", cow(number), first + 5, first + 5)
            yield passage(first, first + 100, temp_max_c=round(value + rng.gauss(0, 0.4), 2))


def alerts(folder, items):
    return [message for message in run(folder, items) if isinstance(message, Alert)]


def day_of(alert):
    return (clock.from_iso(alert.time) - clock.offset() - START) / DAY_S


def hot_day(day):
    """3 °C, from the middle of one milking to the middle of the next day's."""
    return 3 * (20.04 < day < 21.04)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, seeds = Path(name), range(100, 110)
        for lane, count in ((timed_lane, 10), (drawn_lane, 1)):
            total = Counter()
            for seed in seeds[:count]:
                total.update(score_identity(folder / f"{lane.__name__}{seed}", lane, 1100, seed))
            print(lane.__name__, dict(total), flush=True)

        def fever(number, day):
            return 2 * (number % 20 == 0 and 22 <= day < 24)

        began, counts = time.process_time(), Counter()
        for seed in seeds:
            for alert in alerts(folder / f"parlour{seed}", milkings(seed, heat=hot_day, fever=fever)):
                day, number = day_of(alert), int(alert.animal.id[-4:])
                period = "hot day" if 20 <= day < 22 else "ordinary days"
                counts["fevers" if fever(number, day) else f"{period}, {alert.against}"] += 1
        print(dict(counts), f"in {len(seeds) * 2880} milkings, with {len(seeds) * 3} fevers")
        print(f"{1000 * (time.process_time() - began) / len(seeds) / 2880:.1f} ms of CPU a milking")


if __name__ == "__main__":
    main()
