import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pyptk
from pyptk import ops
from pyptk.data.folder import object_folder
from pyptk.data.views.camera import Camera, Subject
from pyptk.errors import UsageError

LENS = ops.Intrinsics(30.0, 34.0, 15.3, 11.6)


def cast(triangles, rays):
    """Möller and Trumbore's test of every ray from the origin against every triangle: distances, and cosines."""
    origin, first, second = triangles[:, 0], triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]
    p, q = np.cross(rays[:, None], second), np.cross(-origin, first)
    with np.errstate(divide="ignore", invalid="ignore"):
        determinant = (p * first).sum(2)
        u, v, t = (p * -origin).sum(2) / determinant, rays @ q.T / determinant, (second * q).sum(1) / determinant
        t = np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0), t, np.inf)
        normals = np.cross(first, second)[t.argmin(1)]
        cosines = np.abs((normals * rays).sum(1)) / np.linalg.norm(normals, axis=1) / np.linalg.norm(rays, axis=1)
    hit = np.isfinite(t.min(1))
    return np.where(hit, t.min(1), 0), np.where(hit, cosines, 0)


def pixel_rays(width, height):
    u, v = np.meshgrid(np.arange(width), np.arange(height))
    return np.stack([(u - LENS.cx) / LENS.fx, (v - LENS.cy) / LENS.fy, np.ones(u.shape)], -1).reshape(-1, 3)


@given(seed=st.integers(0, 1000), count=st.integers(1, 30), distance=st.sampled_from([0, 1, 4]))
def test_depth_matches_a_ray_caster(seed, count, distance):
    """At the shorter distances, triangles reach behind the camera."""
    triangles = np.random.default_rng(seed).normal(size=(count, 3, 3)) + np.array([0, 0, distance])
    image = ops.render_depth(triangles.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3), LENS, 32, 24)
    for found, expected in zip(image, cast(triangles, pixel_rays(32, 24)), strict=True):
        np.testing.assert_allclose(found.ravel(), expected, rtol=1e-5, atol=1e-6)


def test_rays_through_shared_edges_and_corners_find_no_crack():
    grid = pixel_rays(32, 24).reshape(24, 32, 3) * np.random.default_rng(0).uniform(2, 2.01, (24, 32, 1))
    at = np.arange(24 * 32).reshape(24, 32)
    a, b, c, d = at[:-1, :-1], at[:-1, 1:], at[1:, 1:], at[1:, :-1]
    faces = np.concatenate([np.stack([a, b, c], -1), np.stack([c, a, d], -1)]).reshape(-1, 3)
    depth = ops.render_depth(grid.reshape(-1, 3), faces, LENS, 32, 24).depth
    np.testing.assert_allclose(depth[1:-1, 1:-1], grid[1:-1, 1:-1, 2], rtol=1e-6)


def test_real_meshes_match_a_ray_caster(real_data):
    for item in object_folder(real_data / "modelnet10-meshes.zip").splits["test"][::10]:
        subject = Subject(pyptk.read(item.source))
        vertices = subject.vertices.astype(np.float64) + np.array([0.1, 0, 2.5])
        depth = ops.render_depth(vertices, subject.faces, LENS, 32, 24).depth
        assert depth.any()
        np.testing.assert_allclose(depth.ravel(), cast(vertices[subject.faces], pixel_rays(32, 24))[0], rtol=1e-5)


def test_every_point_of_a_view_is_the_first_on_its_ray(monkeypatch):
    triangles = np.random.default_rng(0).normal(size=(20, 3, 3))
    subject, placed = Subject(pyptk.Mesh(triangles.reshape(-1, 3), faces=np.arange(60).reshape(-1, 3))), []
    render = ops.render_depth
    monkeypatch.setattr(ops, "render_depth", lambda *inputs: placed.append(inputs[0]) or render(*inputs))
    view = Camera(noise=0).view(subject, 500, np.random.default_rng(1)).astype(np.float64)
    assert len(np.unique(view, axis=0)) == 500
    np.testing.assert_allclose(cast(placed[-1][subject.faces] * np.float64(subject.radius), view)[0], 1, atol=1e-3)


def test_tensors_and_bad_input():
    vertices, faces = torch.tensor([[-9.0, -9, 2], [9, -9, 2], [0, 9, 2]]), torch.tensor([[0, 1, 2], [1, 1, 1]])
    assert ops.render_depth(vertices, faces, LENS, 4, 3).depth.equal(torch.full((3, 4), 2.0))
    for wrong in ((vertices, faces + 1, LENS), (vertices, faces + 2**32, LENS), (vertices / 0, faces, LENS)):
        with pytest.raises(UsageError):
            ops.render_depth(*wrong, 4, 3)
    with pytest.raises(UsageError, match="focal"):
        ops.render_depth(vertices, faces, LENS._replace(fx=0), 4, 3)
