"""Loss, scores and prediction for scenes."""

import dataclasses
import logging
import math
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from pyptk.cloud import LABEL_FIELD
from pyptk.contracts.card import Description
from pyptk.contracts.config import Config
from pyptk.contracts.dataset import Dataset, Item
from pyptk.contracts.settings import parse
from pyptk.data import cache
from pyptk.data.folder import scene_folder
from pyptk.data.scenes import geometry
from pyptk.data.scenes.adjoining import Neighbors
from pyptk.data.scenes.scene import Scene, open_scenes
from pyptk.data.scenes.tiles import Voxelling
from pyptk.errors import DataError, UsageError, listed, raise_together
from pyptk.io import atomic
from pyptk.io.columns import field_names
from pyptk.tasks.base import Batch, Infer, InputFile, Samples, Task, choose_split, warn_of_overlap
from pyptk.tasks.metrics import Evaluator, Scores
from pyptk.tasks.scenes import preparation
from pyptk.tasks.scenes.columns import class_indices, is_held_out
from pyptk.tasks.scenes.labelling import Labeller, PointLabels
from pyptk.tasks.scenes.output import Output, Receipt, output_codes, targets_of
from pyptk.tasks.scenes.samples import TrainingColumns, ValidationColumns
from pyptk.tasks.scenes.settings import SceneOptions, SceneSettings

log = logging.getLogger(__name__)

_THINNED_SHARE = 0.25
_MOST_POINTS_SCORED_IN_A_RUN = 5_000_000
_POINTS_PER_BATCH = 1 << 15
_FAR_SPARSER = 2.5


@dataclasses.dataclass(frozen=True)
class _WholeScenes:
    """A split that is scored on every point. Its length is about the samples that one vote takes."""

    scenes: Sequence[Scene]
    points_per_sample: int

    def __len__(self) -> int:
        return math.ceil(1.5 * sum(scene.survey.points for scene in self.scenes) / self.points_per_sample)


