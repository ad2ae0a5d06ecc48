import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# No test may ask a cloud's metadata service, or pick up real credentials.
os.environ.update(
    NO_GCE_CHECK="true",
    GCE_METADATA_HOST="127.0.0.1:9",
    GCE_METADATA_IP="127.0.0.1:9",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="test-key",
    AWS_SECRET_ACCESS_KEY="test-secret-key",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    STORAGE_EMULATOR_HOST="http://127.0.0.1:9",
    TF_CPP_MIN_LOG_LEVEL="2",
)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("helpers")


@pytest.fixture(scope="session")
def samples():
    if not os.environ.get("SHARDBEAM_SAMPLES"):
        pytest.skip("SHARDBEAM_SAMPLES does not name the folder of sample images")
    return Path(os.environ["SHARDBEAM_SAMPLES"]).resolve()


@pytest.fixture(scope="session")
def tf():
    import tensorflow

    return tensorflow


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def source(tmp_path):
    """Two splits of two classes: 24 training and 8 validation images."""
    from helpers import make_tree

    counts = {"train/cat": 12, "train/dog": 12, "val/cat": 4, "val/dog": 4}
    return make_tree(tmp_path / "source", counts)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)
