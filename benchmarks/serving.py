"""The server under load: its throughput, its peak memory, and how soon it takes up a new index.

    python benchmarks/serving.py throughput INDEX IMAGES [--against CHECKOUT]
    python benchmarks/serving.py memory RUN IMAGES [--against CHECKOUT]

`--against` also measures the `tirg` package in another folder, such as an earlier release, which must be
able to open INDEX or RUN. The clients share the machine with the server. `memory` needs Linux.
"""

import argparse
import io
import json
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import numpy as np
from PIL import Image

HERE = Path(__file__).resolve().parents[1]
LARGE_IMAGES, ROUNDS = 24, 5


class Server:
    def __init__(self, process: subprocess.Popen) -> None:
        self._pid, self._clients = process.pid, threading.local()
        self._port = next(
            int(found[1]) for line in process.stderr if (found := re.search(r"\.1:(\d+)", line))
        )

    def ask(self, path: str, body: bytes | None = None) -> bytes:
        """Each thread keeps its connection. A request that fails ends the script."""
        if not hasattr(self._clients, "connection"):
            self._clients.connection = HTTPConnection("127.0.0.1", self._port, timeout=120)
        self._clients.connection.request("GET" if body is None else "POST", path, body)
        response = self._clients.connection.getresponse()
        if response.status != 200:
            raise OSError(response.read().decode())
        return response.read()

    def rate(self, requests: list[tuple[str, bytes | None]], clients: int) -> float:
        with ThreadPoolExecutor(clients) as pool:
            start = time.perf_counter()
            list(pool.map(lambda request: self.ask(*request), requests))
            return len(requests) / (time.perf_counter() - start)

    def peak_gb(self) -> float:
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._pid}/status").read_text())[1]) / 2**20


@contextmanager
def serving(checkout: Path, index: Path) -> Iterator[Server]:
    command = [sys.executable, "-m", "tirg", "serve", index, "--port", "0"]
    with subprocess.Popen(command, cwd=checkout, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()


def tirg(checkout: Path, *arguments: object) -> None:
    subprocess.run(
        [sys.executable, "-m", "tirg", *map(str, arguments)], cwd=checkout, check=True, capture_output=True
    )


def throughput(servers: list[Server], photos: list[Path], texts: list[str]) -> list[str]:
    """Medians of rounds in which the servers take turns. No photo comes twice, so no cache can help."""
    rng, rates = np.random.default_rng(0), []
    searches = [(f"/api/search?{urlencode({'text': rng.choice(texts)})}", p.read_bytes()) for p in photos]
    for start in range(0, 76 * (ROUNDS + 1), 76):
        alone, together = searches[start : start + 12], searches[start + 12 : start + 76]
        rates.append([(server.rate(alone, 1), server.rate(together, 16)) for server in servers])
    medians = np.median(rates[1:], 0)  # The first round warms up.
    return [
        f"1 client {1000 / one:.1f} ms a search, 16 clients {many:.0f} searches/s" for one, many in medians
    ]


def memory(server: Server, png: bytes) -> str:
    idle = server.peak_gb()
    server.rate([(f"/api/image?id=large-{n}.png", None) for n in range(LARGE_IMAGES)], LARGE_IMAGES)
    thumbnails = server.peak_gb()
    server.rate([("/api/search", png.ljust(60 * 2**20, b"\0"))] * 32, 32)
    return f"peak GB: idle {idle:.2f}, 24 thumbnails {thumbnails:.2f}, 32 uploads {server.peak_gb():.2f}"


def reloading(server: Server, search: tuple[str, bytes], update: list[object], manifest: Path) -> str:
    """Four clients search while the index is updated. The time runs from the writing of its manifest."""
    version, searches = json.loads(server.ask("/health"))["version"], 0
    with ThreadPoolExecutor(1) as pool:
        updating = pool.submit(tirg, HERE, *update)
        while json.loads(server.ask("/health"))["version"] == version:
            server.rate([search] * 4, 4)
            searches += 4
            if updating.done():
                updating.result()
        seconds = time.time() - manifest.stat().st_mtime
    return f"a new index was served after {seconds:.1f} s, and none of {searches:,} searches failed"


def write_large_images(photo: Path, folder: Path) -> bytes:
    """24 MP PNGs. They are smooth, so they decode quickly, into as much memory as any other."""
    folder.mkdir()
    Image.open(photo).resize((6000, 4000), Image.Resampling.NEAREST).save(content := io.BytesIO(), "PNG")
    for number in range(LARGE_IMAGES):
        (folder / f"large-{number}.png").write_bytes(content.getvalue())
    return content.getvalue()


def compare_throughput(checkouts: list[Path], index: Path, photos: list[Path]) -> None:
    texts = json.loads((index / "run/texts.json").read_text()) or ["in red", "with long sleeves"]
    with ExitStack() as stack:
        servers = [stack.enter_context(serving(checkout, index)) for checkout in checkouts]
        for checkout, report in zip(checkouts, throughput(servers, photos, texts), strict=True):
            print(f"{checkout}: {report}")


def compare_memory(checkouts: list[Path], run: Path, photos: list[Path]) -> None:
    with TemporaryDirectory() as work:
        index, large = Path(work, "index"), Path(work, "large")
        png, indexing = write_large_images(photos[0], large), ["index", run, large, "--out", index]
        tirg(checkouts[0], *indexing)
        for checkout in checkouts:
            with serving(checkout, index) as server:
                print(f"{checkout}: {memory(server, png)}", flush=True)
        with serving(HERE, index) as server:
            search = "/api/search", shutil.copy(photos[0], large / "new.jpg").read_bytes()
            print(reloading(server, search, indexing, index / "index.json"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["throughput", "memory"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--against", type=Path)
    args = parser.parse_args()
    compare = compare_throughput if args.job == "throughput" else compare_memory
    photos = sorted(args.photos.rglob("*.jp*g"))[:500]
    compare([*filter(None, [args.against]), HERE], args.folder.resolve(), photos)


if __name__ == "__main__":
    main()
