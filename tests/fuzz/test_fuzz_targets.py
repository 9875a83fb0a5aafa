import httpx
from hypothesis import example, given
from hypothesis import strategies as st

from dgem_matrix.engine.targets import parse_target
from dgem_matrix.errors import InputError
from tests.fuzz.strategies import MARKS, mistyped

URL, TOKEN = "https://hidden.example:8443/hidden", "sk-hidden0123456789"
PIECES = [
    "a=",
    URL,
    TOKEN,
    "http://",
    "[::1]",
    "xn--",
    "999.1.1.1",
    ".",
    "#model=",
    "#key_env=",
    "&rpm=",
    "%ff",
    "\udcff",
]


@given(
    mistyped(f"a={URL}#protocol=openai&model=m&rpm=60&key_env=KEY")
    | st.lists(st.sampled_from(PIECES) | st.sampled_from(MARKS), max_size=5)
    .map("".join)
    .flatmap(lambda rest: st.sampled_from([rest, f"a=http://{rest}", f"a={URL}#{rest}"]))
)
@example(f"a={URL}#{URL}=1")
@example(f"a={URL}#{TOKEN}==")
@example(f"{TOKEN}==")
@example(f"a={URL}#model=\udcff")
@example("a=http://999.1.1.1")
@example("a=http://xn--")
@example("a=http://[::1]x")
def test_a_target_is_usable_or_refused_without_its_address(text):
    try:
        target = parse_target(text)
    except InputError as error:
        assert "hidden" not in str(error)
    else:
        assert httpx.URL(target.base).host
        assert target.options.model_dump_json()
