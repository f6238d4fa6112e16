"""Loss, scores and prediction for scenes."""

import dataclasses
import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from pyptk.cloud import LABEL_FIELD
from pyptk.contracts.card import Class, Description
from pyptk.contracts.config import Config
from pyptk.contracts.dataset import Axis, Dataset, Item
from pyptk.contracts.settings import parse
from pyptk.data import cache
from pyptk.data.folder import scene_folder
from pyptk.data.scenes.adjoining import Neighbors
from pyptk.data.scenes.scene import Needs, Scene
from pyptk.data.scenes.tiles import Voxelling
from pyptk.errors import DataError, UsageError, listed
from pyptk.io import atomic
from pyptk.io.columns import plain_name
from pyptk.tasks.base import Batch, Infer, InputFile, Samples, Task, choose_split, warn_of_overlap
from pyptk.tasks.crew import Crew
from pyptk.tasks.gallery import Comparison, Gallery
from pyptk.tasks.labels import PointLabels, output_codes, targets_of
from pyptk.tasks.metrics import Evaluator, Scores
from pyptk.tasks.scenes import opening, preparation
from pyptk.tasks.scenes.files import FileLabeller
from pyptk.tasks.scenes.labelling import Labeller
from pyptk.tasks.scenes.output import Output, write_code_list
from pyptk.tasks.scenes.overview import Overview
from pyptk.tasks.scenes.settings import SceneOptions, SceneSettings
from pyptk.tasks.scenes.targets import class_indices, is_held_out

log = logging.getLogger(__name__)

