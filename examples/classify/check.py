"""Usage: check.py CLASSIFY. Compares the example's scores with those from Pillow and ONNX Runtime's Python package.

The network is the SqueezeNet that comes with the onnx package. That has no trained weights, so it gets seeded ones.
"""
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from PIL import Image, ImageOps

random = np.random.default_rng(1)


def save_network(path):
    model = onnx.load(Path(onnx.__file__).parent / "backend/test/data/light/light_squeezenet.onnx")
    constants = {one.name: onnx.numpy_helper.to_array(one) for one in model.graph.initializer}
    for node in list(model.graph.node):
        if node.op_type == "ConstantOfShape":
            shape = constants[node.input[0]]
            weights = random.normal(0, np.sqrt(2 / np.prod(shape[1:])) if len(shape) > 1 else 0.01, shape)
            node.CopyFrom(onnx.helper.make_node("Constant", [], node.output,
                                                value=onnx.numpy_helper.from_array(weights.astype(np.float32))))
    onnx.save(model, path)


def expected_scores(session, path):
    photo = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    width, height = (round(side * 224 / min(photo.size)) for side in photo.size)
    left, top = (width - 224) // 2, (height - 224) // 2
    pixels = np.asarray(photo.resize((width, height), Image.BILINEAR))[top:top + 224, left:left + 224]
    planes = ((pixels - [123.675, 116.28, 103.53]) / [58.395, 57.12, 57.375]).transpose(2, 0, 1)[None]
    return session.run(None, {session.get_inputs()[0].name: planes.astype(np.float32)})[0].ravel()


with tempfile.TemporaryDirectory() as folder:
    network = f"{folder}/network.onnx"
    save_network(network)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(network, options)

    photo = Image.fromarray(random.integers(0, 256, (9, 13, 3), np.uint8)).resize((451, 300), Image.BICUBIC)
    files = {"plain.png": (photo, 1), "palette.png": (photo.quantize(), 1)}
    files |= {f"turned-{tag}.jpg": (photo, tag) for tag in range(1, 9)}
    for name, (picture, tag) in files.items():
        path, exif = f"{folder}/{name}", Image.Exif()
        exif[0x0112] = tag
        picture.save(path, exif=exif, quality=95)
        said = subprocess.run([sys.argv[1], network, path], check=True, stdout=subprocess.PIPE, text=True).stdout
        found = {int(one): float(score) for one, score in re.findall(r"class (\d+): (\S+)", said)}
        expected = expected_scores(session, path)
        worst = max(abs(score / expected[one] - 1) for one, score in found.items())
        print(f"{name}: the five best scores are within {worst:.2%}")
        assert len(found) == 5 and expected.argmax() in found and worst < 0.01
