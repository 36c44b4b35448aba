"""Writers for the layouts of Micro-Manager, Nikon and Zeiss, which no library here writes."""

import struct
import uuid

import numpy as np
import tifffile


def write_micromanager(folder, films, parts=None, linked=True, planned=None, period_ms=25):
    """``films`` is (positions, times, channels, H, W), saved as acquired: time slowest.

    ``parts`` gives the file for each (position, time). Every file holds the whole OME description
    and an ImageJ one. Unless ``linked``, pages are numbered on through the files, unnamed.
    """
    positions, times, channels, height, width = films.shape
    parts = parts or (lambda position, time: "a_MMStack.ome.tif")
    files, data, planes = {}, [""] * positions, [""] * positions
    for number, (t, p, c) in enumerate(np.ndindex(times, positions, channels)):
        pages = files.setdefault(name := parts(p, t), [])
        link = f'<UUID FileName="{name}">{uuid.uuid5(uuid.NAMESPACE_OID, name).urn}</UUID>'
        data[p] += (
            f'<TiffData FirstC="{c}" FirstT="{t}" FirstZ="0" PlaneCount="1" '
            f'IFD="{len(pages) if linked else number}">{link * linked}</TiffData>'
        )
        late_ms = round(period_ms * t + 7 * p + 3 * c * t)
        planes[p] += f'<Plane DeltaT="{late_ms}" DeltaTUnit="ms" TheC="{c}" TheT="{t}" TheZ="0"/>'
        pages.append(films[p, t, c])
    names = "".join(f'<Channel Name="{n}" SamplesPerPixel="1"/>' for n in ["BF", "GFP"][:channels])
    images = "".join(
        f'<Image ID="Image:{p}" Name="Pos{p}"><Pixels DimensionOrder="XYCZT" Type="uint8" '
        f'SizeC="{channels}" SizeT="{planned or times}" SizeX="{width}" SizeY="{height}" SizeZ="1">'
        f"{names}{data[p]}{planes[p]}</Pixels></Image>"
        for p in range(positions)
    )
    schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    ome = f'<?xml version="1.0" encoding="UTF-8"?><OME xmlns="{schema}">{images}</OME>'
    imagej = (270, "s", 0, f"ImageJ=1.53c\nframes={times}\nhyperstack=true\n", True)
    for name, pages in files.items():
        with tifffile.TiffWriter(folder / name, ome=False) as file:
            file.write(np.array(pages), description=ome, extratags=[imagej], **_PLAIN)
    return [folder / name for name in files]


_PLAIN = {"metadata": None, "photometric": "minisblack"}


def write_nd2(path, films, times_s):
    """Version 3: named chunks and their map. ``films`` is (times, positions, H, W, channels)."""
    times, positions, height, width, channels = films.shape
    sizes = {"uiWidth": width, "uiHeight": height, "uiWidthBytes": width * channels}
    sizes |= {"uiComp": channels, "uiBpcInMemory": 8, "uiBpcSignificant": 8}
    pace = {"uiCount": times, "dStart": 0.0, "dPeriod": 0.0, "dDuration": 0.0}
    loops = {"eType": 1, "uLoopPars": pace}
    if positions > 1:
        points = {f"i{n}": {"dPosX": 100.0 * n} for n in range(positions)}
        loops["ppNextLevelEx"] = {"i0": {"eType": 2, "uLoopPars": {"Points": points}}}
    planes = {
        f"a{n}": {
            "sDescription": ["BF", "GFP"][n],
            "uiCompCount": 1,
            "uiColor": 0,
            "pFluorescentProbe": {"m_uiColor": 0},
            "uiModalityMask": 0,
        }
        for n in range(channels)
    }
    picture = {"uiCount": channels, "uiCompCount": channels, "sPlaneNew": planes}
    chunks = {
        "ImageAttributesLV!": _item(
            "SLxImageAttributes", sizes | {"uiSequenceCount": times * positions}
        ),
        "ImageMetadataLV!": _item("SLxExperiment", loops),
        "ImageMetadataSeqLV|0!": _item(
            "SLxPictureMetadata", {"sPicturePlanes": picture, "bCalibrated": 0, "dCalibration": 1.0}
        ),
        "CustomData|AcqTimesCache!": (1e3 * np.repeat(times_s, positions)).tobytes(),
    }
    for number, frame in enumerate(films.reshape(-1, height, width, channels)):
        chunks[f"ImageDataSeq|{number}!"] = bytes(8) + frame.tobytes()
    with path.open("wb") as file:

        def chunk(name, data, room):
            file.write(struct.pack("<IIQ", 0x0ABECEDA, room, len(data)))
            file.write(name.encode().ljust(room, b"\0") + data)

        chunk("ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32)
        index = b""
        for name, data in chunks.items():
            index += name.encode() + struct.pack("<QQ", file.tell(), len(data))
            chunk(name, data, 4072)
        index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", file.tell())
        chunk("ND2 FILEMAP SIGNATURE NAME 0001!", index, 32)


def _item(name, value):
    kind = {int: 3, float: 6, str: 8, dict: 11}[type(value)]
    head = struct.pack("BB", kind, len(name) + 1) + f"{name}\0".encode("utf-16le")
    if isinstance(value, dict):
        body = b"".join(_item(*pair) for pair in value.items())
        size = struct.pack("<IQ", len(value), len(head) + 12 + len(body))
        return head + size + body + bytes(8 * len(value))
    if isinstance(value, str):
        return head + f"{value}\0".encode("utf-16le")
    return head + struct.pack("<I" if kind == 3 else "<d", value)


def attach_czi_stamps(path, times_s):
    """Append a thumbnail, the time stamps and the list of both, as segments of a CZI file."""
    stamps = struct.pack(f"<ii{len(times_s)}d", 8 + 8 * len(times_s), len(times_s), *times_s)
    attachments = (b"JPG", b"Thumbnail", bytes(50)), (b"CZTIMS", b"TimeStamps", stamps)

    def segment(name, content):
        padded = content + bytes(-len(content) % 32)
        return struct.pack("<16sqq", name, len(padded), len(content)) + padded

    data, entries = bytearray(path.read_bytes()), b""
    for kind, name, content in attachments:
        entry = struct.pack("<2s10xqi16s8s80s", b"A1", len(data), 0, uuid.uuid4().bytes, kind, name)
        data += segment(
            b"ZISRAWATTACH", struct.pack("<i12x128s112x", len(content), entry) + content
        )
        entries += entry
    struct.pack_into("<q", data, 32 + struct.calcsize("<4i16s16siqqi"), len(data))
    data += segment(b"ZISRAWATTDIR", struct.pack("<i252x", len(attachments)) + entries)
    path.write_bytes(data)
