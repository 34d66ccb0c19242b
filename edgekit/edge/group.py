"""The cameras that share one engine."""

import threading
from collections import deque
from collections.abc import Iterator

from edgekit.edge.cameras.feed import End, Frame, Gap, refit
from edgekit.edge.channel import Channel
from edgekit.edge.monitor.accuracy import Scorer
from edgekit.edge.runner import Runner
from edgekit.edge.updates.slots import Follower


class Group:
    def __init__(self, follower: Follower, ready: threading.Event) -> None:
        self._follower, self._ready, slot = follower, ready, follower.slot
        self.channels = [Channel(slot.site, name, follower.model, ready) for name in slot.cameras]
        # Those whose source has not ended, in the order of their next turn.
        self.active = deque(self.channels)
        self._adopt()

    def serve(self) -> Iterator[tuple[Channel, End]]:
        """Hand out results, and give the engine one frame from each camera in turn. Yield those that end."""
        self.deliver()
        empty = 0
        while self.runner.has_room and empty < len(self.active):
            channel = self.active[0]
            self.active.rotate(-1)
            item = channel.feed.take()
            empty = empty + 1 if item is None else 0
            match item:
                case Frame():
                    self.runner.add((channel, frame := refit(item, channel.model.spec)), frame.pixels)
                case Gap():
                    self.deliver(leave=0)
                    channel.gap(item.cause)
                case End():
                    self.deliver(leave=0)
                    self.active.remove(channel)
                    yield channel, item

    def score(self, idle: bool) -> bool:
        """Take a step of the accuracy pass, and return True, if one is due."""
        if due := self.scorer.due(idle):
            self.deliver(leave=0)
            if figure := self.scorer.step():
                for channel in self.channels:
                    if channel.name in figure[0]:
                        channel.monitor.report_accuracy(figure[1])
        return due

    def follow(self) -> None:
        """Change to a new model, once it is ready."""
        if old := self._follower.update():
            self.deliver(leave=0)
            self.close()
            old.close()
            for channel in self.channels:
                channel.swap(self._follower.model)
            self._adopt()

    def close(self) -> None:
        self.runner.close()
        self.scorer.close()

    def _adopt(self) -> None:
        model, slot = self._follower.model, self._follower.slot
        self.runner = Runner[tuple[Channel, Frame]](model.engine, self._ready)
        self.scorer = Scorer(model, slot.cameras, slot.site.state_dir, slot.site.monitor)

    def deliver(self, leave: int | None = None) -> None:
        """Give the channels their finished frames, waiting until at most `leave` runs are left."""
        for (channel, frame), output, began, ended in self.runner.results(leave):
            channel.frame(frame, output, began, ended)
