"""The drawn screens: dgem's draws, pixels that bear out the gold, and careful files."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from dgem_matrix.datasets.sources import Sources
from dgem_matrix.dgem.cases import vision
from dgem_matrix.dgem.screens import paint
from dgem_matrix.dgem.screens.gold import gold
from dgem_matrix.dgem.screens.layout import sweep
from dgem_matrix.errors import InputError

SCENES = {scene.id: scene for scene in sweep()}
UNDRAWN = Sources(draw=False)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DGEM_MATRIX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def pixels(id):
    return np.asarray(Image.open(io.BytesIO(paint.png(SCENES[id])))).astype(int)


@pytest.mark.parametrize(("build", "images", "answers"), [(vision.vision, 230, 853), (vision.vision_spot, 40, 141)])
def test_the_sizes_are_those_that_dgem_publishes(build, images, answers, cache):
    cases = build(UNDRAWN)
    scored = [question for case in cases for question in case.questions if question.expected]
    assert (len(cases), len(scored)) == (images, answers)
    assert all(question.expected in question.labels for question in scored)
    assert {len(case.questions) for case in cases} == {6}
    assert not cache.exists()


# Figures from dgem's benchmarks/bbox_sweep.jsonl.
@pytest.mark.parametrize(
    ("id", "box", "count", "cell", "relation"),
    [
        ("geo-1x1-plain-14", (49.5, 7.0, 55.7, 23.3), "2", "middle_left", "above"),
        ("geo-16x9-grid-07", (26.222, 40.938, 35.444, 68.562), "2", "top_center", None),
        ("geo-16x9-grid-08", (36.333, 18.438, 42.778, 49.875), "3", "middle_center", "left_of"),
        ("geo-9x16-grid-01", (26.375, 16.222, 32.812, 27.667), "3", "top_left", "below"),
        ("occ-03-xmax-50", (77.9, 18.6, 85.5, 41.7), "2", "bottom_left", "below"),
        ("occ-09-ymin-25", (47.0, 31.4, 76.3, 75.7), "2", "middle_center", "below"),
    ],
)
def test_the_scenes_are_dgems(id, box, count, cell, relation):
    scene, answers = SCENES[id], gold(SCENES[id])
    assert scene.percent(scene.target.box) == pytest.approx(box, abs=0.002)
    assert (answers["element_count"], answers["grid_cell"], answers.get("relation")) == (count, cell, relation)


def test_the_last_scene_is_dgems():
    last = sweep()[-1]
    assert (last.id, last.kind, last.size) == ("abs-19", "primary_cta_button", (1200, 900))
    assert gold(last) == {"present": "no", "element_count": "2"}


def test_the_ink_fills_the_box():
    alone = {s.kind: s for s in sweep() if s.group == "geometry" and not s.grid and not s.distractors}
    assert len(alone) >= 5
    for scene in alone.values():
        rows, columns = np.nonzero((pixels(scene.id) != (248, 250, 252)).any(axis=2))
        assert (columns.min(), rows.min(), columns.max(), rows.max()) == scene.target.box


@pytest.mark.parametrize("pair", ["occ-03-xmax", "occ-04-ymax", "occ-06-xmin", "occ-09-ymin"])
def test_the_panel_hides_its_share(pair):
    left, top, right, bottom = SCENES[f"{pair}-00"].target.box
    for hidden in (0, 75):
        inside = pixels(f"{pair}-{hidden:02d}")[top:bottom, left:right]
        assert (inside == (100, 116, 139)).all(axis=2).mean() == pytest.approx(hidden / 100, abs=0.02)


def test_each_degradation_has_its_look():
    clean, blur, noise, jpeg, faded = (
        pixels(f"deg-00-{level}") for level in ("none", "blur", "noise", "jpeg", "low_contrast")
    )
    assert np.abs(np.diff(blur, axis=0)).max() < np.abs(np.diff(clean, axis=0)).max() / 4
    assert (noise - clean).std() > 20
    assert 0 < np.abs(jpeg - clean).mean() < 15
    assert np.ptp(faded) == pytest.approx(np.ptp(clean) / 5, abs=2)


def test_only_missing_images_are_drawn(cache):
    first, second, *_ = images = [case.images[0] for case in vision.vision_spot(Sources())]
    assert {path for path in cache.rglob("*") if path.is_file()} == set(images)
    drawn = second.read_bytes()
    first.write_bytes(b"kept")
    second.unlink()
    vision.vision_spot(Sources())
    assert (first.read_bytes(), second.read_bytes()) == (b"kept", drawn)


def test_a_cache_that_cannot_be_written_is_reported(cache):
    cache.write_text("a file")
    with pytest.raises(InputError, match="cannot write the images"):
        vision.vision_spot(Sources())


def checkout(folder, count=230, **third_row):
    rows = [
        {
            "id": scene.id,
            "image_path": f"fixtures/bbox_sweep/{scene.id}.png",
            "target": scene.kind,
            "gt_box_continuous": scene.percent(scene.target.box) if scene.target else [0] * 4,
            "aspects": gold(scene),
        }
        for scene in sweep()[:count]
    ]
    rows[2] |= third_row
    (folder / "benchmarks").mkdir(parents=True)
    (folder / "benchmarks/bbox_sweep.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def test_a_checkout_gets_the_images_that_it_lacks(tmp_path):
    images = checkout(tmp_path) / "fixtures/bbox_sweep"
    images.mkdir(parents=True)
    for scene in sweep()[:-1]:
        (images / f"{scene.id}.png").touch()
    vision.ensure_in_checkout(tmp_path)
    assert {path.name: path.read_bytes() for path in images.iterdir() if path.stat().st_size} == {
        "abs-19.png": paint.png(SCENES["abs-19"])
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": "other"}, ":3: .*id, target or gold"),
        ({"aspects": {"present": "no"}}, ":3: .*id, target or gold"),
        ({"gt_box_continuous": [1, 2, 3, 4]}, ":3: .*its box"),
        ({"image_path": "../outside.png"}, ":3: .*inside the checkout"),
        ({"image_path": "link/outside.png"}, ":3: .*inside the checkout"),
        ({"image_path": "fixtures/bbox_sweep/geo-1x1-grid-00.png"}, ":3: .*earlier row"),
        ({"count": 229}, "has 229 rows"),
    ],
)
def test_another_sweep_is_refused_before_anything_is_written(tmp_path, change, message):
    repo = checkout(tmp_path / "repo", **change)
    (repo / "link").symlink_to(tmp_path)
    with pytest.raises(InputError, match=message):
        vision.ensure_in_checkout(repo)
    assert not (repo / "fixtures").exists()
    assert not (tmp_path / "outside.png").exists()
