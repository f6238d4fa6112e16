"""Any values, in any format that holds them, come back from reading, and from reading a labelled copy."""

from pathlib import Path

import laspy
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import pyptk
from pyptk import io

PLY_TYPES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint", "f8": "double"}


@st.composite
def tables(draw):
    kinds = ["f8"] * 3 + draw(st.lists(st.sampled_from(sorted(PLY_TYPES)), max_size=4))
    size = draw(st.integers(1, 30))
    columns = [draw(arrays(kind, size, elements={"allow_nan": False} if kind == "f8" else None)) for kind in kinds]
    return np.rec.fromarrays(columns, names=[*"xyz", "p", "q", "s", "t"][: len(kinds)])


def saved(table, form):
    names, kinds = table.dtype.names, [table.dtype[name].str[1:] for name in table.dtype.names]
    encoding, suffix = form.split(".")
    rows = "".join(" ".join(map(repr, row)) + "\n" for row in table.tolist())
    body = table.astype(table.dtype.newbyteorder(">" if "big" in form else "<")).tobytes()
    properties = "".join(f"property {PLY_TYPES[kind]} {name}\n" for kind, name in zip(kinds, names, strict=True))
    sizes, types = " ".join(kind[1] for kind in kinds), " ".join(kind[0].upper() for kind in kinds)
    header = {
        "ply": f"ply\nformat {encoding} 1.0\nelement vertex {len(table)}\n{properties}end_header\n",
        "pcd": f"FIELDS {' '.join(names)}\nSIZE {sizes}\nTYPE {types}\nPOINTS {len(table)}\nDATA {encoding}\n",
    }.get(suffix, " ".join(names) + "\n")
    Path(form).write_bytes(header.encode() + (rows.encode() if encoding == "ascii" else body))
    if suffix == "npy":
        np.save(form, table)
    return Path(form)


def labelled(path, codes):
    copy = path.with_stem("copy")
    io.writer(path, copy, io.Edit({"classification": codes}))(lambda chunk: {"classification": codes}, copy)
    return copy


@given(tables(), st.data())
def test_tables(table, data):
    codes = data.draw(arrays("u2", len(table)))
    for form in "ascii.ply binary_little_endian.ply binary_big_endian.ply ascii.pcd binary.pcd ascii.txt a.npy".split():  # noqa: SIM905
        path = saved(table, form)
        for cloud in (pyptk.read(path), pyptk.read(labelled(path, codes))):
            columns = dict(zip("xyz", cloud.positions.T, strict=True)) | cloud.fields
            assert all((columns[name] == table[name]).all() for name in table.dtype.names), form
        assert (cloud.fields["classification"] == codes).all(), form


@given(st.sampled_from([0, 1, 2, 3, 6, 7, 8]), st.sampled_from(["a.las", "a.laz"]), st.integers(1, 200))
def test_every_byte_of_las_points_but_the_class(point_format, name, size):
    rng, file = np.random.default_rng(size), laspy.create(point_format=point_format)
    layout = file.point_format.dtype()
    points = np.frombuffer(bytearray(rng.bytes(size * layout.itemsize)), layout)
    file.points = laspy.PackedPointRecord(points, file.point_format)
    file.write(name)
    file, codes = laspy.read(name), rng.integers(32, size=size, dtype=np.uint8)
    copy = laspy.read(labelled(Path(name), codes))
    file.classification = codes
    assert copy.points.array.tobytes() == file.points.array.tobytes()
