import numpy as np

from pyptk import registry


def clouds(items):
    return np.stack([item.source().positions for item in items]), np.array([item.label for item in items])


def test_it_is_repeatable_and_its_splits_are_apart():
    first, again = (registry.datasets.create("shapes", train=2, test=2, points=64) for _ in range(2))
    train, test = clouds(first.splits["train"])[0], clouds(first.splits["test"])[0]
    np.testing.assert_array_equal(train, clouds(again.splits["train"])[0])
    assert len({points.tobytes() for points in [*train, *test]}) == 40


def test_proportions_alone_do_not_solve_it():
    dataset = registry.datasets.create("shapes", train=60, test=20, points=256)

    def proportions(split):
        points, labels = clouds(dataset.splits[split])
        spreads = [[*np.linalg.eigvalsh(np.cov(cloud[:, :2].T)), cloud[:, 2].var()] for cloud in points]
        return np.sqrt(spreads / np.sum(spreads, axis=1, keepdims=True)), labels

    (known, labels), (asked, truth) = proportions("train"), proportions("test")
    guessed = labels[np.linalg.norm(asked[:, None] - known, axis=2).argmin(1)]
    assert 0.2 < np.mean(guessed == truth) < 0.7
