"""Evaluates an ordinary PyTorch function on bounded numbers. See docs/pytorch-bounds.md."""

from .evaluation import bounds, evaluate
from .results import Bounds, Evaluation, Interval, Kind, admits, interval

__all__ = ["Bounds", "Evaluation", "Interval", "Kind", "admits", "bounds", "evaluate", "interval"]
