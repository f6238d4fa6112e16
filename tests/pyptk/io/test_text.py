from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pyptk
from pyptk.errors import DataError

POINTS = [[1.5, -2.25, 3], [6800000.125, 5, 0.001], [7, 8.5, -9]]


def read(text, name="cloud.txt"):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return pyptk.read(name)


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2.25 3\n6800000.125 5 0.001\n7 8.5 -9",
        "  1.5   -2.25\t3 \n6800000.125 5 1E-3\n\n +7 8.5 -9\n\n",
        "1.5, -2.25, 3\r6800000.125, 5, 0.001\r7, 8.5, -9\r",
        "\ufeffX;Y;Z\r\n1,5;-2,25;3\r\n;;\r\n6800000,125;5;0,001\r\n7;8,5;-9\r\n;;\r\n",
        "1,5 -2,25 3\n6800000,125 5 0,001\n7 8,5 -9\n",
        '"x","y","z"\n"1,5","-2,25","3"\n"6800000,125","5","0,001"\n"7","8,5","-9"\n',
        "Scan 12, site 4\n\nEasting (m),Northing (m),Elevation [m]\n1.5,-2.25,3\n6800000.125,5,.001\n7,8.5,-9\n",
        "Scan 12 of 2026\n1.5 -2.25 3\n6800000.125 5 0.001\n7 8.5 -9\n",
        "Scan,12,2026\nx,y,z\n1.5,-2.25,3\n6800000.125,5,0.001\n7,8.5,-9\n",
        "My fine scan\n1.5 -2.25 3\n6800000.125 5 0.001\n7 8.5 -9\n",
        "Chair,,\n1.5,-2.25,3\n6800000.125,5,0.001\n7,8.5,-9\n",
        "sep=;\nx;y;z;\n1.5;-2.25;3;\n6800000.125;5;0.001;\n7;8.5;-9;\n",
        "//Z Y X\n3\n3 -2.25 1.5\n# moved\n0.001 5 6800000.125\n-9 8.5 7\n",
        "name\tx\ty\tz\nleft leg\t1.5\t-2.25\t3\né\t6800000.125\t5\t0.001\n\t7\t8.5\t-9\n",
        ",x,y,z\n0,1.5,-2.25,3\n1,6800000.125,5,0.001\n2,7,8.5,-9\n",
        ",0,1,2\n0,1.5,-2.25,3\n1,6800000.125,5,0.001\n2,7,8.5,-9\n",
        "0,1,2\n1.5,-2.25,3.0\n6800000.125,5,0.001\n7,8.5,-9\n",
        "P1|1.5|-2.25|3\nP2|6800000.125|5|0.001\nP3|7|8.5|-9\n",
    ],
)
def test_files_as_people_save_them(text):
    cloud = read(text, "Été 1.CSV")
    assert (cloud.positions.tolist(), cloud.fields) == (POINTS, {})


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), (" ", "."), ("   ", ",")]),
    st.sampled_from([1, 2, 50, 3000]),
    st.sampled_from([2, 3]),
    st.booleans(),
)
def test_round_trip(dialect, size, dim, header):
    separator, decimal = dialect
    points = np.random.default_rng(size).normal(0, 1e4, (size, dim))
    rows = [separator.join(map(repr, row)).replace(".", decimal) for row in points.tolist()]
    np.testing.assert_array_equal(read("\n".join([separator.join("xyz"[:dim])] * header + rows)).positions, points)


@pytest.mark.parametrize(
    ("text", "name", "fields"),
    [
        ("0.5 1 2 0 0.6 0.8\n", "a.xyz", {"nx": 0, "ny": 0.6, "nz": 0.8}),
        ("0.5 1 2 255 0 17\n", "a.xyz", {"red": 255, "green": 0, "blue": 17}),
        ("0.5 1 2 6\n", "a.xyz", {"column4": 6}),
        ("1\n0.5 1 2 -900 1 2 3\n", "a.pts", {"intensity": -900, "red": 1, "green": 2, "blue": 3}),
        ("X,Y,Z,R,Label,GPS Time\n0.5,1,2,3,4,5\n", "a.csv", {"red": 3, "classification": 4, "gps_time": 5}),
    ],
)
def test_fields(text, name, fields):
    assert {key: values[0] for key, values in read(text, name).fields.items()} == fields


def test_missing_coordinates_keep_their_row():
    assert np.isnan(read("1,2,3\n4,,6\nnan,nan,nan\n").positions).sum(1).tolist() == [0, 1, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("x,y,z\n", "No points"),
        ("1 2 3\n4 5 6\n7 8 9\n1 2\n", "Line 4 has 2 values"),
        ("1 2 3\n4 5 6\n\n7 oops 9\n", "Line 4: 'oops'"),
        ("1 oops 3\n4 5 6\n7 8 9\n", "Line 1: 'oops'"),
        ("about 1,2,3\n4,5,6\n7,8,9\n", "Line 1: 'about 1'"),
        ("1,2,3\n#VALUE!,5,6\n7,8,9\n", "Line 2: '#VALUE!'"),
        ("1;2,5;3,5\n4;5.5;6\n", "Line 2: '5.5'"),
        ("x,y,z\n1,5,2,5,3,5\n", "decimal commas"),
        ("1.234,5;2,5;3,5\n1.235,5;2,5;3,5\n", "Column 1"),
        ("lat,lon,alt\n1,2,3\n", "called x and y"),
        ("x,y,z,X\n1,2,3,4\n", "Several columns"),
        ("".join(f"{row} 0.5 {row % 2} 2\n" for row in range(1, 9)), "counts the rows"),
        ("1 2 3\n4 5 6\n".encode("utf-16"), "UTF-8"),
        (np.random.default_rng(0).bytes(100_000), "UTF-8"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_faults_name_the_file_and_the_cause(text, message):
    with pytest.raises(DataError, match=f"^cloud.txt: .*{message}"):
        read(text)


@pytest.mark.parametrize(("asked", "code"), [(None, "2"), ("class", "2"), ("Label", "77")])
def test_a_field_and_its_alias_each_keep_their_own(asked, code):
    Path("a.csv").write_text("x,y,z,label,class\n1,2,3,77,2\n")
    assert pyptk.info("a.csv", label_field=asked)[0]["classes"] == {code: 1}


@pytest.mark.parametrize("first", ["1,2,3\n", "p;1,5;2;3\n" * 7])
def test_rows_with_another_separator_are_not_dropped_as_titles(first):
    Path("a.txt").write_text(first + "4 5 6\n" * 30)
    with pytest.raises(DataError, match="Line 1 is separated by"):
        pyptk.read("a.txt")
