"""Give H&M's table and its triplets one split, so that retrievers trained on either can be compared.

    python benchmarks/split_products.py HM OUT

Every third product is tested. OUT gets both files, each with a `split` column, and a link to the images.
"""

import argparse
import csv
from pathlib import Path


def read(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines))


def write(file: Path, rows: list[dict[str, str]]) -> None:
    with file.open("w", encoding="utf-8", newline="") as lines:
        writer = csv.DictWriter(lines, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("hm", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    articles, triplets = read(args.hm / "articles.csv"), read(args.hm / "colourways.csv")
    tested = set(sorted({row["product_code"] for row in articles})[::3])
    side = {row["article_id"]: "test" if row["product_code"] in tested else "train" for row in articles}
    args.out.mkdir(parents=True)
    (args.out / "images").symlink_to(args.hm.resolve() / "images")
    write(args.out / "articles.csv", [row | {"split": side[row["article_id"]]} for row in articles])
    write(args.out / "colourways.csv", [row | {"split": side[Path(row["source"]).stem]} for row in triplets])


if __name__ == "__main__":
    main()
