"""A scene's pixels. A change here needs a new `files.VERSION`."""

import io
from collections.abc import Callable

from PIL import Image, ImageFilter, ImageFont
from PIL.ImageDraw import ImageDraw

from dgem_matrix.dgem.screens.layout import AVATAR, CARD, Box, Scene

Colour = tuple[int, int, int]
_BACKGROUND, _WHITE = (248, 250, 252), (255, 255, 255)
_FAINT, _GREY, _SLATE = (226, 232, 240), (148, 163, 184), (100, 116, 139)
_OVERHANG = 0.4


def _sides(box: Box) -> tuple[int, int]:
    return box.right - box.left, box.bottom - box.top


def _write(pen: ImageDraw, at: tuple[float, float], text: str, size: float, colour: Colour, anchor: str) -> None:
    pen.text(at, text, colour, ImageFont.load_default(max(10, int(size))), anchor)


def _pill(rounding: float, fill: Colour, ink: Colour, outline: Colour | None = None) -> Painter:
    def paint(pen: ImageDraw, box: Box, text: str) -> None:
        width, height = _sides(box)
        pen.rounded_rectangle(box, int(rounding * height), fill, outline, max(2, height // 15))
        _write(pen, (box.left + width / 2, box.top + height / 2), text, 0.45 * height, ink, "mm")

    return paint


def _search_field(pen: ImageDraw, box: Box, text: str) -> None:
    _, height = _sides(box)
    pen.rectangle(box, _WHITE, _GREY, max(2, height // 15))
    _write(pen, (box.left + 0.4 * height, box.top + height / 2), text, 0.45 * height, _GREY, "lm")


def _avatar(pen: ImageDraw, box: Box, _text: str) -> None:
    width, height = _sides(box)
    pen.ellipse(box, (16, 185, 129))
    head = box.left + 0.33 * width, box.top + 0.18 * height, box.left + 0.67 * width, box.top + 0.5 * height
    pen.ellipse(head, (236, 253, 245))


def _card(pen: ImageDraw, box: Box, text: str) -> None:
    width, height = _sides(box)
    padding = int(0.06 * width)
    pen.rounded_rectangle(box, max(4, height // 20), _WHITE, (203, 213, 225), 2)
    _write(pen, (box.left + padding, box.top + padding), text, min(0.12 * height, 0.08 * width), (15, 23, 42), "la")
    for bar in range(3):
        top, right = box.top + int((0.42 + 0.17 * bar) * height), box.right - padding - int(0.15 * bar * width)
        pen.rectangle((box.left + padding, top, right, top + max(3, int(0.05 * height))), _FAINT)


Painter = Callable[[ImageDraw, Box, str], None]
_PAINTERS: dict[str, Painter] = {
    "primary_cta_button": _pill(0.25, (37, 99, 235), _WHITE),
    "secondary_cancel_button": _pill(0.25, _WHITE, (51, 65, 85), _SLATE),
    "status_alert_badge": _pill(0.5, (220, 38, 38), _WHITE),
    "search_input_field": _search_field,
    AVATAR: _avatar,
    CARD: _card,
}


def _panel(box: Box, size: tuple[int, int], edge: str, hidden_pct: int) -> tuple[float, float, float, float]:
    """From the canvas's border to that far into the box."""
    width, height = _sides(box)
    left, right = box.left - _OVERHANG * width, box.right + _OVERHANG * width
    top, bottom = box.top - _OVERHANG * height, box.bottom + _OVERHANG * height
    across, down = width * hidden_pct / 100, height * hidden_pct / 100
    return {
        "ymin": (left, 0, right, box.top + down),
        "xmin": (0, top, box.left + across, bottom),
        "ymax": (left, box.bottom - down, right, size[1]),
        "xmax": (box.right - across, top, size[0], bottom),
    }[edge]


def _noisy(image: Image.Image, seed: int) -> Image.Image:
    import numpy as np

    pixels = np.random.default_rng(seed).normal(0, 40, (image.height, image.width, 3))
    pixels += np.asarray(image)
    return Image.fromarray(pixels.clip(0, 255, out=pixels).astype(np.uint8))


def _degraded(image: Image.Image, scene: Scene) -> Image.Image:
    match scene.degradation:
        case "blur":
            return image.filter(ImageFilter.GaussianBlur(6.25))
        case "noise":
            return _noisy(image, scene.noise_seed)
        case "jpeg":
            image.save(compressed := io.BytesIO(), "JPEG", quality=8)
            return Image.open(compressed)
        case "low_contrast":
            return Image.blend(image, Image.new("RGB", image.size, (200, 200, 200)), 0.8)
    return image


def png(scene: Scene) -> bytes:
    width, height = scene.size
    image = Image.new("RGB", scene.size, _BACKGROUND)
    pen = ImageDraw(image)
    for tenth in range(1, 10) if scene.grid else ():
        pen.line((width * tenth // 10, 0, width * tenth // 10, height), _FAINT)
        pen.line((0, height * tenth // 10, width, height * tenth // 10), _FAINT)
    for kind, box, text in scene.elements:
        _PAINTERS[kind](pen, box, text)
    if scene.target and scene.cover and scene.cover[1]:
        pen.rectangle(_panel(scene.target.box, scene.size, *scene.cover), _SLATE)
    _degraded(image, scene).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()
