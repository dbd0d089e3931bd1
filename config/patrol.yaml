# Every setting, at its default. Copy this file, and pass it as `config:=FILE` or `--config FILE`.
# A path in it counts from the file's own folder.

model: auto        # rgb, thermal, auto or a model file
threshold: null    # the lowest score reported; null is the model's own
max_boxes: 1000    # the most boxes reported for one frame
input_px: null     # the long side at which the network sees a frame; null is the model's own
device: auto       # cpu, cuda, or auto for a CUDA GPU if torch can use one

zones: null        # a GeoJSON file; null watches the whole view
confirm_frames: 3  # sightings in a stream before an object alerts
lost_s: 5.0        # seconds unseen before a track, and its alert, ends
exit_s: 3.0        # seconds outside a zone before an alert ends
blind_s: 3.0       # seconds with no usable live frame before a blind alert
