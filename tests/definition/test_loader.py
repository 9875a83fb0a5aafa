import pytest

from dgem_matrix.engine.loader import PUBLISHED, load_matrix
from dgem_matrix.errors import InputError

YAML = """\
version: 1.10
tiers:
  T1: [health, tickets]
suites:
  health: {kind: health}
  tickets:
    kind: systemone
    file: tickets.jsonl
    runs: 3
    accuracy: yes
"""


def load(tmp_path, text, name="m.yaml"):
    (tmp_path / name).write_text(text)
    return load_matrix(str(tmp_path / name))


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_matrices_load(name):
    assert load_matrix(name).version == name


def test_v2_extends_v1():
    v1, v2 = load_matrix("v1"), load_matrix("v2")
    assert all(v2.tiers[tier][: len(names)] == names for tier, names in v1.tiers.items())
    assert [len(v2.suites["rag_dev"].repeats(tier)) for tier in ("T0", "T1", "T2")] == [1, 2, 3]


def test_yaml_values_arrive_as_typed(tmp_path):
    matrix = load(tmp_path, "\ufeff" + YAML.replace("\n", "\r\n"))
    assert (matrix.version, matrix.suites["tickets"].runs, matrix.suites["tickets"].accuracy) == ("1.10", 3, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("accuracy", "acuracy", r"m.yaml:10: unknown key 'suites.tickets.acuracy' \(did you mean 'accuracy'"),
        ("runs: 3", "runs: 0", r"m.yaml:9: suites.tickets.runs: .* greater than or equal to 1"),
        ("runs: 3", "kind: dgem", "the key 'kind' is there twice"),
        ("health, tickets", "health, ticket", "lists 'ticket', which is not under `suites`"),
        ("tickets]", "tickets", r"m.yaml:\d: not valid YAML"),
        ("version: 1.10\n", "", "version: missing"),
        ("runs: 3", "frozen: true", "frozen suite"),
        ("runs: 3", "args: &a [*a]", "names no anchor"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, YAML.replace(old, new))


def test_json_faults_name_their_line(tmp_path):
    with pytest.raises(InputError, match=r"m.json:2: not valid JSON"):
        load(tmp_path, '{"version": "a",\n tiers}', "m.json")
    with pytest.raises(InputError, match=r"m.json:2: unknown key 'teirs'"):
        load(tmp_path, '{"version": "a",\n\t"teirs": {}}', "m.json")


def test_a_section_left_empty_keeps_its_defaults(tmp_path):
    path = tmp_path / "m.yaml"
    path.write_text(
        "version: a\ndescription:\ntiers: {T0: [h]}\nsuites: {h: {kind: health}}\nthresholds:\n# mcnemar_p: 1"
    )
    assert load_matrix(str(path)).thresholds.mcnemar_p == 0.01


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("m.json", '{"a": "NaN",\n"b": {"a": 1},\n"c": NaN}', "3: NaN is not"),
        ("m.json", '{"a": {"b": 1},\n"b": 1,\n"a": 2}', "3: the key 'a' is there twice"),
        ("m.json", " ", "1: empty"),
        ("m.yaml", "```yaml\nversion: a\n```", "1: .*remove the lines"),
        ("m.yaml", "version:\xa0a\ntiers: {}", "2: .*plain space"),
        ("m.yaml", "version: a\ndescription: é\x1b[0m", "2: .*control character"),
        (
            "m.yaml",
            "version: a\ntiers: {T0: [h]}\nsuites:\n  h: {kind: systemone, question: Why}",
            "4: .*`question` is for",
        ),
    ],
)
def test_a_slip_is_named_with_its_line(tmp_path, name, text, fault):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}:{fault}"):
        load_matrix(str(tmp_path / name))
