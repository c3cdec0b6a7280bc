"""What only people know of a system, and how much each part of its suitability weighs."""

from testbed.scenario.base import Model, Text


class Card(Model):
    system: Text | None = None


class Weights(Model):
    quality: float | None = None
