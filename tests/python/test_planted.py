import functools

import pytest
import warpcheck
from subjects.planted import SUBJECTS

pytestmark = pytest.mark.slow


def check(name, fault, **more):
    subject = SUBJECTS[name]
    kernel = functools.partial(subject.kernel, fault=fault)
    return warpcheck.check(kernel, subject.reference, subject.inputs, **subject.keywords, **more)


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


@pytest.mark.parametrize(
    ("name", "shows"), [("reference", "constant values"), ("special_values", "got -?inf")]
)
def test_float16_sums_of_attention_drift_and_overflow(name, shows):
    with pytest.raises(warpcheck.DoesNotConform, match=shows):
        check("attention", "keeps its sums in float16", properties=[name])
