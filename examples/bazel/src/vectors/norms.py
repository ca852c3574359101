import math


def length(vector):
    return math.sqrt(sum(x * x for x in vector))


def normalised(vector):
    return [x / length(vector) for x in vector]
