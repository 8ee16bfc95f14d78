from subjects.answers import base


class ModelNew(base.Base):
    def dots(self, x):
        return (x * self.w).sum(-1)
