import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kdd98.cup import download

FILES = {name: f"the content of {name}".encode() for name in download.SUMS}


@pytest.fixture
def serve(monkeypatch):
    """Point the mirrors at folders of a loopback server: good, absent, wrong or cut. Returns the requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            _, mirror, name = self.path.split("/")
            body = b"something else" if mirror == "wrong" else FILES[name]
            self.send_response(404 if mirror == "absent" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:5] if mirror == "cut" else body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "SUMS", {name: hashlib.sha256(FILES[name]).hexdigest() for name in FILES})

    def mirrors(*names):
        monkeypatch.setattr(
            download, "MIRRORS", [f"http://127.0.0.1:{server.server_port}/{n}/" for n in names]
        )
        return requests

    mirrors("absent")
    yield mirrors
    server.shutdown()
    server.server_close()


def test_files_are_fetched_once_and_the_terms_are_shown(serve, tmp_path, capsys):
    requests = serve("good")
    files = download.fetch_cup(tmp_path / "new")
    assert [path.read_bytes() for path in files] == list(FILES.values())
    assert "national veterans organization" in capsys.readouterr().err
    assert download.fetch_cup(tmp_path / "new") == files and len(requests) == 3
    files.targets.write_text("damaged")
    assert download.fetch_cup(tmp_path / "new").targets.read_bytes() == FILES["valtargt.txt"]


@pytest.mark.parametrize("fault", ["absent", "wrong", "cut"])
def test_a_failure_leaves_no_file_and_the_next_mirror_is_tried(serve, tmp_path, fault):
    serve(fault)
    with pytest.raises(OSError, match="by hand") as error:
        download.fetch_cup(tmp_path)
    assert str(tmp_path) in str(error.value) and not list(tmp_path.iterdir())
    serve(fault, "good")
    assert download.fetch_cup(tmp_path).learning.read_bytes() == FILES["cup98lrn.zip"]
