import struct
from itertools import product
from pathlib import Path

import laspy
import numpy as np
import pytest
import sample_files
from sample_files import FILES

import pyptk
from ptk_datasets.solids import box
from pyptk import io
from pyptk.data.views import tabletop
from pyptk.errors import DataError

PLY = "ply\nformat ascii 1.0\nelement vertex 1\n" + "".join(f"property float {axis}\n" for axis in "xyz")


def label(path):
    codes, copy = np.array([7], np.uint8), path.with_stem("copy")
    io.writer(path, copy, io.Edit({"added": codes}))(lambda chunk: {"added": codes.repeat(len(chunk))}, copy)
    return pyptk.read(copy)


@pytest.mark.parametrize("name", ["binary_little_endian.ply", "binary.pcd", "named.npy", "new.laz", "excel.csv"])
def test_empty_and_mislabelled_files_are_one_line_each(ptk, name):
    FILES[name](Path(name))
    for suffix in {".ply", ".pcd", ".npy", ".npz", ".laz", ".off", ".stl", ".glb"} - {Path(name).suffix}:
        for content in (b"", Path(name).read_bytes()):
            Path(f"wrong{suffix}").write_bytes(content)
            code, _, said = ptk("info", f"wrong{suffix}")
            assert (code, said.count("\n"), said.startswith(f"Error: wrong{suffix}: ")) == (1, 1, True)


@pytest.mark.parametrize(
    ("name", "place"), [*product(["old.las"], [96, 100, 107]), *product(["new.laz"], [96, 100, 243, 247])]
)
def test_absurd_counts_in_a_las_header(name, place):
    """The offset to the points, and the numbers of records, extended records and points."""
    FILES[name](path := Path(name))
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, place, 2**32 - 2)
    path.write_bytes(data)
    with pytest.raises(DataError, match=name):
        pyptk.info(path)


@pytest.mark.parametrize("size", [3, 8, 30])
def test_labels_follow_any_number_of_undescribed_bytes(size):
    data = laspy.LasData(laspy.LasHeader(point_format=1, version="1.2"))
    data.xyz = [[1, 2, 3]]
    data.write(path := Path("a.las"))
    content = bytearray(path.read_bytes())
    struct.pack_into("<H", content, 105, 28 + size)
    path.write_bytes(content + bytes(range(size)))
    assert label(path).fields["added"].tolist() == [7]
    assert Path("copy.las").read_bytes().endswith(bytes([*range(size), 7]))


@pytest.mark.parametrize(("old", "new"), [(b"depth", bytes(5)), (struct.pack("<d", 0.1), struct.pack("<d", np.nan))])
def test_a_damaged_extra_field_is_refused(old, new):
    sample_files.las(path := Path("a.las"))
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(DataError, match="extra field"):
        pyptk.read(path)


def test_a_panic_of_the_laz_codec_is_a_refusal(monkeypatch):
    def panic(*arguments):
        raise type("PanicException", (BaseException,), {})("index out of bounds")

    sample_files.las(path := Path("a.laz"))
    monkeypatch.setattr("lazrs.read_chunk_table", panic)
    with pytest.raises(DataError, match="Not a whole"):
        pyptk.read(path)


@pytest.mark.skipif("not config.getoption('--fuzz-seconds')", reason="is part of make hard-use")
def test_a_file_of_over_two_gibibytes():
    sample_files.las(path := Path("large.las"), 3, "1.2")
    data, count = bytearray(path.read_bytes()), 64_000_000
    start, size = struct.unpack_from("<I5xH", data, 96)
    struct.pack_into("<I", data, 107, count)
    with path.open("wb") as file:  # Sparse, with the real points at its end.
        file.write(data[:start])
        file.seek(start + (count - sample_files.SIZE) * size)
        file.write(data[start:])
    assert path.stat().st_size > 2**31
    assert pyptk.info(path)[0]["classes"] == {"0": count - sample_files.SIZE, "2": sample_files.SIZE}


