import threading
from types import SimpleNamespace

import pytest
from helpers import WhitePatches, terrain, wait_for

from drone_detect import Detector, InputError
from drone_detect.config import Config
from drone_detect.frame import Frame
from drone_detect.live.runner import LiveRunner
from drone_detect.outputs import recorder
from drone_detect.pipeline import Pipeline

PICTURE = terrain(320, 240)
PICTURE[100:116, 100:108] = 255


class Gated(WhitePatches):
    def __init__(self):
        self.entered, self.gate, self.error = threading.Event(), threading.Event(), None
        self.gate.set()

    def __call__(self, image):
        self.entered.set()
        self.gate.wait()
        if self.error:
            raise self.error
        return super().__call__(image)


class Rig:
    """A link whose messages are frame numbers; a negative one is a bad frame."""

    def __init__(self, folder):
        self.done, self.alerts, self.backend = [], [], Gated()
        pipeline = Pipeline(Config(blind_s=1), Detector(self.backend))
        self.runner = LiveRunner(pipeline, recorder.Recorder(folder), self)

    def decode(self, number):
        if number < 0:
            raise InputError("torn")
        return Frame(PICTURE, number / 100)

    def on_step(self, number, step):
        self.done.append(number)

    def on_alerts(self, alerts):
        self.alerts += alerts

    def silence_reason(self):
        return "quiet"

    def now_s(self):
        return 1e9

    def process(self, *numbers):
        for number in numbers:
            self.runner.submit(number)
            wait_for(lambda number=number: number in self.done)

    def blind_reasons(self):
        return [alert.reason for alert in self.runner.blind.values()]


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path)
    yield rig
    rig.backend.gate.set()
    rig.runner.stop()


def test_the_newest_frame_wins_and_drops_are_counted(rig):
    rig.backend.gate.clear()
    rig.runner.submit(0)
    assert rig.backend.entered.wait(30)
    for number in range(1, 50):
        rig.runner.submit(number)
    rig.backend.gate.set()
    wait_for(lambda: 49 in rig.done)
    rig.runner.stop()
    assert set(rig.done) <= {0, 49}
    report = rig.runner.health.report()
    assert (report["received"], report["dropped"] + report["processed"]) == (50, 50)


def test_a_bad_frame_is_counted_and_the_next_works(rig):
    rig.runner.submit(-1)
    wait_for(lambda: rig.runner.health.report()["bad_frames"] == 1)
    rig.process(1)
    assert rig.runner.health.report()["last_fault"] == "bad frame: torn"


def test_a_failing_detector_is_blind_and_recovers(rig):
    rig.process(0)
    rig.backend.error = RuntimeError("on fire")
    wait_for(
        lambda: rig.runner.submit(1) or any("on fire" in reason for reason in rig.blind_reasons())
    )
    rig.backend.error = None
    rig.process(200)
    wait_for(lambda: not rig.blind_reasons())


def test_silence_is_blind_by_the_frames_own_clock(rig):
    rig.process(500)
    assert wait_for(rig.blind_reasons) == ["quiet"]
    assert (
        6 <= wait_for(lambda: [alert for alert in rig.alerts if alert.time_s < 1e6])[-1].time_s < 60
    )


def test_stopping_ends_the_episodes_on_disk(rig, tmp_path, records):
    rig.process(0, 1, 2, 3)
    rig.runner.stop()
    entries = [alert for alert in records(tmp_path / "alerts.jsonl") if alert["rule"] == "entry"]
    assert [alert["event"] for alert in entries] == ["start", "end"]
    assert (tmp_path / entries[0]["evidence"]).is_file()
    assert len(records(tmp_path / "detections.jsonl")) == 4


def test_a_nearly_full_disk_keeps_the_alerts_and_the_patrol(rig, tmp_path, records, monkeypatch):
    monkeypatch.setattr(recorder.shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    rig.process(0, 1, 2, 3)
    rig.runner.stop()
    assert "only alerts are recorded" in rig.runner.health.report()["last_fault"]
    assert [alert["rule"] for alert in records(tmp_path / "alerts.jsonl")].count("entry") == 2
    assert records(tmp_path / "detections.jsonl") == []
