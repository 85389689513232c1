"""Hypothesis strategies that several tests share."""

from hypothesis import strategies as st


@st.composite
def mutated(draw, *originals):
    data = bytearray(draw(st.sampled_from(originals)))
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(data)))
        own = data[(at := draw(st.integers(0, len(data)))) : at + draw(st.integers(1, 12))]
        insert = draw(st.one_of(st.binary(max_size=2), st.just(own)))
        data[start : start + draw(st.sampled_from([0, 1, len(insert), len(insert), len(insert), len(data)]))] = insert
    return bytes(data)
