"""The same 50 points in every format that can be written back."""

import struct

import laspy
import lzf
import numpy as np
import pyproj

SIZE = 50
POINTS = np.random.default_rng(0).integers(0, 4000, (SIZE, 3)) / 4
INTENSITY = np.arange(SIZE) * 3
RECORDS = np.rec.fromarrays(
    [*POINTS.T, INTENSITY, np.full(SIZE, 2)], formats="f4,f4,f8,u2,u1", names="x,y,z,intensity,label"
)
ROWS = [" ".join(map(str, row)) for row in RECORDS.tolist()]


def ply(encoding):
    order = ">" if "big" in encoding else "<"
    kinds = zip(("float", "float32", "double", "ushort", "uchar"), RECORDS.dtype.names, strict=True)
    header = [
        *(
            "ply",
            f"format {encoding} 1.0",
            "",
            "element camera 1",
            "property list uchar int ids",
            f"element vertex {SIZE}",
        ),
        *(f"property {kind} {name}" for kind, name in kinds),
        *("element face 2", "property uchar flag", "property list uchar int vertex_indices", "end_header", ""),
    ]
    if encoding == "ascii":
        return "\r\n".join([*header[:-1], "1 7", *ROWS, "9 3 0 1 2", "9 4 0 1 2 3", ""]).encode()
    vertices = RECORDS.astype(RECORDS.dtype.newbyteorder(order)).tobytes()
    faces = struct.pack(f"{order}BB3iBB4i", 9, 3, 0, 1, 2, 9, 4, 0, 1, 2, 3)
    return "\r\n".join(header).encode() + struct.pack(f"{order}Bi", 1, 7) + vertices + faces


def pcd(encoding):
    header = (
        "# .PCD\nVERSION .7\nFIELDS x _ y z _ intensity label\nSIZE 4 1 4 8 1 2 1\nTYPE F U F F U U U\n"
        f"COUNT 1 4 1 1 3 1 1\nWIDTH 10\nHEIGHT 5\nDATA {encoding}\n"
    ).encode()
    padded = np.zeros(
        SIZE, [("x", "f4"), ("a", "u1", 4), ("y", "f4"), ("z", "f8"), ("b", "u1", 3), *RECORDS.dtype.descr[3:]]
    )
    for name in RECORDS.dtype.names:
        padded[name] = RECORDS[name]
    if encoding == "ascii":
        return header + "".join("{} 0 0 0 0\t{} {} 0 0 0 {} {}\n".format(*row) for row in RECORDS.tolist()).encode()
    if encoding == "binary":
        return header + padded.tobytes()
    by_field = b"".join(padded[name].tobytes() for name in padded.dtype.names)
    packed = lzf.compress(by_field)
    return header + struct.pack("<II", len(packed), len(by_field)) + packed


def las(path, point_format=6, version="1.4", crs=None):
    header = laspy.LasHeader(point_format=point_format, version=version)
    header.add_extra_dim(laspy.ExtraBytesParams("depth", "i2", scales=[0.1], offsets=[5]))
    if crs:
        header.add_crs(pyproj.CRS(crs))
    data = laspy.LasData(header)
    data.xyz = POINTS
    data.intensity, data.classification, data.withheld, data.depth = INTENSITY, RECORDS.label, INTENSITY % 2, INTENSITY
    data.write(path)


def content(make):
    return lambda path: path.write_bytes(make if isinstance(make, bytes) else make.encode())


FILES = {
    **{f"{kind}.ply": content(ply(kind)) for kind in ("ascii", "binary_little_endian", "binary_big_endian")},
    **{f"{kind}.pcd": content(pcd(kind)) for kind in ("ascii", "binary", "binary_compressed")},
    "blanks.xyz": content(
        "//X Y Z Intensity Class\n" + "\n# note\n\n".join(f"  {row.replace(' ', '   ')}" for row in ROWS)
    ),
    "excel.csv": content(
        "\ufeffSite 1\r\nname;x;y;z;intensity;label\r\n"
        + "".join(f'"a;b";{row.replace(" ", ";").replace(".", ",")}\r\n;;;;;\r\n' for row in ROWS)
    ),
    "named.npy": lambda path: np.save(path, RECORDS),
    "many.npz": lambda path: np.savez(path, points=POINTS, intensity=INTENSITY, label=RECORDS.label, note=7),
    "new.laz": las,
    "old.las": lambda path: las(path, 3, "1.2"),
}
