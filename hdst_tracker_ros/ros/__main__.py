"""The node's process."""

import os
import signal
import sys


def main() -> int:
    """Frames are too small to gain from thread pools, whose idle threads spin on the detector's cores."""
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    sys.setswitchinterval(2e-4)  # The longest that tracking waits for the painter's thread at a time.

    try:
        from hdst_tracker_ros.ros import node  # The libraries read those variables as they load.

        return node.main()
    except KeyboardInterrupt:
        return 0
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C comes twice: from the terminal, and from ros2 launch.


if __name__ == "__main__":
    raise SystemExit(main())
