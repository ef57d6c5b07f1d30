import io
import os
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from PIL import Image

from attempts.offline.manifest import Manifest
from costledger.errors import Invalid
from tests.offline.conftest import HEADER, read_json
from tests.support.cast import command

ROWS = 'a,"Two\nlines, and ""quotes""",0,0,0,0,1,0\nb,Привет 你好,0,0,0,0,0,0\nc,Привет  你好,0,0,0,0,0,0\nd,Unscored,-1,-1,-1,-1,-1,-1\n'


def picture(shade, size=(300, 300), format="JPEG"):
    encoded = io.BytesIO()
    Image.new("RGB", size, (shade, 255 - shade, 0)).save(encoded, format)
    return encoded.getvalue()


def entries(root):
    return sorted(Manifest(root).entries(), key=lambda entry: entry.id)


@pytest.mark.parametrize(
    "content",
    [
        HEADER + ROWS,
        "\ufeff" + (HEADER + ROWS).replace("\n", "\r\n"),
        "Exported comments\n\n" + re.sub(",(?! )", ";", HEADER.upper() + ROWS) + ";;;\n",
    ],
)
def test_text_as_people_save_it(root, content):
    Path("text.csv").write_bytes(content.encode())
    command("benchmark", "prepare", "--text", "text.csv")
    assert [(e.id, e.text, e.label) for e in entries(root)] == [
        ("text:a", 'Two\nlines, and "quotes"', True),
        ("text:b", "Привет 你好", False),
    ]
    assert "Jigsaw" in read_json(root / "sources.json")["credits"][0]


def test_the_sample_follows_the_seed_and_not_the_files_order():
    def prepare(numbers, seed):
        Path("own.csv").write_text("n,body,bad\n" + "".join(f"{n},Post {n},yes\n" for n in numbers))
        columns = ("--id-column", "n", "--text-column", "body", "--label-columns", "bad")
        return command(
            "benchmark",
            "prepare",
            "--text",
            "own.csv",
            *columns,
            "--text-cases",
            10,
            "--seed",
            seed,
        )

    assert prepare(range(99), 1) == prepare(reversed(range(99)), 1) != prepare(range(99), 2)


def test_images_are_deduplicated_and_fitted(root):
    files = {
        "Spam/a.gif": picture(1, (2000, 100), "GIF"),
        "ham/b.jpg": picture(2),
        "ham/copy.jpg": picture(2),
        "ham/bad.jpg": b"?",
    }
    for name, data in files.items():
        Path("pictures", name).parent.mkdir(parents=True, exist_ok=True)
        Path("pictures", name).write_bytes(data)
    command("benchmark", "prepare", "--images", "pictures")
    spam, ham = entries(root)
    assert (spam.label, Image.open(root / "assets" / spam.images[0]).size) == (True, (1568, 280))
    assert (ham.label, (root / "assets" / ham.images[0]).read_bytes()) == (False, picture(2))


class Ranges(BaseHTTPRequestHandler):
    def do_GET(self):
        data, (first, last) = self.server.data, map(int, self.headers["Range"][6:].split("-"))
        body = data[first : last + 1] if self.server.honours_ranges else b"the whole file"
        self.send_response(206 if self.server.honours_ranges else 200)
        self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
        self.end_headers()
        self.wfile.write(body)
        self.server.sent += len(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def remote():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for number in range(6):
            archive.writestr(f"images/Q{number}.jpg", picture(number * 20))
            archive.writestr(f"images/R{number}.jpg", picture(number * 20 + 10))
            archive.writestr(f"images/unused{number}.jpg", os.urandom(2_000_000))
    Path("pairs.csv").write_text("".join(f"Q{n},R{n}\n" for n in range(5)) + "Q5,\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.data, server.honours_ranges, server.sent = content.getvalue(), True, 0
        url = f"http://127.0.0.1:{server.server_port}/images.zip"
        server.prepare = lambda: command(
            "benchmark", "prepare", "--pairs", "pairs.csv", "--archives", url, "--pair-cases", 10
        )
        yield server
        server.shutdown()


def test_pairs_come_from_a_remote_zip_by_byte_range(remote, root, sandbox):
    assert remote.prepare().startswith("pair\t5 positive\t5 negative")
    assert all(entry.label == (entry.id[6] == entry.id[9]) for entry in entries(root))
    assert remote.sent < len(remote.data) / 10
    command("benchmark", "run", "--base-url", sandbox.url, "--authorize")
    assert [list(asked.payload["assets"]) for asked in sandbox.seen] == [
        ["<image1>", "<image2>"]
    ] * 10


def test_a_server_that_ignores_ranges(remote):
    remote.honours_ranges = False
    with pytest.raises(Invalid, match="ignores byte ranges"):
        remote.prepare()


def test_a_member_with_a_wrong_crc(remote, root):
    remote.data = remote.data.replace(b"JFIF", b"JFIX", 1)
    with pytest.raises(Invalid, match=r"images/Q0\.jpg is damaged: Bad CRC"):
        remote.prepare()
    assert not Manifest(root).path.exists()
