from hdst_tracker_ros.cli import main

raise SystemExit(main())
