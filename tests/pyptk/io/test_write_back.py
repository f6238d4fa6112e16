from pathlib import Path

import laspy
import numpy as np
import pytest
from sample_files import FILES, INTENSITY, POINTS, SIZE, las

import pyptk
from pyptk import io
from pyptk.errors import DataError
from pyptk.io import atomic, edits, las_records, text


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(edits, "CHUNK_POINTS", 16)
    monkeypatch.setattr(text, "_BLOCK_BYTES", 300)


def rewrite(source, target, upgrade=False, **fields):
    """Set each field to its given values, repeated."""
    done = 0

    def values(chunk):
        nonlocal done
        done += len(chunk)
        return {name: np.resize(cycle, done)[done - len(chunk) :] for name, cycle in fields.items()}

    write = io.writer(Path(source), Path(target), io.Edit(fields, upgrade))
    with atomic.replacing(Path(target)) as partial:
        write(values, partial)
    return pyptk.read(target)


@pytest.mark.parametrize("name", FILES)
def test_only_the_asked_fields_change(name):
    FILES[name](Path(name))
    before = pyptk.read(name)
    assert (before.positions.tolist(), before.fields["intensity"].tolist()) == (POINTS.tolist(), INTENSITY.tolist())
    assert name.endswith("npz") or len(list(io.chunks(Path(name)))) > 2

    codes, shares = np.array([6, 31, 9], np.uint8), np.array([0.25, 1], np.float32)
    after = rewrite(name, f"out/{name}", classification=codes, confidence=shares)
    expected = before.fields | {"classification": np.resize(codes, SIZE), "confidence": np.resize(shares, SIZE)}
    np.testing.assert_equal(after.fields, expected)
    np.testing.assert_array_equal(after.positions, POINTS)
    if name.endswith("ply"):
        assert after.faces.tolist() == [[0, 1, 2], [0, 1, 2], [0, 2, 3]]

    rewrite(name, f"same/{name}", classification=np.array([2], np.uint8))
    if not name.endswith(("npy", "npz", "compressed.pcd")):
        assert Path("same", name).read_bytes() == Path(name).read_bytes()


@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith(("xyz", "csv"))])
def test_truncated_files_and_wrapping_codes_are_refused(name):
    FILES[name](Path(name))
    with pytest.raises(DataError, match="cannot hold"):
        rewrite(name, f"out/{name}", classification=np.array([300], np.uint16))
    assert not Path("out").exists()
    Path(name).write_bytes(Path(name).read_bytes()[:-200])
    with pytest.raises(DataError, match=f"^{name}: "):
        pyptk.read(name)


def test_tables_without_names_gain_a_column():
    np.save("plain.npy", np.asfortranarray(POINTS))
    np.savetxt("plain.xyz", POINTS, "%g")
    for name in ("plain.npy", "plain.xyz"):
        assert (
            rewrite(name, f"a/{name}", classification=np.array([65], np.uint8)).fields["column4"].tolist()
            == [65] * SIZE
        )
        again = rewrite(f"a/{name}", f"b/{name}", column4=np.array([2], np.uint8))
        np.testing.assert_equal((again.positions, again.fields), (POINTS, {"column4": np.full(SIZE, 2)}))


@pytest.mark.parametrize("point_format", range(6))
def test_an_old_point_format_is_upgraded_only_when_asked(point_format):
    las("old.las", point_format, "1.3")
    with pytest.raises(DataError, match="--upgrade"):
        rewrite("old.las", "new.laz", classification=np.array([65], np.uint8))
    before = pyptk.read("old.las").fields
    after = rewrite("old.las", "new.laz", upgrade=True, classification=np.array([65], np.uint8)).fields
    assert before.keys() - after.keys() == {"scan_angle_rank"}
    for name in before.keys() & after.keys():
        np.testing.assert_array_equal(after[name], 65 if name == "classification" else before[name])


@pytest.mark.parametrize(
    ("version", "crs", "metres"),
    [
        ("1.2", "EPSG:2154", (1, 1)),
        ("1.2", "EPSG:2992", (0.3048, 0.3048)),
        ("1.4", "EPSG:26910+6360", (1, 1200 / 3937)),
        ("1.4", None, None),
    ],
)
def test_units_come_from_the_crs(version, crs, metres):
    las("a.las", 6 if version == "1.4" else 1, version, crs)
    assert io.frame(Path("a.las")).metres == (metres and pytest.approx(metres))


def test_packed_colours():
    bits = np.uint32(0x102030)
    for number, (kind, value) in enumerate([("U", bits), ("F", f"{bits.view(np.float32):.9g}"), ("F", bits)]):
        Path(f"{number}.pcd").write_text(
            f"FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F {kind}\nPOINTS 1\nDATA ascii\n0 0 0 {value}"
        )
        np.testing.assert_equal(pyptk.read(f"{number}.pcd").fields, {"red": [16], "green": [32], "blue": [48]})


def test_every_real_file_with_positions_is_read(real_data, monkeypatch):
    monkeypatch.undo()
    for path in filter(io.is_readable, (real_data / "formats").glob("*/*")):
        if path.stem not in ("LICENSE", "brisk_descriptors_gt"):
            assert pyptk.info(path)[0]["points"] == len(pyptk.read(path)) > 0
            assert io.frame(path).degrees == (path.stem == "epsg_4326")


def test_real_las_files_survive_with_all_else_equal(real_data, monkeypatch):
    monkeypatch.setattr(edits, "CHUNK_POINTS", 30_000)
    for path in (real_data / "formats").glob("*/*.la[sz]"):
        changed = rewrite(path, path.name, classification=np.array([3, 9], np.uint8), confidence=np.ones(1, np.float32))
        assert set(changed.fields["classification"]) <= {3, 9}
        assert (changed.fields["confidence"] == 1).all()
        before, after = laspy.read(path), laspy.read(path.name)
        for name in set(before.point_format.dimension_names) - {"classification"}:
            np.testing.assert_array_equal(np.ravel(before[name]), np.ravel(after[name]), f"{path.name} {name}")
        for name in ("scales", "offsets", "uuid", "file_source_id", "system_identifier", "generating_software"):
            np.testing.assert_equal(getattr(after.header, name), getattr(before.header, name))
        old, new = (
            [(one.user_id, one.record_id, one.record_data) for part in las_records.raw_records(file) for one in part]
            for file in (path, Path(path.name))
        )
        for user, number, data in old:
            assert user in ("copc", "laszip encoded") or any(
                one[:2] == (user, number) and one[2].startswith(data) for one in new
            )
