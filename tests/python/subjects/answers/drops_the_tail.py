from subjects.answers import base


class ModelNew(base.Base):
    fault = base.NO_TAIL
