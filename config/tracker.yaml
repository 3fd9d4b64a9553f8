# Written by `hdst parameters`. The launch file takes it as params:=FILE, and `hdst` as --params FILE.
/**:
  ros__parameters:

    # --- Which tracker runs, and how its target is chosen.

    # hdst follows all that is detected, anchorformer one chosen target, and both does the two together. (one of hdst,
    # anchorformer, both)
    tracker: "hdst"

    # Seconds for which a target can still be chosen on an image. Longer costs memory; 0 saves time. (a number from 0 to
    # 10)
    max_selection_delay: 2.5

    # --- The multi-object tracker's parameters.

    # A folder written by `hdst train`. Empty means the shipped weights. (text)
    model: ""

    # Ignore detections that score less. Lower crowds out good ones; higher loses hidden objects. (a number from 0 to 1)
    min_score: 0.1

    # Publish a track when it is at least this likely to be right. Higher hides more real objects. (a number from 0 to
    # 1)
    min_confidence: 0.5

    # The same, for giving a track its id. Lower reports objects sooner, and more false ones. (a number from 0 to 1)
    min_new_confidence: 0.8

    # The mean score that a track needs for its id. Lower lets a lone, lasting false box through. (a number from 0 to 1)
    min_new_score: 0.25

    # Seconds for which an unseen object may keep its id. Longer costs time and risks a wrong id. (a number from 0 to
    # 60)
    max_lost: 5.0

    # Seconds for which an unseen object's predicted box may be published. 0 publishes none. (a number from 0 to 60)
    max_predicted: 1.0

    # The most detections used in a frame; the best-scoring are kept. (a whole number from 1 to 20000)
    max_objects: 2000

    # Measure the camera's motion by optical flow when there are images. (true or false)
    use_flow: true

    # Tell objects apart by their looks when there are images. (true or false)
    use_appearance: true

    # --- The single-object tracker's parameters.

    # nano, tiny or small, from fastest to widest window, or a folder written by `hdst train anchorformer`. (text)
    target_model: "tiny"

    # Report tracking when the box is at least this likely to be right. Higher gives up sooner. (a number from 0 to 1)
    target_min_confidence: 0.5

    # Seconds for which an unseen target's predicted box is published before it is lost. (a number from 0 to 60)
    target_max_predicted: 1.0

    # Measure the camera's motion around the target by optical flow. (true or false)
    target_use_flow: true

    # --- Where the networks run.

    # Where the networks run. auto takes the first of the others that works; a named one must work. (one of auto,
    # tensorrt, cuda, cpu)
    backend: "auto"

    # Of the matrix products. auto is fp16 on TensorRT where that matches the CPU, else fp32. int8 costs accuracy. (one
    # of auto, fp32, fp16, int8)
    precision: "auto"

    # The folder that keeps built TensorRT engines. (text)
    engine_cache: "~/.cache/hdst_tracker_ros"

    # --- How detections are paired with images and placed in them.

    # Seconds for which an image is kept for its detections. Longer costs memory. (a number from 0 to 10)
    max_detector_delay: 0.6

    # Seconds for which detections wait for an image that is slower than they are. Longer adds latency. (a number from 0
    # to 10)
    max_image_wait: 0.1

    # Seconds without detections, or for the target without images, until tracks are stale. Keep it above a period. (a
    # number from 0.01 to 60)
    detector_timeout: 0.4

    # The network's width and height, if boxes come in its pixels. Zeros mean the image's pixels. (a list of 2 whole
    # numbers from 0 to 16384)
    detector_size: [0, 0]

    # How the image was fitted into detector_size: padded on both sides, padded right and below, or stretched. (one of
    # letterbox, corner, stretch)
    detector_fit: "letterbox"

    # --- The camera's calibration, the IMU and the ground.

    # The images are rectified, so camera_info's P describes them, not K and D. (true or false)
    image_rectified: false

    # Predict the image's motion from the gyro when there is one. (true or false)
    use_imu: true

    # The quaternion x, y, z, w that takes IMU vectors to the camera's optical frame. Zeros mean ask /tf_static. (a list
    # of 4 numbers from -1 to 1)
    imu_rotation: [0.0, 0.0, 0.0, 0.0]

    # Seconds added to IMU stamps to reach the camera's clock. (a number from -1e+10 to 1e+10)
    imu_time_offset: 0.0

    # The gyro's bias at the start, in rad/s about the IMU's axes. It is refined in flight. (a list of 3 numbers from -1
    # to 1)
    imu_bias: [0.0, 0.0, 0.0]

    # The flat ground's z in the odometry's frame, in metres. (a number from -10000 to 10000)
    ground_height: 0.0

    # Move tracks from the image's time to the detections' arrival, to hide the delay. Boxes get less exact. (true or
    # false)
    predict_to_now: false

    # --- The live node's parameters. Replay ignores them.

    # Configure and activate at start. Turn it off under a lifecycle manager. (true or false)
    autostart: true

    # Frames that may queue under overload before the oldest are dropped. More adds latency. (a whole number from 1 to
    # 100)
    max_backlog: 10

    # Seconds of work on older frames that the newest may wait for. 0 tracks only the newest. (a number from 0 to 60)
    max_backlog_time: 0.04
