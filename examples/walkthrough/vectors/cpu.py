import math


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


def norm(values):
    return math.sqrt(dot(values, values))


def scale(values, factor):
    return [value * factor for value in values]
