from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from bridges.web.spans import STATES, Span, Step, coarsened, spans


def test_coarsening_keeps_a_short_wait_and_draws_it_last():
    exact = [Span("working", 0, 10), Span("waiting", 10, 11), Span("working", 11, 20)]
    assert coarsened(exact, 5) == [Span("working", 0, 20), Span("waiting", 10, 11)]


states = st.sampled_from([*STATES, None])


@given(st.lists(st.builds(Step, st.integers(-20, 120), st.sampled_from("abc"), states, states)))
def test_spans_stay_in_the_window_and_never_overlap(steps):
    found = spans(steps, [Span("paused", 30, 60)], 0, 100)
    assert all(0 <= span.start < span.end <= 100 for span in found)
    assert all(first.end <= second.start for first, second in pairwise(found))
