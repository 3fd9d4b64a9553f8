# The tracks of one frame. Each array has an entry, or a row of entries, for each track: track i's box is
# boxes[4*i] to boxes[4*i + 3]. Pixels count from the top-left corner of the source image.

std_msgs/Header header      # the source image's
string run                  # changes when the tracker restarts; ids from different runs are unrelated
bool stale                  # detections have stopped, or the tracker was reset: no tracks, and the last frame's header
float32 latency             # seconds from the image's stamp to publication, on the node's clock
float32 lead                # seconds past the stamp that the tracks describe; 0 unless predict_to_now is set

uint64[] ids                # from 1, and never given to a second object within a run
string[] classes            # a decaying vote over the detections' class ids
float32[] confidences       # the probability that the object is in its box
float32[] boxes             # rows of left, top, width, height
float32[] velocities        # rows of x, y: the centre's pixels a second, net of the camera's motion
float32[] image_velocities  # rows of x, y: the centre's pixels a second, as it moves in the image
float32[] uncertainties     # rows of standard deviations in pixels: centre x, centre y, width, height
float32[] ages              # seconds since the object was first detected
bool[] seen                 # true where a detection backs the box, false where it is predicted

# Empty without a calibration.
float32[] bearings          # rows of x, y, z: unit vectors in the camera's optical frame

# Empty without a calibration, a mounting and odometry.
string ground_frame_id      # the odometry's frame
bool[] on_ground            # false where the ray misses the ground; that row of ground_points is zeros
float64[] ground_points     # rows of x, y, z in metres

uint64[] ended              # the ids that have ended since the last message, and will not return
