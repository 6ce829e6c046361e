"""A step applies one ONNX op, or a pattern of them, to a value.

It draws every attribute in the op's schema. What ONNX Runtime gets wrong is kept out with need();
docs/onnx.md lists those differences.
"""


class Steps(list):
    """Holds each step as often as its weight, so that a uniform choice follows the weights."""

    def add(self, weight=1):
        def register(function):
            self.extend([function] * weight)
            return function

        return register
