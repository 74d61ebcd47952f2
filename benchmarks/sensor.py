"""Walking against climbing stairs, across accelerometer data sets.

    python benchmarks/sensor.py --data DATA
    python benchmarks/sensor.py --data DATA --datasets pamap2 mhealth wharf

DATA holds a folder for each data set, named as in --datasets, with the publisher's
archive or files. Scores are balanced accuracy in %, ± the standard deviation of seeds.
"""

import argparse
from functools import partial
from pathlib import Path

import sensor_recommended as recommended
import sensor_thesis as thesis
import sklearn
from sensor_data import NAMES, load_task

TWO_WAYS = ("walking", "ascending_stairs")
THREE_WAYS = (*TWO_WAYS, "descending_stairs")
PARTS = {
    "matrices": thesis.transfer_matrices,
    "sweep": thesis.frequency_sweep,
    "second": thesis.second_dataset,
    "recommended": partial(recommended.leave_one_out, models=recommended.SEARCHED),
    "three-classes": partial(recommended.leave_one_out, models=recommended.DEFAULTS),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--datasets", nargs="+", choices=NAMES, default=NAMES[:3])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    if len(set(args.datasets)) < 3 or args.seeds < 2:
        parser.error("give at least three data sets and two seeds")

    sklearn.set_config(enable_metadata_routing=True)
    two_way_task = load_task(args.data, args.datasets, TWO_WAYS)
    for part in args.parts:
        print(f"\n### {part}\n", flush=True)
        if part != "three-classes":
            task = two_way_task
        elif "mhealth" in args.datasets:
            print("Skipped: MHEALTH has no label for descending stairs.")
            continue
        else:
            task = load_task(args.data, args.datasets, THREE_WAYS)
        table = PARTS[part](task, range(args.seeds))
        print(table.to_markdown(index=False), flush=True)


if __name__ == "__main__":
    main()
