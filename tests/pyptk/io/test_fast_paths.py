"""What large files go through, against the obvious way."""

import re
from pathlib import Path

import laspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyptk
from ptk_datasets import town
from pyptk.errors import DataError
from pyptk.io import assembly, edits, las, records, text


def edited_by_pattern(line, separator, column, cell):
    pattern = r'"[^"]*"|\S+' if separator == " " else rf'(?:^|(?<={separator}))(?: *"[^"]*")*[^{separator}]*'
    start, end = list(re.finditer(pattern, line))[column].span()
    return line[:start] + cell + line[end:]


@given(data=st.data(), separator=st.sampled_from(",;\t "), column=st.integers(0, 2))
def test_rows_are_edited_as_a_pattern_would(data, separator, column):
    cells = st.sampled_from(["1.5", " 2", '"a b,;c"', "é", *([] if separator == " " else ["", '"x""y"', ' "z" '])])
    rows = data.draw(st.lists(st.lists(cells, min_size=3, max_size=4).map(separator.join), min_size=1, max_size=5))
    endings = [data.draw(st.sampled_from(["\n", "\r\n", "\r", "\n\n"])) for _ in rows[1:]] + [""]
    codes = np.array([data.draw(st.integers(0, 300)) for _ in rows])
    before = "# title\n" + "".join(map(str.__add__, rows, endings))
    after = "# title\n" + "".join(
        f"{edited_by_pattern(row, separator, column, str(code))}{separator}{code / 3:.4g}{ending}"
        for row, code, ending in zip(rows, codes, endings, strict=True)
    )
    columns, values = {"new": None, "old": column}, {"new": codes / 3, "old": codes}
    assert edits.edited_rows(before.encode(), separator, columns, values, others=[0]).decode() == after


@pytest.mark.parametrize("lines", [b"1,2\n", b"1,2\n3,4\n5,6\n", b"1,2\n3\n"])
def test_rows_that_do_not_match_the_values_are_refused(lines):
    with pytest.raises(DataError, match="cannot be written back"):
        edits.edited_rows(lines, ",", {"code": 1}, {"code": np.array([7, 8])})


@pytest.fixture
def _small_pieces(monkeypatch):
    monkeypatch.setattr(assembly, "_ROWS_IN_CACHE", 37)
    monkeypatch.setattr(las, "_READ_AT_ONCE", 150)
    monkeypatch.setattr(text, "_BLOCK_BYTES", 9000)
    monkeypatch.setattr(edits, "CHUNK_POINTS", 600)
    monkeypatch.setattr(records, "_WORTH_PYARROW", 1)


@pytest.mark.usefixtures("_small_pieces")
def test_laz_in_pieces_is_what_laspy_reads():
    town.write_laz(Path("lot.laz"), [town.lot(0, 2, 1, 0)])
    cloud, file = pyptk.read("lot.laz"), laspy.read("lot.laz")
    assert np.array_equal(cloud.positions, file.xyz)
    np.testing.assert_equal(cloud.fields, {name: np.array(file[name]) for name in cloud.fields})


@pytest.mark.usefixtures("_small_pieces")
@pytest.mark.parametrize("form", ["{} {} {} {}", "{} {} {} {} ", " {}  {}\t{} {}\r"])
@pytest.mark.parametrize("suffix", [".xyz", ".ply"])
def test_text_in_pieces_has_every_digit(form, suffix):
    table = np.random.default_rng(0).normal(0, 1e4, (400, 4))
    properties = "".join(f"property double {name}\n" for name in ("x", "y", "z", "column4"))
    header = f"ply\nformat ascii 1.0\nelement vertex {len(table)}\n{properties}end_header\n" * (suffix == ".ply")
    lines = [form.format(*row) + "\n" for row in table.tolist()]
    path = Path("cloud").with_suffix(suffix)
    path.write_bytes((header + "".join(lines)).encode())
    cloud = pyptk.read(path)
    assert np.array_equal(np.column_stack([cloud.positions, cloud.fields["column4"]]), table)

    lines[350] = "1 2 three 4\n"
    path.write_bytes((header + "".join(lines)).encode())
    with pytest.raises(DataError, match=f"Line {351 + len(header.splitlines())}"):
        pyptk.read(path)


@pytest.mark.usefixtures("_small_pieces")
def test_binary_ply_comes_in_native_order_and_an_absurd_count_is_refused():
    def save(count):
        properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", "intensity"))
        header = f"ply\nformat binary_big_endian 1.0\nelement vertex {count}\n{properties}end_header\n"
        Path("cloud.ply").write_bytes(header.encode() + np.arange(2800, dtype=">f4").tobytes())

    save(700)
    intensity = pyptk.read("cloud.ply").fields["intensity"]
    assert (intensity.dtype.isnative, intensity.tolist()) == (True, list(range(3, 2800, 4)))
    save(10**18)
    with pytest.raises(DataError, match="declares"):
        pyptk.read("cloud.ply")
