"""Writing a data set in the YOLO layout."""

import cv2
import numpy as np
import yaml


def add_picture(root, split, name, picture, boxes_xyxy, class_ids):
    image, labels = root / "images" / split / name, root / "labels" / split / name
    for path in (image, labels):
        path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(image), picture)
    corners = np.reshape(boxes_xyxy, (-1, 2, 2)) / picture.shape[1::-1]
    rows = np.column_stack([class_ids, corners.mean(1), corners[:, 1] - corners[:, 0]])
    np.savetxt(labels.with_suffix(".txt"), rows, "%d %.6f %.6f %.6f %.6f")


def write_data_yaml(root, classes, val):
    data = {"path": str(root), "train": "images/train", "val": f"images/{val}", "names": classes}
    (root / "data.yaml").write_text(yaml.safe_dump(data))
    return root / "data.yaml"
