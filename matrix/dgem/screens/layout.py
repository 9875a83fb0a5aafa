"""Where the elements of each screen are. The order of the random draws is that of dgem's sweep, and must stay so."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from random import Random
from typing import NamedTuple

SWEEP_SEED = 18
CANVASES = {"1x1": (1000, 1000), "16x9": (1600, 900), "9x16": (900, 1600), "4x3": (1200, 900)}
EDGES = ("ymin", "xmin", "ymax", "xmax")
QUALITIES = {"none": "clean", "blur": "blurred", "noise": "noisy", "jpeg": "compressed", "low_contrast": "low_contrast"}
AVATAR, CARD = "user_avatar_icon", "info_card"

_MARGIN = 0.02
_GAP_PX = 12
_TRIES = 200


class Kind(NamedTuple):
    width_pct: tuple[int, int]
    height_pct: tuple[int, int]
    texts: tuple[str, ...]


KINDS = {
    "primary_cta_button": Kind((10, 35), (5, 10), ("Checkout", "Submit", "Continue", "Pay now")),
    "secondary_cancel_button": Kind((10, 30), (5, 10), ("Cancel", "Back", "Not now")),
    "status_alert_badge": Kind((8, 18), (4, 7), ("3 alerts", "New", "12")),
    "search_input_field": Kind((25, 60), (5, 9), ("Search...", "Find a product")),
    AVATAR: Kind((6, 14), (6, 14), ("",)),
    CARD: Kind((25, 55), (18, 40), ("Order summary", "Shipping", "Account")),
}


class Box(NamedTuple):
    """In pixels, from the top left."""

    left: int
    top: int
    right: int
    bottom: int

    def is_near(self, other: Box) -> bool:
        across = max(self.left - other.right, other.left - self.right)
        down = max(self.top - other.bottom, other.top - self.bottom)
        return max(across, down) <= _GAP_PX


class Element(NamedTuple):
    kind: str
    box: Box
    text: str


@dataclass(frozen=True, slots=True)
class Scene:
    id: str
    group: str  # geometry, occlusion, degradation or absent
    size: tuple[int, int]
    kind: str  # what the questions ask about, whether it is there or not
    target: Element | None
    distractors: tuple[Element, ...]
    grid: bool = False
    cover: tuple[str, int] | None = None  # an edge of the target, and the percentage hidden from there
    degradation: str | None = None
    noise_seed: int = 0

    @property
    def elements(self) -> tuple[Element, ...]:
        return (*self.distractors, self.target) if self.target else self.distractors

    def percent(self, box: Box) -> tuple[float, ...]:
        """In the order of `EDGES`."""
        width, height = self.size
        edges = box.top / height, box.left / width, box.bottom / height, box.right / width
        return tuple(round(100 * edge, 3) for edge in edges)


def _random_box(random: Random, kind: str, size: tuple[int, int]) -> Box:
    widths, heights, _ = KINDS[kind]
    width = random.uniform(*widths) / 100 * size[0]
    height = random.uniform(*heights) / 100 * min(size)
    if kind == AVATAR:
        width = height
    elif kind == CARD:
        height = random.uniform(*heights) / 100 * size[1]
    left = random.uniform(_MARGIN * size[0], (1 - _MARGIN) * size[0] - width)
    top = random.uniform(_MARGIN * size[1], (1 - _MARGIN) * size[1] - height)
    return Box(round(left), round(top), round(left + width), round(top + height))


def _scene(random: Random, id: str, group: str, canvas: str, kind: str, distractors: int) -> Scene:
    size, present = CANVASES[canvas], group != "absent"
    placed = [(kind, _random_box(random, kind, size))] if present else []
    for _ in range(distractors):
        other = random.choice([name for name in KINDS if name != kind])
        tries = (_random_box(random, other, size) for _ in range(_TRIES))
        if free := next((box for box in tries if not any(box.is_near(taken) for _, taken in placed)), None):
            placed.append((other, free))
    in_drawing_order = placed[1:] + placed[:1] if present else placed
    elements = [Element(name, box, random.choice(KINDS[name].texts)) for name, box in in_drawing_order]
    target = elements.pop() if present else None
    return Scene(id, group, size, kind, target, tuple(elements))


def _aside(random: Random, id: str, group: str, kind: str, distractors: int) -> Scene:
    """A square scene from a copy of the generator, which itself moves on by one draw."""
    copy = Random()
    copy.setstate(random.getstate())
    random.random()
    return _scene(copy, id, group, "1x1", kind, distractors)


def _geometry(random: Random) -> Iterator[Scene]:
    for canvas in CANVASES:
        for background in ("grid", "plain"):
            for index in range(15):
                id, kind = f"geo-{canvas}-{background}-{index:02d}", random.choice(list(KINDS))
                scene = _scene(random, id, "geometry", canvas, kind, random.randint(0, 2))
                yield replace(scene, grid=background == "grid")


def _occlusion(random: Random) -> Iterator[Scene]:
    for index in range(10):
        kind, edge = random.choice([name for name in KINDS if name != AVATAR]), random.choice(EDGES)
        scene = _aside(random, f"occ-{index:02d}-{edge}", "occlusion", kind, random.randint(0, 1))
        for hidden in (0, 25, 50, 75):
            yield replace(scene, id=f"{scene.id}-{hidden:02d}", cover=(edge, hidden))


def _degradation(random: Random, seed: int) -> Iterator[Scene]:
    for index in range(10):
        scene = _aside(random, f"deg-{index:02d}", "degradation", random.choice(list(KINDS)), random.randint(0, 2))
        noise_seed = Random(seed * 1000 + index).randrange(2**30)
        for level in QUALITIES:
            yield replace(scene, id=f"{scene.id}-{level}", degradation=level, noise_seed=noise_seed)


def _absent(random: Random) -> Iterator[Scene]:
    for index in range(20):
        canvas, kind = random.choice(list(CANVASES)), random.choice(list(KINDS))
        yield _scene(random, f"abs-{index:02d}", "absent", canvas, kind, random.randint(1, 3))


@cache
def sweep(seed: int = SWEEP_SEED) -> tuple[Scene, ...]:
    random = Random(seed)
    return (*_geometry(random), *_occlusion(random), *_degradation(random, seed), *_absent(random))
