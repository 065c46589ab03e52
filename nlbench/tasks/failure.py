"""Why a row has no numbers."""

import re
import traceback
from dataclasses import dataclass
from typing import Literal, Self

from nlbench.errors import Unsupported, format_error

# Only PyTorch's own allocator raises OutOfMemoryError. CUDA's libraries report a failed allocation
# by these statuses, and a GPU in exclusive-process mode reports a second context as busy.
OUT_OF_DEVICE_MEMORY = re.compile(
    "OutOfMemoryError|out of memory|_STATUS_(ALLOC_FAILED|INTERNAL_ERROR)"
    "|CUBLAS_STATUS_NOT_INITIALIZED|unable to find an engine|busy or unavailable"
)
OUT_OF_HOST_MEMORY = re.compile("MemoryError|can't allocate memory")
DEVICE_ERROR = re.compile("AcceleratorError|CUDA error|CU[A-Z]+_STATUS_")

type Cause = Literal[
    "exception", "device-memory", "host-memory", "device-error", "crash", "timeout", "mismatch"
]
"""`mismatch` means that the worker's code, libraries or device differ from the plan's."""


@dataclass(frozen=True)
class Failure:
    status: Literal["failed", "skipped"]
    reason: str
    traceback: str = ""
    cause: Cause = "exception"

    @classmethod
    def from_exception(
        cls, error: BaseException, context: str = "", cause: Cause | None = None
    ) -> Self:
        """`context` precedes the exception's message in the reason."""
        if isinstance(error, Unsupported):
            return cls("skipped", format_error(error))
        reason = f"{context}: {format_error(error)}" if context else format_error(error)
        details = "".join(traceback.format_exception(error))
        return cls("failed", reason, details, cause or classify_error(error))

    @property
    def is_retryable(self) -> bool:
        """Whether other tasks may be the cause. The kernel kills a process when memory runs out."""
        return self.cause in ("device-memory", "host-memory", "crash")


def classify_error(error: BaseException | None) -> Cause:
    """By the first match in the exception chain, since a plugin may wrap PyTorch's error."""
    if error is None:
        return "exception"
    if OUT_OF_DEVICE_MEMORY.search(message := format_error(error)):
        return "device-memory"
    if OUT_OF_HOST_MEMORY.search(message):
        return "host-memory"
    return "device-error" if DEVICE_ERROR.search(message) else classify_error(error.__context__)
