import re
import shutil
import subprocess
import sys

import pytest

import tirg
from tests.fixtures import ROOT

MARKUP = "<img src=x onerror=alert(1)> a b"


@pytest.fixture(scope="package")
def server(trained, fashion, table, tmp_path_factory):
    """The address of `tirg serve`, over photos whose titles are markup. One photo is not indexed."""
    folder = tmp_path_factory.mktemp("served")
    photos = shutil.copytree(fashion / "women", folder / "photos")
    (folder / "t.csv").write_text(table.read_text().replace(",A ", f",{MARKUP} "))
    tirg.index(trained, photos, folder / "index", table=folder / "t.csv", image_column="sku")
    shutil.copy(photos / "test/red-bar-0.jpeg", photos / "private.jpeg")
    command = [sys.executable, "-m", "tirg", "serve", folder / "index", "--port", "0"]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(
                found[0] for line in process.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line))
            )
        finally:
            process.terminate()
