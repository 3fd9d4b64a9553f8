from hdst_tracker_ros.ros.node import main

raise SystemExit(main())
