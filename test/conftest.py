import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from drone_detect import Detector
from drone_detect.sources.images import read_image

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("helpers")


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real drone pictures in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def street(data):
    """A real colour picture, 1360x765, with people and cars."""
    return read_image(sorted((data / "visdrone/holdout/images").iterdir())[1])


@pytest.fixture(scope="session")
def rgb():
    return Detector("rgb", device="cpu")


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "drone_detect", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def records():
    return lambda path: [json.loads(line) for line in path.read_text().splitlines()]
