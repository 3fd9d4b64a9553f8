"""The node's process."""

import os
import sys


def main() -> int:
    """Frames are too small to gain from thread pools, whose idle threads spin on the detector's cores."""
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    sys.setswitchinterval(2e-4)  # The longest that tracking waits for the painter's thread at a time.

    from hdst_tracker_ros.ros import node  # The libraries read those variables as they load.

    return node.main()


if __name__ == "__main__":
    raise SystemExit(main())
