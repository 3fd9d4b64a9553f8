# The single target, once for each image. Pixels count from the top-left corner of the source image.

string IDLE=idle            # no target is chosen
string TRACKING=tracking    # it is seen in this image
string PREDICTED=predicted  # it is not seen, and the box is where it should be
string LOST=lost            # it is being searched for, or the images have stopped; there is no box

std_msgs/Header header      # the source image's
string run                  # as in TrackArray
string state                # one of the four above
uint64 id                   # its id in TrackArray; 0 while idle
float32 latency             # seconds from the image's stamp to publication, on the node's clock
float32 lead                # seconds past the stamp that the box describes; 0 unless predict_to_now is set

# Zero or empty while idle or lost.
float32 confidence          # the probability that the target is in its box
float32[] box               # left, top, width, height
float32[] velocity          # x, y: the centre's pixels a second, net of the camera's motion
float32[] uncertainty       # standard deviations in pixels: centre x, centre y, width, height