class Scenes(Task[SceneOptions]):
    name = "scenes"
    settings_type = SceneSettings
    options_type = SceneOptions
    open_folder = staticmethod(scene_folder)

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self._settings = settings = parse(SceneSettings, description.samples, "samples")
        fields = tuple(feature.name for feature in description.features if feature.name not in geometry.NAMES)
        self._voxelling = Voxelling(settings.voxel or 0.0, settings.column or 0.0, fields, settings.geometry)
        self._weights = torch.ones(len(description.classes))
        self.inference_batch = max(_POINTS_PER_BATCH // settings.points, 1)

    @classmethod
    def prepare(cls, dataset: Dataset, config: Config, base: Description | None = None) -> tuple[Self, dict[str, Any]]:
        # The first model's features are in its voxels, and its held-out squares in its columns.
        inherited = {"voxel": base.samples["voxel"], "column": base.samples["column"], "up": base.up} if base else {}
        given = {key: value for key, value in config.samples.items() if value is not None}
        settings = parse(SceneSettings, inherited | given, "samples")
        scenes = {
            name: preparation.surveyed(items, dataset, settings, f"Reading {name}")
            for name, items in dataset.splits.items()
        }
        trained = scenes.get("train", [])
        classes = preparation.classes_of(trained, dataset, settings.classes)
        voxelling, spacing = preparation.voxelling_of(trained, settings), preparation.typical_spacing(trained)
        log.info("Points are %.2g m apart. Voxels: %g m. Columns: %g m.", spacing, voxelling.voxel, voxelling.column)
        blocks = preparation.blocks(trained, voxelling, settings.most_voxels)
        thinned = (
            preparation.blocks(trained, voxelling, settings.most_voxels // 4, _THINNED_SHARE)
            if settings.thinned
            else []
        )

        derived = {"voxel": voxelling.voxel, "column": voxelling.column}
        derived["held_out"] = 0 if scenes.get("val") else config.train.validation
        up = settings.up or dataset.up or "z"
        description = Description(
            task=cls.name,
            classes=classes,
            features=preparation.fitted_features(blocks, voxelling),
            dim=3,
            up=up,
            mesh_up=up,
            units=settings.units or dataset.units,
            spacing=spacing,
            samples=settings.stored() | derived,
            trained_on=Description.pack(
                [*(base.digests() if base else ()), *(scene.survey.places for scene in trained)]
            ),
        )
        for name, split in scenes.items():
            warn_of_overlap(name, (scene.survey.places for scene in split), description)
        task = cls(description)
        training = TrainingColumns(blocks, thinned, description, config.seed, preparation.fingerprint(trained))
        task._weights = torch.from_numpy(np.maximum(training.class_counts, 1) ** -settings.weighting).float()
        task._weights /= task._weights.min()

        apart = preparation.blocks(scenes.get("val", []), voxelling, settings.most_voxels // 10)
        splits = {"train": training, "val": ValidationColumns(apart or blocks, description, all_squares=bool(apart))}
        tested = scenes.get("test", [])
        for scene in tested:
            preparation.check_fields(scene, voxelling)
        if sum(scene.survey.points for scene in tested) > _MOST_POINTS_SCORED_IN_A_RUN:
            log.info("The test split is large, so it is left for ptk evaluate.")
            tested = []
        every: dict[str, Sized] = splits | {"test": _WholeScenes(tested, settings.points)}
        return task, {name: split for name, split in every.items() if len(split)}

    def loss(self, logits: Tensor, batch: Batch, label_smoothing: float) -> Tensor:
        if logits.shape != (*batch.labels.shape, len(self.class_names)):
            raise UsageError(f"The model must give logits (batch, points, classes), not {tuple(logits.shape)}.")
        labels, self._weights = batch.labels.flatten(), self._weights.to(logits.device)
        weights = self._weights[labels] * (labels >= 0)
        losses = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), labels, ignore_index=-1, reduction="none", label_smoothing=label_smoothing
        )
        return (losses * weights).sum() / weights.sum().clamp(min=1)

    def score(self, split: Samples | _WholeScenes, infer: Infer, votes: int) -> Scores:
        if isinstance(split, _WholeScenes):
            return self._scored(split.scenes, set(), infer, SceneOptions(votes=votes))
        evaluator, keys = (
            Evaluator(self.class_names),
            [(index, vote) for index in range(len(split)) for vote in range(votes)],
        )
        draws = (logits for batch in infer(split, keys) for logits in batch)
        for index in range(len(split)):
            evaluator.add(
                split[index].label, torch.stack([next(draws) for _ in range(votes)]).softmax(2).sum(0).argmax(1)
            )
        return dataclasses.replace(evaluator.scores(votes), unit="sampled voxels")

    def evaluate(self, dataset: Dataset, split: str | None, infer: Infer, options: SceneOptions) -> Scores:
        name, items, only_unseen = choose_split(dataset, split)
        options = options.model_copy(update={"up": options.up or dataset.up, "units": options.units or dataset.units})
        opened = self._opened(items, options, options.label_field or self._settings.label_field or LABEL_FIELD)
        raise_together([scene for scene in opened if isinstance(scene, DataError)])
        scenes = [scene for scene in opened if isinstance(scene, Scene)]
        for scene in scenes:
            preparation.check_labelled(scene)
        seen = {scene for scene in scenes if only_unseen and scene.survey.places in self.description.digests()}
        if seen:
            log.info("Of the %d files that the model was trained on, only the held-out squares are scored.", len(seen))
        warn_of_overlap(name, (scene.survey.places for scene in scenes if scene not in seen), self.description)
        name = name if not only_unseen else "val" if seen else "all"
        return dataclasses.replace(self._scored(scenes, seen, infer, options), split=name)

    def predict(self, items: Iterable[Item], infer: Infer, options: SceneOptions) -> Iterator[PointLabels | DataError]:
        labeller, codes = (
            Labeller(self.description, self._voxelling, infer, options),
            output_codes(self.description.classes),
        )
        opened = self._opened(list(items), options)
        with closing(self._neighbors(opened, None)) as neighbors:
            for scene in opened:
                if isinstance(scene, DataError):
                    yield scene
                    continue
                with labeller.labelled(scene, neighbors, None) as labels:
                    indices, confidence = map(np.concatenate, zip(*map(labels, scene.chunks()), strict=True))
                yield PointLabels(codes[indices], confidence)

    def predict_files(
        self, files: Sequence[InputFile], output: Path | None, infer: Infer, options: SceneOptions, model_digest: str
    ) -> Iterator[dict[str, Any] | DataError]:
        labeller, targets = Labeller(self.description, self._voxelling, infer, options), targets_of(files, output)
        maker = cache.key(model_digest, options.model_dump(exclude={"overwrite", "skip_existing", "max_memory"}))
        receipts = {path: Receipt(path, target, maker) for path, target in targets.items()}
        skipped = {path: row for path in targets if options.skip_existing and (row := receipts[path].row())}
        outputs: dict[Path, Output] = {}
        for path in [path for path in targets if path not in skipped]:
            atomic.check_writable(targets[path], overwrite=options.overwrite)
            try:
                outputs[path] = Output(path, targets[path], self.description.classes, options)
            except DataError as error:
                del targets[path]
                yield error
        yield from skipped.values()
        if not outputs:
            return

        # Skipped files still lend their edges, so that the result is that of an unbroken call.
        opened = dict(zip(targets, self._opened([Item(path) for path in targets], options), strict=True))
        folder = next(iter(targets.values())).parent
        folder.mkdir(parents=True, exist_ok=True)
        with closing(self._neighbors(opened.values(), folder)) as neighbors:
            for path, copy in outputs.items():
                if isinstance(scene := opened[path], DataError):
                    yield scene
                    continue
                atomic.remove_partials(copy.target)
                with labeller.labelled(scene, neighbors, folder) as labels:
                    row = copy.write(labels)
                receipts[path].save(row)
                yield row

    def _opened(self, items: Sequence[Item], options: SceneOptions, label_field: str = "") -> list[Scene | DataError]:
        """Surveyed, and checked against the model."""
        known = self.description
        scenes = open_scenes(
            items,
            self._voxelling.fields,
            label_field=field_names([label_field])[0],
            up=options.up or known.up,
            given=options.units,
            trained=known.units,
        )
        for place, scene in enumerate(scenes):
            try:
                if isinstance(scene, Scene):
                    preparation.check_fields(scene, self._voxelling)
            except DataError as error:
                scenes[place] = error
        limit = _FAR_SPARSER * (known.spacing or math.inf)
        if sparse := [
            one.item for one in scenes if isinstance(one, Scene) and one.survey.points and one.survey.spacing > limit
        ]:
            log.warning(
                "Far sparser than the training data, so expect worse labels (or is it --units?): %s.", listed(sparse, 3)
            )
        return scenes

    def _neighbors(self, opened: Iterable[Scene | DataError], folder: Path | None) -> Neighbors:
        return Neighbors([scene for scene in opened if isinstance(scene, Scene)], self._voxelling.halo, folder)

    def _scored(self, scenes: Sequence[Scene], seen: set[Scene], infer: Infer, options: SceneOptions) -> Scores:
        """seen: the scenes of which only the held-out squares count."""
        labeller, evaluator = Labeller(self.description, self._voxelling, infer, options), Evaluator(self.class_names)
        with closing(self._neighbors(scenes, None)) as neighbors:
            for scene in scenes:
                with labeller.labelled(scene, neighbors, None) as labels:
                    for chunk in scene.chunks():
                        cloud, usable = scene.placed(chunk)
                        truth = class_indices(self.description.classes, scene.codes(cloud))
                        if scene in seen:
                            held = is_held_out(
                                scene.local(cloud.positions), self._voxelling.column, self._settings.held_out or 0
                            )
                            truth[~held] = -1
                        evaluator.add(truth, labels(chunk)[0][usable])
        if not evaluator.confusion.any():
            fix = "To score what it was trained on, add --split train." if seen else "Are the labels in --label-field?"
            raise DataError(f"No point to score is of the model's classes ({listed(self.class_names, 10)}). {fix}")
        return dataclasses.replace(evaluator.scores(options.votes), unit="points")
