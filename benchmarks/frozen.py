"""Training over a frozen pair's cached features, against passing each batch through its towers.

    python benchmarks/frozen.py ROOT

ROOT is in Fashion200k's layout; 256 of its training images are used. An epoch through the towers is timed
at its cheapest, as the forward pass alone over each image and each text, which a first launch makes.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import tirg.storage.cache
from tirg.config import load_config
from tirg.retrievers.base import Session
from tirg.storage.events import EventWriter
from tirg.types import Split

IMAGES, BATCH = 256, 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", type=Path)
    parser.add_argument("--model", default="google/siglip-base-patch16-224")
    args = parser.parse_args()
    keys = [f"model.backbone={args.model}", f"model.text_encoder={args.model}", "model.frozen=true"]
    keys += [f"data.root={args.root}", f"train.steps={IMAGES // BATCH}", f"train.batch={BATCH}"]
    config = load_config("fashion200k.yaml", [*keys, "train.head_updates=0"])
    whole = config.data.create().read("train")
    split, epochs = Split(whole.items[:: len(whole.items) // IMAGES][:IMAGES], rule=whole.rule), []
    with TemporaryDirectory() as work:
        tirg.storage.cache.cache_folder = lambda: Path(work)  # An empty cache of features.
        for _ in ("cold", "cached"):
            retriever, spent = config.retriever.create(), []

            def timed_reader(network, images, reader=retriever._reader, spent=spent):
                assert network.image.digest != network.text.digest  # These are computed once in a launch.
                start = perf_counter()
                read = reader(network, images)
                spent.append(perf_counter() - start)
                return read

            retriever._reader = timed_reader
            session = Session(Path(work), EventWriter(Path(work)))
            epochs.append(retriever.fit(split, session)["seconds"] + spent[0])
    print(f"through the towers {epochs[0]:.1f} s, cached {epochs[1]:.2f} s: {epochs[0] / epochs[1]:.0f}×")


if __name__ == "__main__":
    main()
