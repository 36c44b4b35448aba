"""AVI, MP4, MOV and their kin, through FFmpeg."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from levitune.base.errors import InputError
from levitune.vision.formats.source import Picture, Source, check_count, check_shape, damaged

SUFFIXES = (".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg")

# FFmpeg goes by content, and would follow a playlist to other files or hosts.
_CONTAINERS = {"format_whitelist": "avi,mov,matroska,asf,mpeg,mpegts,mpegvideo"}


@contextmanager
def read(path: Path) -> Iterator[Source]:
    with _opened(path) as container:
        if not container.streams.video:
            sound = container.streams.audio
            raise InputError(f"{path} holds sound and no video.") if sound else damaged(path, 0)
        stream = container.streams.video[0]
        check_shape(path, stream.height, stream.width)
        check_count(path, stream.frames)
        period_s = _period_s(path) or 1 / float(stream.guessed_rate or 1)
        yield Source(_pictures(path, container, period_s), stream.frames or None, 1 / period_s)


def _opened(path: Path) -> InputContainer:
    return av.open(str(path.resolve()), container_options=_CONTAINERS, metadata_errors="ignore")


def _period_s(path: Path) -> float | None:
    """The usual interval between frames. The stated average counts dropped frames against it."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        stamps = [p.pts for p in islice(container.demux(stream), 64) if p.pts is not None]
        steps = np.diff(np.unique(stamps)) * float(stream.time_base or 0)
    if not steps.any():
        return None
    return float(steps[steps < 1.5 * np.quantile(steps, 0.5, method="lower")].mean())


def _pictures(path: Path, container: InputContainer, period_s: float) -> Iterator[Picture]:
    stream = container.streams.video[0]
    tick, packets, decoded = -1, 0, 0
    start_s, time_s = None, -period_s
    slots: deque[int | None] = deque()
    for packet in container.demux(stream):
        packets += packet.size > 0
        if container.format.name == "avi":
            slots.append(packet.dts)
        if packet.is_corrupt:
            raise damaged(path, packets - 1, stream.frames)
        for frame in packet.decode():
            assert isinstance(frame, av.VideoFrame)
            if frame.is_corrupt:
                raise damaged(path, decoded, stream.frames)
            if slots:  # AVI has no times to show frames at, only slots that they fill in turn.
                frame.pts = slots.popleft()
            start_s = frame.time if start_s is None else start_s
            step_s = period_s if frame.pts is None else frame.time - start_s - time_s
            step_s = step_s if step_s > 0 else period_s
            tick, time_s = tick + max(1, round(step_s / period_s)), time_s + step_s
            deep = frame.format.components[0].bits > 8 and not frame.format.has_palette
            decoded += 1
            yield Picture(frame.to_ndarray(format="gray16le" if deep else "gray"), tick, time_s)
    if _ends_early(container, packets, tick + 1, time_s + 2.5 * period_s):
        raise damaged(path, decoded, stream.frames)


def _ends_early(container: InputContainer, packets: int, ticks: int, reach_s: float) -> bool:
    """FFmpeg stops without complaint where a file was cut between two frames."""
    stream = container.streams.video[0]
    if container.format.name == "avi":
        return max(packets, ticks) < stream.frames
    if stream.frames:
        # A clip trimmed without re-encoding lists more frames than it plays.
        stated_s = float((stream.duration or 0) * (stream.time_base or 0))
        return packets < stream.frames and reach_s - 1 / float(stream.guessed_rate or 1) < stated_s
    return len(container.streams) == 1 and reach_s < (container.duration or 0) / av.time_base
