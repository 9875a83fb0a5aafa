"""Inputs that are nearly right, since those get furthest into a reader."""

import copy

from hypothesis import strategies as st

AWKWARD = [None, True, False, 0, -1, 2, 1.5, 1e308, 10**400, float("nan"), float("inf"), "", " ", "²", "yes", "\ud800"]
AWKWARD += ["\x00", [], {}, [None], [[]], [{}], {"a": None}, {"a": "b"}, {"a": -1, "b": 2}, {"a": 1e308, "b": 1e308}]
values = st.sampled_from(AWKWARD) | st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)
MARKS = [*"\"',;:\t\n\r[]{}#&*!|>-=%@?/\\ \x00\ufeff\u2028é", "<<: ", "&a ", "*a", "---\n", "\\ud800", "1e999", "null"]


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(inner)


@st.composite
def damaged(draw, sample):
    """`sample` with up to three of its values replaced or removed."""
    root = [copy.deepcopy(sample)]
    for _ in range(draw(st.integers(1, 3))):
        found = list(places(root))
        parent, key = found[-draw(st.integers(1, len(found)))]
        if parent is not root and draw(st.integers(0, 4)) == 4:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(draw(values))
    return root[0]


@st.composite
def mistyped(draw, text):
    """`text` with up to four short stretches replaced."""
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(text)))
        text = (
            text[:at] + draw(st.sampled_from(["", *MARKS]) | st.text(max_size=2)) + text[at + draw(st.integers(0, 3)) :]
        )
    return text
