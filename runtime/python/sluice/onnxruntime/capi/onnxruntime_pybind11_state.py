"""ONNX Runtime's exceptions. As there, none derives from another."""


class Fail(Exception):
    """A model is invalid or unsupported, or its run failed or was terminated."""


class InvalidArgument(Exception):
    """An input or a name does not suit the model."""


class InvalidProtobuf(Exception):
    """A file is not an ONNX model."""


class NoSuchFile(Exception):
    """A model's file does not exist."""


class NotImplemented(Exception):
    """An option or a run needs something that Sluice lacks."""


# Sluice raises none of the rest, but applications name them in order to catch them.


class DeviceReset(Exception): ...


class EPFail(Exception): ...


class EngineError(Exception): ...


class InvalidGraph(Exception): ...


class ModelLoadCanceled(Exception): ...


class ModelLoaded(Exception): ...


class ModelRequiresCompilation(Exception): ...


class NoModel(Exception): ...


class NotFound(Exception): ...


class RuntimeException(Exception): ...
