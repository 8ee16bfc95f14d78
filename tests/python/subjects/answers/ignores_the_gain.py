from subjects.answers import base


class ModelNew(base.Base):
    def forward(self, x):
        return self.dots(x)
