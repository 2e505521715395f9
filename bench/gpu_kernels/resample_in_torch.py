"""The work of gpu_bench's rows resample/..., by torch.compile on CUDA. It prints the time for each of ten calls in a row."""
import statistics
import time

import torch
import torch.nn.functional as F

MEAN = torch.tensor([123.675, 116.28, 103.53], device="cuda").view(1, 3, 1, 1)
DEVIATION = torch.tensor([58.395, 57.12, 57.375], device="cuda").view(1, 3, 1, 1)


def planes(frames):
    return frames[:, None, :1080].float(), frames[:, 1080:].unflatten(2, (960, 2)).permute(0, 3, 1, 2).float()


def to_rgb(luma, chroma):
    y, (u, v) = (luma[:, 0] - 16) * (255 / 219), ((chroma - 128) * (255 / 224)).unbind(1)
    return torch.stack([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u], 1).clamp(0, 255)


def letterbox(frames):
    rgb = to_rgb(*(F.interpolate(plane, (360, 640), mode="bilinear") for plane in planes(frames)))
    return (F.pad(rgb, (0, 0, 140, 140), value=114) - MEAN) / DEVIATION


def crops(frames, boxes):
    steps = (torch.arange(224, device="cuda") + 0.5) / 224
    x = (boxes[:, 0, None] + boxes[:, 2, None] * steps) / 960 - 1
    y = (boxes[:, 1, None] + boxes[:, 3, None] * steps) / 540 - 1
    grid = torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), 3)
    sampled = (F.grid_sample(plane.expand(64, -1, -1, -1), grid, padding_mode="border", align_corners=False) for plane in planes(frames))
    return (to_rgb(*sampled) - MEAN) / DEVIATION


def report(name, work, *arguments):
    compiled = torch.compile(work, dynamic=False)
    torch.testing.assert_close(compiled(*arguments), work(*arguments), atol=0.02, rtol=0)
    rounds = []
    for _ in range(101):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(10):
            compiled(*arguments)
        torch.cuda.synchronize()
        rounds.append((time.perf_counter() - start) / 10)
    print(f"{name}: {statistics.median(rounds) * 1e6:.1f} us", flush=True)


nv12 = torch.randint(0, 256, (32, 1620, 1920), dtype=torch.uint8, device="cuda")
boxes = [(k * 23, k * 37 % 600, 80 + k * 41 % 280, 120 + k * 53 % 360) for k in range(64)]
report("one_frame", letterbox, nv12[:1])
report("64_crops", crops, nv12[:1], torch.tensor(boxes, dtype=torch.float32, device="cuda"))
report("32_frames_in_one_buffer", letterbox, nv12)
