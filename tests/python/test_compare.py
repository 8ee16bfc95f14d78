import pytest
import torch
import warpcheck


def product(a, b):
    return a @ b


def test_a_result_within_the_bounds_conforms_and_one_outside_is_named():
    a, b = torch.randn(5, 7), torch.randn(7, 3)
    got = a @ b
    assert warpcheck.assert_conforms(got, product, a, b).results[0]["evidence"]["elements"] == 15
    got[4, 1] += 1e-4
    with pytest.raises(warpcheck.DoesNotConform, match=r"1 of 15 .*\n +worst +out\[4,1\]"):
        warpcheck.assert_conforms(got, product, a, b)
    warpcheck.assert_conforms(got, product, a, b, precision="tf32")


@pytest.mark.parametrize(
    ("got", "reference", "words"),
    [
        (torch.ones(2).half(), lambda x: x, r"got float16\[2\], where the reference gives float32"),
        (torch.tensor([1, torch.nan]), lambda x: x, "got nan"),
        (torch.tensor([1.0, 1.01]).bfloat16(), lambda x: x.bfloat16(), "got 1.0078"),
        (torch.tensor(1), lambda x: x.argmax(), "got 1, expected 0"),
    ],
)
def test_each_kind_of_mismatch_is_described(got, reference, words):
    with pytest.raises(warpcheck.DoesNotConform, match=words):
        warpcheck.assert_conforms(got, reference, torch.ones(2))


def test_a_result_that_could_be_anything_is_no_pass():
    with pytest.raises(warpcheck.CannotCheck, match="any result would be legal"):
        warpcheck.assert_conforms(torch.ones(1), lambda x: x * x, torch.tensor([1e30]))


def test_bounds_that_would_pass_zeros_are_no_pass():
    x = torch.randn(50).bfloat16()
    with pytest.raises(warpcheck.CannotCheck, match="so loose that zeros would pass"):
        warpcheck.assert_conforms(torch.zeros_like(x), lambda x: (x + 1000) - 1000, x)


def test_a_reference_that_changes_an_input_is_refused():
    with pytest.raises(warpcheck.CannotCheck, match="changes an input in place"):
        warpcheck.assert_conforms(torch.ones(1), lambda x: x.add_(1), torch.zeros(1))
