"""shardbeam in a real Jupyter kernel, and in IPython's terminal."""

import os
import subprocess
import sys

import psutil
import pytest
from helpers import labels, make_tree, put, wait_for
from jupyter_client import KernelManager


@pytest.fixture
def kernel(tmp_path):
    manager = KernelManager(transport="ipc", ip=str(tmp_path / "kernel"))
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    manager.start_kernel(cwd=tmp_path, env={**os.environ, "PATH": path, "HOME": str(tmp_path)})
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(60)
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def run_cell(kernel, code):
    """What the cell showed, by kind of message."""
    shown = {}

    def collect(message):
        shown.setdefault(message["msg_type"], []).append(message["content"])

    kernel[1].execute_interactive(code, output_hook=collect, timeout=120)
    return shown


@pytest.mark.parametrize("pandas", ["installed", "missing"])
def test_convert_shows_a_bar_and_nothing_else(kernel, source, out, pandas):
    if pandas == "missing":
        run_cell(kernel, "import sys; sys.modules['pandas'] = None")
    cell = f"import shardbeam; shardbeam.convert({str(source)!r}, {str(out)!r})['classes']"
    shown = run_cell(kernel, cell)
    assert shown.keys() == {"status", "execute_input", "stream", "execute_result"}
    assert shown["execute_result"][0]["data"] == {"text/plain": "['cat', 'dog']"}
    assert "| 32/32 [" in "".join(stream["text"] for stream in shown["stream"])
    assert len(labels(out)) == 32

    (error,) = run_cell(kernel, "shardbeam.convert('nowhere', 'x')")["error"]
    assert (error["ename"], "does not exist" in error["evalue"]) == ("ShardbeamError", True)
    shown = run_cell(kernel, "import sys; 'apache_beam' in sys.modules")
    assert shown["execute_result"][0]["data"]["text/plain"] == "False"


def test_a_dataset_and_its_report_show_themselves(kernel, source, out, browser):
    hostile = "<img src=x onerror=document.title=1>"
    put(source, f"train/{hostile}/0.jpg")
    run_cell(kernel, f"import shardbeam; shardbeam.convert({str(source)!r}, {str(out)!r})")
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))

    def show(call):
        (result,) = run_cell(kernel, f"shardbeam.{call}({str(out)!r})")["execute_result"]
        page.set_content(result["data"]["text/html"])

    show("open_dataset")
    text = page.inner_text("body")
    assert all(part in text for part in ("train: 25 images", "val: 8 images", "3 classes", hostile))
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 16
    show("report")
    assert "Classes (3)" in page.frame_locator("iframe").locator("body").inner_text()
    assert (page.title(), [url for url in requests if not url.startswith("data:")]) == ("", [])


def test_an_interrupt_stops_the_job(kernel, tmp_path, out):
    source, (manager, client) = make_tree(tmp_path / "s", {"a": 400}), kernel
    client.execute(f"import shardbeam; shardbeam.convert({str(source)!r}, {str(out)!r}, size=3000)")
    wait_for(lambda: list(out.glob("_staging/*")))
    processes = psutil.Process(manager.provisioner.pid).children(recursive=True)
    manager.interrupt_kernel()
    assert client.get_shell_msg(timeout=30)["content"]["ename"] == "KeyboardInterrupt"
    wait_for(lambda: not [p for p in processes if p.is_running() and p.status() != "zombie"])
    assert len(processes) > 1 and not (out / "manifest.json").exists()


def test_convert_in_ipythons_terminal(source, out, tmp_path):
    code = f"import shardbeam; shardbeam.convert({str(source)!r}, {str(out)!r})"
    env = {**os.environ, "HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "IPython", "-c", code], check=True, env=env)
    assert len(labels(out)) == 32
