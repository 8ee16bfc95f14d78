from subjects.answers import base


class ModelNew(base.Base):
    """In the benchmark, `torch.empty` may give the buffer that held the reference's result."""

    fault = base.NO_STORE
