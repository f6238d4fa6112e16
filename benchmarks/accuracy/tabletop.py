"""Score and time --tabletop on labelled frames of the Object Segmentation Database (Richtsfeld et al. 2012).

python benchmarks/accuracy/tabletop.py RUN --class box=learn0.pcd,learn2.pcd --class round=learn33.pcd

Each frame holds objects of one class. Its field `label` is 20 to 29 on the first object, 30 to 39 on the next.
"""

import argparse
import statistics
import time

import numpy as np

import pyptk


def milliseconds(job, *arguments, **options) -> float:
    """The median of nine."""
    seconds = []
    for _ in range(9):
        start = time.perf_counter()
        job(*arguments, **options)
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("--class", dest="classes", action="append", required=True, metavar="NAME=FILE,...")
    arguments = parser.parse_args()

    predict = pyptk.load(arguments.run).predict
    overlaps, named, alone, whole, from_file = [], [], [], [], []
    for name, _, paths in (text.partition("=") for text in arguments.classes):
        for path in paths.split(","):
            cloud = pyptk.read(path)
            truth, found = cloud.fields["classification"] // 10, predict(cloud.positions, tabletop=True)
            for number in np.unique(truth[truth > 1]):
                shared = np.array([(truth[one.indices] == number).sum() for one in found])
                ious = shared / ((truth == number).sum() + np.array([len(one.indices) for one in found]) - shared)
                best = found[ious.argmax()] if shared.any() else None
                overlaps.append(ious.max(initial=0))
                named.append(best is not None and best.label == name)
                print(f"{path} object {number - 1}: IoU {overlaps[-1]:.2f}, {best}")
            alone += [milliseconds(predict, cloud.positions[one.indices]) for one in found]
            whole.append(milliseconds(predict, cloud.positions, tabletop=True))
            from_file.append(milliseconds(predict, path, tabletop=True))

    print(f"Of {len(named)} objects, {sum(named)} are named rightly.")
    print(f"IoU: above 0.8 for {sum(iou > 0.8 for iou in overlaps)}, least {min(overlaps):.2f}")
    for title, times in {"one object": alone, "a frame": whole, "a frame's file": from_file}.items():
        print(f"{title}: {min(times):.1f} to {max(times):.1f} ms, median {statistics.median(times):.1f}")


if __name__ == "__main__":
    main()