_POINTS_PER_BATCH = 1 << 15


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
    headline = "mean_iou"
    labels_points = True
    sample_context: ClassVar = {"extent": 10.0}
    open_folder = staticmethod(scene_folder)

    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self._settings = settings = parse(SceneSettings, description.samples, "samples")
        self._voxelling = Voxelling.of(description)
        self._label_field = settings.label_field or LABEL_FIELD
        self._weights, self._asprs = torch.ones(len(description.classes)), False
        self.inference_batch = max(_POINTS_PER_BATCH // settings.points, 1)

    def model_context(self) -> dict[str, Any]:
        return super().model_context() | {"extent": self.description.samples["column"]}

    @classmethod
    def outputs(cls, outline: Dataset) -> dict[str, Any]:
        pairs = zip(outline.classes, outline.codes, strict=True)
        return {"classes": tuple(Class(name=name, codes=(str(code),)) for name, code in pairs)}

    @classmethod
    def imported_settings(cls, samples: Mapping[str, Any], up: Axis) -> dict[str, Any]:
        if up != "z" or not (samples["column"] and samples["voxel"]):
            raise UsageError(
                "Give the sizes it had, in metres with z up: --set samples.column=8 --set samples.voxel=0.1"
            )
        return SceneSettings(**samples).stored()

    @classmethod
    def prepare(cls, dataset: Dataset, config: Config, base: Description | None = None) -> tuple[Self, dict[str, Any]]:
        prepared = preparation.prepare(cls.name, dataset, config, base)
        task = cls(prepared.description)
        weights = np.maximum(prepared.class_counts, 1) ** -task._settings.weighting
        task._weights = torch.from_numpy(weights / weights.min()).float()
        task._asprs = prepared.asprs
        test = _WholeScenes(prepared.test, task._settings.points)
        splits: dict[str, Sized] = {"train": prepared.training, "val": prepared.validation, "test": test}
        return task, {name: split for name, split in splits.items() if len(split)}

    def loss(self, logits: Tensor, batch: Batch, label_smoothing: float) -> Tensor:
        if logits.shape != (*batch.labels.shape, len(self.class_names)):
            raise UsageError(f"The model must give logits (batch, points, classes), not {tuple(logits.shape)}.")
        labels, weights = batch.labels.flatten(), self._point_weights(batch)
        losses = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), labels, ignore_index=-1, reduction="none", label_smoothing=label_smoothing
        )
        return (losses * weights).sum() / weights.sum().clamp(min=1)

    def loss_weight(self, batch: Batch) -> Tensor:
        return self._point_weights(batch).sum()

    def _point_weights(self, batch: Batch) -> Tensor:
        labels, self._weights = batch.labels.flatten(), self._weights.to(batch.labels.device)
        return self._weights[labels] * (labels >= 0)

    def score(self, split: Samples | _WholeScenes, infer: Infer, votes: int, gallery: Gallery | None = None) -> Scores:
        if isinstance(split, _WholeScenes):
            return self._scored(split.scenes, set(), infer, SceneOptions(votes=votes), gallery)
        evaluator = Evaluator(self.class_names)
        keys = [(index, vote) for index in range(len(split)) for vote in range(votes)]
        draws = (logits for batch in infer(split, keys) for logits in batch)
        for index in range(len(split)):
            probabilities = torch.stack([next(draws) for _ in range(votes)]).softmax(2).sum(0)
            column, predicted = split[index], probabilities.argmax(1).numpy()
            truth = np.asarray(column.label)
            evaluator.add(truth, predicted)
            if gallery:
                gallery.asprs = self._asprs
                shown = partial(Comparison, f"held-out column {index + 1}", column.points, truth, predicted)
                gallery.offer(shown, float(((truth != predicted) & (truth >= 0)).sum()))
        return dataclasses.replace(evaluator.scores(votes), unit="sampled voxels")

    def evaluate(
        self, dataset: Dataset, split: str | None, infer: Infer, options: SceneOptions, gallery: Gallery | None = None
    ) -> Scores:
        name, items, only_unseen = choose_split(dataset, split)
        options = _for_dataset(options, dataset)
        others = [item for split in dataset.splits.values() if split is not items for item in split]
        scenes = opening.all_usable(
            self._opened(items, Crew(infer), options, options.label_field or self._label_field, others)
        )
        for scene in scenes:
            opening.check_labelled(scene)
        seen = {scene for scene in scenes if only_unseen and scene.survey.places in self.description.digests()}
        if seen:
            log.info("Of the %d files that the model was trained on, only the held-out squares are scored.", len(seen))
        warn_of_overlap(name, (scene.survey.places for scene in scenes if scene not in seen), self.description)
        name = name if not only_unseen else "val" if seen else "all"
        return dataclasses.replace(self._scored(scenes, seen, infer, options, gallery), split=name)

    def predict(self, items: Iterable[Item], infer: Infer, options: SceneOptions) -> Iterator[PointLabels | DataError]:
        labeller, codes = self._labeller(options), output_codes(self.description.classes)
        opened = self._opened(list(items), Crew(infer), options)
        with closing(self._neighbors(opened)) as neighbors:
            for scene in opened:
                if isinstance(scene, DataError):
                    yield scene
                    continue
                with labeller.labelled(scene, neighbors, None, infer) as labels:
                    pieces = [(codes[indices], confidence) for indices, confidence in map(labels, scene.chunks())]
                yield PointLabels(*map(np.concatenate, zip(*pieces, strict=True)))

    def predict_files(
        self, files: Sequence[InputFile], output: Path | None, crew: Crew, options: SceneOptions, model_digest: str
    ) -> Iterator[dict[str, Any] | DataError]:
        maker = cache.key(model_digest, options.model_dump(exclude={"overwrite", "skip_existing", "max_memory"}))
        copier = partial(Output, classes=self.description.classes, label_field=self._label_field, options=options)
        labeller = FileLabeller(self._labeller(options), copier, options, self._voxelling.halo, maker)
        return labeller.rows(targets_of(files, output), crew, lambda items: self._opened(items, crew, options))

    def write_submission(self, dataset: Dataset, folder: Path, infer: Infer, options: SceneOptions) -> list[Path]:
        labeller, targets = self._labeller(options), [folder / name for name in dataset.submission]
        for target in targets:
            atomic.check_writable(target, overwrite=options.overwrite)
        scenes = opening.all_usable(
            self._opened(list(dataset.submission.values()), Crew(infer), _for_dataset(options, dataset))
        )
        folder.mkdir(parents=True, exist_ok=True)
        for scene, target in zip(scenes, targets, strict=True):
            with labeller.labelled(scene, self._neighbors([]), folder, infer) as labels:
                write_code_list(target, self.description.classes, (labels(chunk)[0] for chunk in scene.chunks()))
        return targets

    def _labeller(self, options: SceneOptions) -> Labeller:
        return Labeller(self.description, self._voxelling, self.optional_features, options)

    def _opened(
        self,
        items: Sequence[Item],
        crew: Crew,
        options: SceneOptions,
        label_field: str = "",
        others: Sequence[Item] = (),
    ) -> list[Scene | DataError]:
        fields = self._voxelling.fields
        needs = Needs(fields, [name for name in fields if name not in self.optional_features], plain_name(label_field))
        return opening.for_model(items, others, needs, self.description, options, crew)

    def _neighbors(self, opened: Iterable[Scene | DataError]) -> Neighbors:
        return Neighbors([scene for scene in opened if isinstance(scene, Scene)], self._voxelling.halo, None)

    def _scored(
        self, scenes: Sequence[Scene], seen: set[Scene], infer: Infer, options: SceneOptions, gallery: Gallery | None
    ) -> Scores:
        """seen: the scenes of which only the held-out squares count."""
        labeller, evaluator = self._labeller(options), Evaluator(self.class_names)
        with closing(self._neighbors(scenes)) as neighbors:
            for scene in scenes:
                overview = Overview(scene, self._voxelling.column)
                with labeller.labelled(scene, neighbors, None, infer) as labels:
                    for chunk in scene.chunks():
                        cloud, usable = scene.placed(chunk)
                        truth = class_indices(self.description.classes, scene.codes(cloud))
                        if scene in seen:
                            held = is_held_out(
                                scene.local(cloud.positions), self._voxelling.column, self._settings.held_out or 0
                            )
                            truth[~held] = -1
                        evaluator.add(truth, predicted := labels(chunk)[0][usable])
                        if gallery:
                            overview.add(cloud.positions, truth, predicted)
                if gallery:
                    overview.offer_to(gallery)
        if not evaluator.confusion.any():
            fix = "To score what it was trained on, add --split train." if seen else "Are the labels in --label-field?"
            raise DataError(f"No point to score is of the model's classes ({listed(self.class_names, 10)}). {fix}")
        return dataclasses.replace(evaluator.scores(options.votes), unit="points")


def _for_dataset(options: SceneOptions, dataset: Dataset) -> SceneOptions:
    return options.model_copy(update={"up": options.up or dataset.up, "units": options.units or dataset.units})
