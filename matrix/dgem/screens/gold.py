"""The answers that a scene's layout settles."""

from dgem_matrix.dgem.screens.layout import QUALITIES, Box, Scene

_ROWS, _COLUMNS = ("top", "middle", "bottom"), ("left", "center", "right")
_CLEARLY = 1.5  # a direction counts when the offset along it is this many times the offset across it


def _centre(box: Box) -> tuple[float, float]:
    return (box.left + box.right) / 2, (box.top + box.bottom) / 2


def _direction(across: float, down: float) -> str | None:
    if abs(across) > _CLEARLY * abs(down):
        return "left_of" if across < 0 else "right_of"
    if abs(down) > _CLEARLY * abs(across):
        return "above" if down < 0 else "below"
    return None


def gold(scene: Scene) -> dict[str, str]:
    """Question id to label. A question that the scene leaves open is not there."""
    answers = {"present": "yes" if scene.target else "no", "element_count": str(min(len(scene.elements), 4))}
    if scene.target:
        x, y = _centre(scene.target.box)
        answers["grid_cell"] = f"{_ROWS[int(y * 3 / scene.size[1])]}_{_COLUMNS[int(x * 3 / scene.size[0])]}"
        if scene.distractors:
            other_x, other_y = _centre(scene.distractors[0].box)
            if direction := _direction(x - other_x, y - other_y):
                answers["relation"] = direction
    if scene.degradation:
        answers["image_quality"] = QUALITIES[scene.degradation]
    if scene.cover:
        answers["occluded"] = "yes" if scene.cover[1] else "no"
    return answers
