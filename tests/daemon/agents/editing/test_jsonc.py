import json

from hypothesis import given
from hypothesis import strategies as st

from daemon.agents.editing.jsonc import rewritten, without_comments

values = st.recursive(
    st.none() | st.integers(2, 5) | st.sampled_from(["", "a,]", '"//', "\\", "é/*"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abc"), inner),
)


@given(values, values)
def test_any_change_reads_back_and_keeps_the_comments_outside_replaced_values(old, new):
    lines = json.dumps({"keep": [1, 2], "it": old, "end": 0}, indent=1).splitlines()
    text = "".join(f"{line} // note {number}, ]\n" for number, line in enumerate(lines))
    result = rewritten(text, {"keep": [1, 2], "it": new})
    assert json.loads(without_comments(result)) == {"keep": [1, 2], "it": new}
    outside = [*range(5), *range(len(lines) - 3, len(lines))]
    assert all(f"// note {number}, ]" in result for number in outside)
