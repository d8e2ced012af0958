"""What `crowdnet serve` is started with: its site file and its token."""

from pathlib import Path

import pytest
from helpers import examples_in
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sites import ZONES

from crowdnet import InputError
from crowdnet.commands.serve import serve
from crowdnet.service.monitor import Monitor
from crowdnet.service.site_file import read_site

URL = "rtsp://viewer:hunter2@camera/stream"
CLEAN = f"cameras:\n  Café:\n    url: {URL}\n    capacity: {{count: 40}}\n    alert_after: 1min\n"


def read(text, encoding="utf-8"):
    Path("site.yaml").write_bytes(text.encode(encoding))
    return read_site(Path("site.yaml"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace(": ", ":\N{NO-BREAK SPACE}"), "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace("  ", "\t"), "utf-16"),
        (CLEAN.replace("cameras", "Cameras").replace("url", "URL") + "mqtt:\n", "cp1252"),
        (f"alert-after: 60\ncameras:\n- name: Café\n  url: {URL}\n  capacity: '40'", "utf-8"),
        (
            f"x-all: &a {{capacity: 40, alert_after: 60}}\ncameras:\n Café: {{<<: *a, url: {URL}}}",
            "utf-8",
        ),
    ],
)
def test_files_as_people_save_them(text, encoding):
    site = read(text, encoding)
    (camera,) = site.cameras
    assert (camera.name, camera.capacity, camera.alert_after) == ("Café", {"": 40}, 60)
    assert (camera.source.secret, camera.source.shown) == (URL, "rtsp://camera/stream")
    assert site.mqtt is None
    assert "hunter2" not in repr(site)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("    capasity: 4", "did you mean `capacity`"),
        ("    capacity: many", "whole number"),
        ("    capacity: {hall: 3}", 'no zone "hall"'),
        ("    capacity: {count: 3", "not valid YAML"),
        ("    model: gone.onnx", "no such file"),
        ("    model: site.yaml", "not a crowdnet model"),
        ("    zones: site.yaml", "site.yaml"),
        ("    rotate: 45", "90, 180 or 270"),
        ("    aspect: wide", "16:9"),
        ("    alert_after: soon", "30s"),
        (f"    url: {URL}", "twice"),
        (f"    url:{URL}", "not valid YAML"),
        (f"    {URL}: 3", "not a setting"),
        (f"  LOBBY: {URL}", "two cameras"),
        (f"  {URL}: {URL}", "needs a `name`"),
        ("  ../up: rtsp://camera", "needs a `name`"),
        ("  yard: {capacity: 3}", "needs a `url`"),
        ("  yard: viewer:hunter2@camera/stream", "starts with rtsp://"),
        ("  yard: ftp://viewer:hunter2@camera", "starts with rtsp://"),
        ("  yard: rtsp://viewer:${NOT_SET}@camera", "NOT_SET"),
        ("  capacity: 4", "indentation"),
        ("mqtt: user:hunter2@localhost", "mqtt://localhost"),
        ("mqtt: mqtt://user:hunter2#@localhost", "mqtt://localhost"),
        ("mqtt: mqtt://localhost/a+b", "topic"),
        ("webhook: [a, b]", "one value"),
    ],
)
def test_a_mistake_names_its_line_and_no_password(line, words):
    with pytest.raises(InputError, match=r"^site\.yaml, line 4: ") as error:
        Monitor(read(f"cameras:\n  lobby:\n    url: {URL}\n{line}\n"))
    assert words in str(error.value)
    assert "hunter2" not in str(error.value)
    assert [file.name for file in Path().iterdir()] == ["site.yaml"]


def test_variables_hold_a_password_or_a_whole_address(monkeypatch):
    monkeypatch.setenv("PASSWORD", "a/b#c")
    monkeypatch.setenv("WHOLE", "https://hooks.example/T0/secret")
    site = read("cameras:\n  a: ${WHOLE}\nmqtt: mqtt://u:${PASSWORD}@host/shop\nwebhook: ${WHOLE}")
    assert site.cameras[0].source.secret == site.webhook.secret == "https://hooks.example/T0/secret"
    assert site.mqtt.secret == "mqtt://u:a%2Fb%23c@host/shop"
    shown = site.cameras[0].source.shown, site.mqtt.shown, site.webhook.shown
    assert shown == ("${WHOLE}", "mqtt://host", "https://hooks.example")


def test_the_example_in_the_docs(monkeypatch):
    monkeypatch.setenv("LOBBY_PASSWORD", "x")
    Path("lobby").mkdir()
    Path("lobby/model.onnx").touch()
    Path("lobby/zones.yaml").write_text(ZONES)
    site = read(examples_in("serving.md", "yaml")[0])
    assert site.cameras[0].capacity == {"": 40, "queue": 8}


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text(":-[]{}&*!<\"'#$ \n\0a", max_size=4))
def test_any_slip_is_read_or_refused_in_words(place, length, typed):
    try:
        assert read(CLEAN[:place] + typed + CLEAN[place + length :]).cameras
    except InputError as error:
        assert str(error).startswith("site.yaml")  # noqa: PT017
        assert "hunter2" not in str(error)  # noqa: PT017


@pytest.mark.parametrize(("token", "words"), [("", "others could see"), ("short", "guessed")])
def test_another_host_needs_a_token(monkeypatch, token, words):
    monkeypatch.setenv("CROWDNET_TOKEN", token)
    with pytest.raises(InputError, match=words):
        serve(Path("missing.yaml"), "0.0.0.0", 0, "cpu")
