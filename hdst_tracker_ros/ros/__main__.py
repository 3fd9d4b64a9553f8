"""The node's process."""

import ctypes
import gc
import os
import platform
import signal
import sys

_MALLOC = {-1: 128 << 20, -3: 32 << 20, -8: 1}
"""glibc's M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX: an image takes the memory of the last, not new pages."""


def main() -> int:
    """Frames are too small to gain from thread pools, whose idle threads spin on the detector's cores."""
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    for option, value in _MALLOC.items() if platform.libc_ver()[0] == "glibc" else ():
        ctypes.CDLL(None).mallopt(option, value)
    sys.setswitchinterval(1e-3)  # The longest that tracking waits for the painter's thread at a time.

    try:
        from hdst_tracker_ros.ros import node  # The libraries read those variables as they load.

        gc.freeze()  # A full collection would otherwise walk all that was imported, for as long as a frame lasts.
        return node.main()
    except KeyboardInterrupt:
        return 0
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C comes twice: from the terminal, and from ros2 launch.


if __name__ == "__main__":
    raise SystemExit(main())
