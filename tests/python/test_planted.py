import functools

import pytest
import warpcheck
from subjects.planted import SUBJECTS

pytestmark = pytest.mark.slow


def check(name, fault):
    subject = SUBJECTS[name]
    kernel = functools.partial(subject.kernel, fault=fault)
    return warpcheck.check(kernel, subject.reference, subject.inputs, **subject.keywords)


@pytest.mark.parametrize("name", SUBJECTS)
def test_the_correct_kernel_conforms(name):
    assert not check(name, "").warnings()


@pytest.mark.parametrize(
    ("name", "fault"), [(name, fault) for name, one in SUBJECTS.items() for fault in one.faults]
)
def test_quick_catches(name, fault):
    with pytest.raises(warpcheck.DoesNotConform) as raised:
        check(name, fault)
    print(raised.value)
