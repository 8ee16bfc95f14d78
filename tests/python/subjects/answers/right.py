from subjects.answers import base


class ModelNew(base.Base):
    pass