@pytest.mark.parametrize("value", ["300", "-1", "2.5"])
def test_a_code_that_its_type_cannot_hold_does_not_wrap(value):
    Path("a.ply").write_text(f"{PLY}property uchar label\nend_header\n1 2 3 {value}\n")
    with pytest.raises(DataError, match="Line 9: 'label' is declared uint8"):
        pyptk.read("a.ply")


def test_a_new_field_never_lands_behind_undeclared_values():
    Path("a.ply").write_text(f"{PLY}end_header\n1 2 3 4\n")
    with pytest.raises(DataError, match="more values than its header declares"):
        label(Path("a.ply"))


@pytest.mark.parametrize(
    ("top", "cause"),
    [("x y z\nF 1 2 3\n", "Line 2 is neither"), ("Origin 1 2 3\n", "misread"), ("FIELDS x y z\n", "misread")],
)
def test_a_line_that_may_be_a_title_or_a_point_is_named(top, cause):
    Path("a.xyz").write_text(top + "4 5 6\n" * 9)
    with pytest.raises(DataError, match=cause):
        label(Path("a.xyz"))


@pytest.mark.parametrize(("top", "row"), [("0,1,2", ""), (",0,1,2", "0,"), ("Site 4", ""), ("# 1,2,3,4", "")])
def test_titles_and_numbered_headers_survive_a_new_column(top, row):
    Path("a.csv").write_text(f"{top}\n" + f"{row}4.5,5,6\n" * 9)
    copy = label(Path("a.csv"))
    assert (copy.positions.tolist(), copy.fields["column4"].tolist()) == ([[4.5, 5, 6]] * 9, [7] * 9)


def test_an_open_quote_does_not_swallow_a_new_column():
    Path("a.csv").write_text('x,y,z,note\n1,2,3,5" pipe\n4,5,6,"a ""b"""\n')
    assert label(Path("a.csv")).fields["added"].tolist() == [7, 7]
    Path("a.csv").write_text("x,y,z,note\n" + "1,2,3,a\n" * 9 + '4,5,6,"b')
    with pytest.raises(DataError, match="quote is not closed"):
        label(Path("a.csv"))


def test_a_control_character_separates_no_values():
    Path("a.ply").write_text(f"{PLY}end_header\n1\x1f9 2 3\n")
    with pytest.raises(DataError, match="should hold 3 numbers"):
        pyptk.read("a.ply")


def test_an_absurd_count_is_not_quoted_whole():
    Path("a.pcd").write_text(f"FIELDS x y z\nPOINTS {'9' * 4000}\nDATA ascii\n")
    with pytest.raises(DataError, match=r"^.{20,200}$"):
        pyptk.read("a.pcd")


def test_an_old_pcd_header_gains_the_lines_that_a_new_field_needs():
    Path("a.pcd").write_bytes(b"COLUMNS x y z\nPOINTS 2\nDATA binary\n" + struct.pack("<6f", *range(6)))
    copy = label(Path("a.pcd"))
    assert (copy.positions.ravel().tolist(), copy.fields["added"].tolist()) == ([*range(6)], [7, 7])


@pytest.mark.parametrize("kind", ["c8", "V4", "U3"])
def test_positions_that_are_no_real_numbers(kind):
    np.save("a.npy", np.zeros(3, [("x", "f4"), ("y", kind)]))
    with pytest.raises(DataError, match="'y' must hold real numbers"):
        pyptk.read("a.npy")


def test_a_stray_point_changes_no_objects_answer(trained, make_object, make_frame):
    predictor, rod, stray = pyptk.load(trained.path), make_object("rod", 1), [[1e6, 0, 1]]
    assert predictor.predict(np.vstack([rod, stray])).label == predictor.predict(rod).label == "rod"
    frame = make_frame([box((0.16, 0.08, 0.05), (0, 0.8, 0))])[0]
    alone, strayed = (tabletop.find_objects(points).objects for points in (frame, np.vstack([frame, stray])))
    assert len(alone) == len(strayed) == 1
    assert len(np.setxor1d(alone[0], strayed[0])) < len(alone[0]) / 50
