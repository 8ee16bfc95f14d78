import warpcheck
from softmax import softmax


def test_softmax() -> None:
    warpcheck.check(softmax, lambda x: x.softmax(-1), inputs={"x": "f32[rows, cols]"})
