import pytest
import torch

from pyptk import ops, registry

CLASSIFIERS = ["pointnet-cls", "pointnet2-cls", "pointnet2-msg-cls", "pointnet2-3dnet"]
every_model = pytest.mark.parametrize("name", [*CLASSIFIERS, "pointnet2-seg", "pointnet2-part"])


def create(name, channels=0, classes=5, **settings):
    torch.manual_seed(0)
    return registry.models.create(name, in_channels=channels, num_classes=classes, **settings)


@pytest.mark.parametrize(
    ("name", "channels", "classes", "settings", "published"),
    [
        ("pointnet-cls", 0, 40, {}, 3_480_049),
        ("pointnet-cls", 0, 40, {"transforms": False}, 819_624),
        ("pointnet2-cls", 0, 40, {}, 1_475_688),
        ("pointnet2-msg-cls", 0, 40, {}, 1_747_368),
        ("pointnet2-3dnet", 0, 10, {}, 559_034),
        ("pointnet2-part", 3, 50, {}, 1_409_202),
        ("convpoint-part", 0, 50, {}, 1_171_602),
        ("pointnet2-seg", 9, 13, {}, 968_269),
    ],
)
def test_parameter_counts_are_the_published_ones(name, channels, classes, settings, published):
    assert sum(value.numel() for value in create(name, channels, classes, **settings).parameters()) == published


def test_the_view_classifier_has_the_published_geometry():
    plan = create("pointnet2-3dnet").plan
    assert [(step.count, step.radius, step.k) for step in plan.values()] == [
        *((256, 0.1, 32), (256, 0.2, 64), (256, 0.4, 128)),
        *((64, 0.2, 16), (64, 0.4, 32), (64, 0.8, 64)),
    ]
    assert {(step.sampler, step.keep) for step in plan.values()} == {("farthest", "first")}
    found = ops.neighborhoods(plan, torch.rand(1, 600, 3), 0)
    assert found["sa2.2"].queries is found["sa2"].queries
    assert found["sa2.2"].points is found["sa1"].queries


@every_model
def test_fast_and_plain_networks_agree(name):
    points, features, seeds = torch.rand(4, 100, 3), torch.randn(4, 100, 2), torch.arange(4)
    fast, plain = create(name, 2, dropout=0), create(name, 2, dropout=0, native=False)
    for mode in (True, False):
        with torch.no_grad():
            logits = [model.train(mode)(points, features, seeds=seeds) for model in (fast, plain)]
        # Batch norm over so few clouds magnifies rounding. The layers' own tests are strict.
        torch.testing.assert_close(*logits, atol=1e-2, rtol=0)
    torch.testing.assert_close(fast.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-4)


@every_model
@pytest.mark.parametrize(("size", "dim"), [(1, 3), (2, 3), (20, 2)])
def test_tiny_clouds(name, size, dim):
    model = create(name, dim=dim)
    logits = model(torch.rand(2, size, dim))
    logits.square().sum().backward()
    assert logits.shape == ((2, 5) if name in CLASSIFIERS else (2, size, 5))
    assert all(value.grad.isfinite().all() for value in model.parameters())
    assert model.eval()(torch.zeros(1, size, dim)).isfinite().all()


@every_model
def test_a_cloud_does_not_depend_on_its_batch(name):
    model, points, seeds = create(name).eval(), torch.rand(3, 600, 3), torch.tensor([5, 6, 7])
    with torch.no_grad():
        torch.testing.assert_close(model(points, seeds=seeds)[1:2], model(points[1:2], seeds=seeds[1:2]))


@every_model
def test_the_plain_form_runs_on_another_device(name):
    with torch.device("meta"):
        assert create(name)(torch.empty(2, 600, 3)).shape[-1] == 5


@pytest.mark.parametrize("offset_gain", [0, 4])
def test_scene_radii_follow_the_columns(offset_gain):
    points, seeds = torch.rand(2, 300, 3), torch.arange(2)
    with torch.no_grad():
        narrow, wide = (
            create("pointnet2-seg", extent=extent, offset_gain=offset_gain).eval()(points * extent, seeds=seeds)
            for extent in (1, 16)
        )
    torch.testing.assert_close(narrow, wide)


def test_pointnet_keeps_its_feature_transform_near_a_rotation():
    model = create("pointnet-cls")
    model(torch.rand(3, 20, 3))
    assert model.extra_loss(0) == 0
    with torch.no_grad():
        model.turn_features.matrix.bias *= 2
    model(torch.rand(3, 20, 3))
    assert model.extra_loss(0).item() == pytest.approx(0.001 * 32 * 64 * 3**2 / 2)


@pytest.mark.parametrize("layer", ["set-abstraction", "feature-propagation"])
def test_the_layers_fit_another_plugins_network(layer):
    model = create("convpoint-cls", layer=layer, widths=[16, 32], points=[16, 1], neighbors=[8, 16])
    model(torch.rand(2, 50, 3)).square().sum().backward()
    assert all(value.grad is not None for value in model.parameters())
