from pathlib import Path

import numpy as np
import pytest
import trimesh

import pyptk
from pyptk.errors import DataError
from pyptk.io import atomic, tables

SQUARE = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n"


def read_off(text):
    Path("mesh.OFF").write_bytes(text.encode())
    return pyptk.read("mesh.OFF")


@pytest.mark.parametrize(
    "text",
    [
        f"OFF\n4 2 0\n{SQUARE}3 0 1 2\n3 0 2 3\n",
        f"OFF4 2 0\n{SQUARE}3 0 1 2\n3 0 2 3",
        f"\ufeff# made by hand\r\nOFF 4 1 0 # counts\r\n\r\n{SQUARE}  4  0 1 2 3  0.5 0.5 0.5\r\n",
        f"COFF\n4 2\n{SQUARE.replace(chr(10), ' 255 0 0 255' + chr(10))}2 0 1\n4 0 1 2 3\n",
    ],
)
def test_off_dialects(text):
    mesh = read_off(text)
    assert mesh.positions.tolist() == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert mesh.faces.tolist() == [[0, 1, 2], [0, 2, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ply\n", "word OFF"),
        ("OFF\nfour two\n", "Line 2"),
        (f"OFF\n4000000000000 1 0\n{SQUARE}", "declares 4000000000000"),
        (f"OFF\n4 1 0\n{SQUARE}\n3 0 1 4\n", "Line 8 names a vertex"),
        (f"OFF\n4 2 0\n{SQUARE}3 0 1 2\n3 0 1\n", "Line 8 should"),
        (f"OFF\n4 1 0\n{SQUARE}99999999999 0 1\n", "Line 7 should"),
        (f"OFF\n4 0 0\n{SQUARE.replace('1 1', '1 x')}", "Line 5 should hold three"),
    ],
)
def test_off_faults(text, message):
    with pytest.raises(DataError, match=f"^mesh.OFF: .*{message}"):
        read_off(text)


@pytest.mark.parametrize("suffix", ["obj", "stl", "ply", "glb", "off"])
def test_mesh_formats(suffix):
    trimesh.creation.box((1, 2, 3)).export(f"box.{suffix}")
    mesh = pyptk.read(f"box.{suffix}")
    assert trimesh.Trimesh(mesh.positions, mesh.faces).volume == pytest.approx(6)


@pytest.mark.parametrize("suffix", ["stl", "ply", "glb"])
def test_truncated_meshes_are_refused(suffix):
    whole = trimesh.creation.icosphere().export(file_type=suffix)
    Path(f"cut.{suffix}").write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.raises(DataError, match=f"cut.{suffix}"):
        pyptk.read(f"cut.{suffix}")


def test_parts_are_merged_under_their_transforms():
    scene = trimesh.Scene(trimesh.creation.box())
    scene.add_geometry(trimesh.creation.box(), transform=trimesh.transformations.translation_matrix((10, 0, 0)))
    scene.export("two.glb")
    mesh = pyptk.read("two.glb")
    assert len(mesh.faces) == 24
    assert mesh.positions[mesh.faces][..., 0].max() == 10.5


def test_numpy_layouts():
    points = np.arange(12.0).reshape(4, 3) / 2
    np.save("plain.npy", points.astype(np.float32))
    np.save("named.npy", np.rec.fromarrays([*points.T[::-1], np.arange(4)], names="Z,Y,X,Intensity"))
    np.savez("one.npz", points)
    np.savez("many.npz", points=points, colors=points, label=3, other=np.zeros(9))
    fields = {"plain.npy": [], "named.npy": ["intensity"], "one.npz": [], "many.npz": ["red", "green", "blue"]}
    for name, expected in fields.items():
        cloud = pyptk.read(name)
        assert (cloud.positions.tolist(), list(cloud.fields)) == (points.tolist(), expected)


@pytest.mark.parametrize(
    ("array", "message"),
    [(np.zeros((3, 1000)), "one row per point"), (np.zeros((2, 9, 3)), "one row"), (np.array([{}]), "plain numbers")],
)
def test_numpy_faults(array, message):
    np.save("bad.npy", array)
    with pytest.raises(DataError, match=message):
        pyptk.read("bad.npy")


@pytest.mark.parametrize(
    ("name", "points", "faces"),
    [
        ("pdal/autzen.pts", 10, 0),
        ("pdal/test.pts", 19, 0),
        ("pdal/sized_dims.ply", 1, 0),
        ("pdal/text_extradim.ply", 1, 0),
        ("pyntcloud/diamond.xyz", 6, 0),
        ("pyntcloud/diamond_color.off", 6, 8),
        ("trimesh/angle_block.STL", 2112, 704),
        ("trimesh/comments.off", 8, 12),
        ("trimesh/fuze.ply", 502, 1000),
        ("trimesh/points_ascii_with_lists.ply", 5, 0),
        ("happly/platonic_shelf_big_endian.ply", 50, 80),
        ("trimesh/points_cloudcompare.xyz", 101, 0),
    ],
)
def test_other_projects_files(real_data, name, points, faces):
    (summary,) = pyptk.info(real_data / "formats" / name)
    assert (summary["points"], summary["faces"]) == (points, faces)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail_halfway():
        with atomic.replacing(tmp_path / "kept") as partial:
            partial.write_text("ne")
            raise OSError("disk full")

    atomic.write_text(tmp_path / "kept", "old")
    with pytest.raises(OSError, match="disk full"):
        fail_halfway()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


def test_text_stays_text_in_a_spreadsheet():
    tables.write_csv(Path("table.csv"), ["name", "value"], [{"name": "=1+1", "value": -2}])
    assert Path("table.csv").read_text() == "name,value\n'=1+1,-2\n"
