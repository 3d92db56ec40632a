"""The exceptions. Their messages are those of the command line."""


class Error(RuntimeError):
    """Anything that tenfold refuses, or that fails in a run."""


class ModelError(Error, ValueError):
    """The model cannot be read, is ill formed, or has operators that cannot run."""


class BudgetError(ModelError):
    """The model cannot be quantized within the error that is allowed."""


class InputError(Error, ValueError):
    """An input is missing or unknown, or has another type or shape than the model takes."""


class LimitError(Error):
    """A run was cancelled, or passed its limit on time or memory."""
