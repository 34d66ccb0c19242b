"""What each keypoint of a skeleton is, from its name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, product

from edgekit.errors import EdgekitError
from edgekit.texts import fold

_SIDES = {"left": ("l", "left"), "right": ("r", "right")}
_ENDS = {
    "fore": ("f", "front", "fore", "anterior"),
    "hind": ("h", "b", "r", "hind", "back", "rear", "posterior"),
}
# Best first. The cattle-pose model numbers each leg's joints from the top.
_FEET = ("hoof", "claw", "foot", "paw", "toe", "", "3", "2")
_NOSE = "nose|snout|muzzle|mouth"
_POLL = "headtop|tophead|poll|forehead|head"
_WITHERS = r"withers?|shoulder|spine\d+|back\d+"
# The cattle-pose model's body4 is the tail head. Its body1 to body3 lie on the flank, not the spine.
_BACK = (
    "(mid|middle)(back|spine)?|(back|spine)(mid|middle)?|thoracic|lumbar|loin|dorsal(neck|rump|tail)|"
    "(neck|rump|tail)dorsal|hip|sacrum|rump|croup|tail(head|base|root)|(root|base)oftail|body4"
)
# Both sides of the trunk show only from above.
_FLANK = "{0}{1}|{1}{0}".format("(l|r|left|right)", "(scapula|shoulder|pelvic|pelvis|hip)")


@dataclass(frozen=True)
class Roles:
    """Indices into a skeleton."""

    # Without case or punctuation.
    names: tuple[str, ...]
    # The foremost and the steadiest point of the head, which may be the same.
    nose: int | None
    head: int | None
    # In no order, since skeletons number them differently.
    spine: tuple[int, ...]
    # By end and side, as in ("fore", "left").
    hooves: dict[tuple[str, str], int]
    from_above: bool

    @classmethod
    def of(cls, keypoints: Sequence[str]) -> "Roles":
        names = tuple(re.sub(r"[\W_]", "", fold(name)) for name in keypoints)

        def matching(pattern: str) -> list[int]:
            return [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]

        hooves = {}
        for end, side in product(_ENDS, _SIDES):
            orders = (permutations(words) for words in product(_FEET, _ENDS[end], _SIDES[side]))
            spellings = ("".join(order) for each in orders for order in each)
            if name := next((name for name in spellings if name in names), None):
                hooves[end, side] = names.index(name)
        noses, polls = matching(_NOSE), matching(_POLL)
        spine = (*(matching(_WITHERS) or matching("neck")), *matching(_BACK))
        if len(spine) + bool(noses or polls) < 2:
            raise EdgekitError(
                f"its keypoints ({', '.join(keypoints)}) do not show both ends of a body. "
                "Call them, for example, nose and rump; docs/stations/gait.md lists the names."
            )
        nose, head = (next(iter(points), None) for points in (noses + polls, polls + noses))
        return cls(names, nose, head, spine, hooves, len(matching(_FLANK)) > 1 and not hooves)

    @property
    def landmarks(self) -> list[str]:
        """The names of the points of the head and spine, whose exact places differ between skeletons."""
        return sorted({self.names[at] for at in (self.nose, self.head, *self.spine) if at is not None})
