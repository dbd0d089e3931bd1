# Every setting, at its default. Copy this file, and pass it as `config:=FILE` or `--config FILE`.
# A path in it counts from the file's own folder.

# ---- Detection

# rgb, rgb-large, thermal, auto or a model file.
model: auto

# The lowest score reported. Unset, the model's own.
threshold: null

# The most boxes reported for one frame.
max_boxes: 1000

# The long side at which the network sees a frame. Unset, the model's own.
input_px: null

# Merge three looks at each frame, which takes over twice as long and makes rgb-large more accurate.
# Unset, only for auto on a GPU.
thorough: null

# cpu, cuda, or auto for a CUDA GPU if TensorRT or torch can use one.
device: auto

# CPU threads for a live patrol's network. Unset, one for each core.
threads: null

# ---- Camera and pose

# For the node: a stream URL or camera number, in place of a topic.
source: null

# Where poses come from: auto, none, mavros, px4, ardupilot, a topic prefix, a MAVLink URL, or an
# .srt or .tlog file.
telemetry: auto

# A ROS calibration file.
camera: null

# The picture's horizontal field of view, for want of a calibration.
hfov_deg: null

# For a camera that reports no angles: its pitch, where -90 is straight down.
camera_pitch_deg: null

# Its yaw, clockwise.
camera_yaw_deg: 0.0

# Its roll, right side down.
camera_roll_deg: 0.0

# What those angles count from: the airframe (fixed), or the horizon and the nose (stabilised), the
# direction of travel (course) or north (compass).
mount: fixed

# How long after its exposure a frame is stamped.
video_delay_s: 0.0

# For a video with a .tlog: its first frame's time, as seconds into the log or a date with its zone.
video_start: null

# The furthest in time that a report may be from a frame.
pose_age_s: 1.0

# The ground's height above the take-off point: -12 from a 12 m roof.
ground_m: 0.0

# The take-off point's altitude as the telemetry counts it, if it gives no height above take-off.
takeoff_altitude_m: null

# A GeoTIFF terrain model. Unset, the ground is level.
terrain: null

# takeoff ties the terrain model to the take-off point. amsl or ellipsoid says that it shares the
# telemetry's altitude.
terrain_datum: takeoff

# latitude, longitude of the take-off point, if the telemetry lacks it.
takeoff: null

# The standard deviation of the aircraft's position, along each axis.
position_error_m: 1.5

# That of its height above the ground, the ground's unevenness included.
height_error_m: 2.0

# That of the camera's pitch and roll.
tilt_error_deg: 1.0

# That of its heading.
heading_error_deg: 3.0

# ---- Zones and rules

# A file of zones, or autopilot for its fence. Unset, the whole view is the zone.
zones: null

# Which shapes of a fence with both kinds to watch: inclusion, exclusion, or the ground between
# them.
fence_shapes: null

# Sightings in a stream before an object alerts.
confirm_frames: 3

# Seconds unseen before a track, and its alert, ends.
lost_s: 5.0

# Seconds outside a zone before an alert ends.
exit_s: 3.0

# Seconds with no usable live frame, or no pose, before a blind alert.
blind_s: 3.0

# Seconds for which a located object is remembered while out of view.
memory_s: 60.0

# The same for a parked vehicle.
parked_s: 1800.0

# ---- Records

# Write annotated.mp4.
record_video: false

# Write a ROS 2 bag of detections and alerts.
record_bag: false

# The most that a live run's folder may hold. Alerts are kept regardless.
quota_gb: 10.0

# ---- Alerts outward

# This aircraft's name in outward alerts.
name: drone

# mqtt[s]://[user:password@]host[:port][/topic].
mqtt: null

# An http[s]:// URL to which alerts are posted.
webhook: null

# The key that signs them: whsec_ and base64, or any text.
webhook_secret: null

# udp://, tcp:// or tls://host:port, for Cursor-on-Target.
cot: null

# A PEM file of the authority that signed the receivers' certificates.
tls_ca: null

# A PEM file with our own certificate and key.
tls_certificate: null

# The file where undelivered alerts wait. Unset, drone_detect/outbox.db in the ROS home.
outbox: null

# Seconds between heartbeats to each receiver.
heartbeat_s: 10.0

# A MAVLink URL for text, commands and the fence, when poses come another way.
autopilot: null

# Tell the pilot's ground station, when MAVLink or MAVROS is named.
status_text: true

# Point the gimbal at an intruder.
point_gimbal: false

# Pause a running mission when an intruder is found.
pause_mission: false
