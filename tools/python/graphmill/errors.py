"""The errors that Graphmill raises: one for each failing status of the C API."""


class Error(Exception):
    """The base of every error that Graphmill raises."""


class InvalidArgumentError(Error, ValueError):
    """An unknown name, a missing input or a wrong type."""


class InvalidShapeError(Error, ValueError):
    """Shapes that the graph cannot take."""


class InvalidDataError(Error, ValueError):
    """Values that the graph cannot take, such as an index out of range."""


class InvalidFileError(Error, ValueError):
    """A model or graph that is damaged, or is another kind of file."""


class UnsupportedError(Error):
    """A valid model or request that this version cannot serve."""


class FileAccessError(Error, OSError):
    """A file that cannot be read or written."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation that failed."""


class InternalError(Error):
    """A fault in Graphmill itself."""


class CancelledError(Error):
    """A run that was told to stop."""


class CompileWarning(UserWarning):
    """A model that compiles, but perhaps not as its user wants."""


BY_STATUS: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: InvalidShapeError,
    3: InvalidDataError,
    4: InvalidFileError,
    5: UnsupportedError,
    6: FileAccessError,
    7: OutOfMemoryError,
    8: InternalError,
    9: CancelledError,
}
