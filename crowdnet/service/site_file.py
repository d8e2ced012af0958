"""Read a site file. A mistake names its line, and no message holds a password."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from crowdnet.addresses import has_scheme, is_address, redact, with_secrets
from crowdnet.errors import InputError, reachable
from crowdnet.inference.sources import is_webcam
from crowdnet.inference.thinning import Every
from crowdnet.media.files import read_text
from crowdnet.media.mounting import Mounting

MAX_CAMERAS, MAX_BYTES = 2000, 2_000_000
ALERT_AFTER = 10.0
_SITE_KEYS = ("cameras", "mqtt", "webhook", "alert_after")
_CAMERA_KEYS = ("url", "model", "zones", "capacity", "rotate", "aspect", "alert_after")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
# A camera's name is a part of a web address, of an MQTT topic and of a path.
_NAME = re.compile(r"(?!\.)[^/\\+#:]{1,60}")


@dataclass(frozen=True)
class Address:
    secret: str = field(repr=False)
    shown: str


@dataclass(frozen=True)
class CameraSettings:
    name: str
    source: Address | Path
    labels: Path
    """The folder of its editor."""
    zones: Path
    """If the site file names none, it is the editor's, and need not exist yet."""
    model: Path | None = None
    capacity: dict[str, float] = field(default_factory=dict)
    """For each zone, with "" for the whole frame."""
    mounting: Mounting = field(default_factory=Mounting)
    alert_after: float = ALERT_AFTER
    places: dict[str, str] = field(default_factory=dict)
    """The file and line of each setting, for mistakes that show only once its file is read."""
    names_zones: bool = False
    """Whether the site file names its zone file, which then must exist."""


@dataclass(frozen=True)
class Site:
    path: Path
    cameras: list[CameraSettings]
    mqtt: Address | None = None
    webhook: Address | None = None

    @property
    def history(self) -> Path:
        return self.path.with_name(f"{self.path.stem}.sqlite")


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read_site(path: Path) -> Site:
    if not reachable(path).is_file():
        raise InputError(f"{redact(str(path))}: no such site file; docs/serving.md has an example")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: over {MAX_BYTES // 10**6} MB, so not a site file")
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
    try:
        root = yaml.compose(text.expandtabs(2), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        if error.context_mark and not (error.context or "").startswith("while parsing a block"):
            mark = error.context_mark  # where the bracket, the quote or the key began
        # What the parser quotes at length may be a part of a password.
        problem = re.sub(r"'[^<'][^']+'", "...", error.problem or "")
        line = mark.line + 1 if mark else 1
        advice = "; indent with spaces alone" if "\t" in text else ""
        raise InputError(f"{path}, line {line}: not valid YAML ({problem}){advice}") from None
    except yaml.YAMLError, RecursionError:
        raise InputError(f"{path}: not a YAML file") from None
    if root is None:
        raise InputError(f"{path}: empty; list the site's `cameras`, each with its `url`")
    top = _Value(path, root, root)
    settings = top.settings(_SITE_KEYS)
    after = _seconds(settings.get("alert_after"), ALERT_AFTER)
    cameras = [_camera(*named, after) for named in _named(settings.get("cameras"), top)]
    mqtt = _server(settings.get("mqtt"), "mqtt", "mqtt://localhost")
    webhook = _server(settings.get("webhook"), "http", "http://localhost:9000/alerts")
    return Site(path, cameras, mqtt, webhook)


@dataclass(frozen=True)
class _Value:
    path: Path
    key: yaml.Node
    node: yaml.Node

    @property
    def name(self) -> str:
        return self.key.value.strip() if isinstance(self.key.value, str) else ""

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.key.start_mark.line + 1}"

    @property
    def is_text(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode)

    @property
    def is_empty(self) -> bool:
        return self.is_text and self.node.value.strip().lower() in ("", "~", "null")

    def mistake(self, text: str) -> InputError:
        return InputError(f"{self.place}: {text}")

    def typed(self) -> str:
        if not self.is_text:
            raise self.mistake(f"`{self.name}` takes one value")
        for variable in _VARIABLE.findall(self.node.value):
            if variable not in os.environ:
                raise self.mistake(f"set the environment variable {variable}")
        return str(self.node.value).strip()

    def text(self) -> str:
        return _VARIABLE.sub(lambda found: os.environ[found[1]], self.typed())

    def address(self) -> str:
        """A variable at the start holds an address. Any other holds a part, which is escaped."""
        return re.sub(f"^{_VARIABLE.pattern}", lambda found: os.environ[found[1]], self.typed())

    def file(self) -> Path:
        path = self.path.parent / Path(self.text()).expanduser()
        try:
            if reachable(path).is_file():
                return path
            fault = "no such file"
        except PermissionError:  # its message would show what a variable holds
            fault = "Permission denied"
        raise self.mistake(f"{redact(self.typed())}: {fault}")

    def entries(self, merges: int = 0) -> list[_Value]:
        """Those of a mapping, after any that `<<` brings in and it does not replace."""
        if not isinstance(self.node, yaml.MappingNode) or merges > 8:
            raise self.mistake("expected `name: value` entries, with a space after each colon")
        own: dict[str, _Value] = {}
        for entry in (_Value(self.path, *pair) for pair in self.node.value):
            if own.setdefault(entry.name, entry) is not entry:
                raise entry.mistake(f'"{_quotable(entry.name)}" is here twice')
        merged = own.pop("<<").entries(merges + 1) if "<<" in own else []
        return [*(entry for entry in merged if entry.name not in own), *own.values()]

    def settings(self, known: tuple[str, ...]) -> dict[str, _Value]:
        settings: dict[str, _Value] = {}
        for entry in self.entries():
            key = re.sub(r"[- ]", "_", entry.name.lower())
            if key.startswith("x_"):  # a place for anchors, as in a compose file
                continue
            if key not in known:
                close = get_close_matches(key, known, 1)
                advice = f"did you mean `{close[0]}`?" if close else f"use {', '.join(known)}"
                raise entry.mistake(f'"{_quotable(entry.name)}" is not a setting here; {advice}')
            if settings.setdefault(key, entry) is not entry:
                raise entry.mistake(f'"{key}" is here twice')
        return {key: entry for key, entry in settings.items() if not entry.is_empty}


def _quotable(text: str) -> str:
    """An address that was typed in the wrong place may be cut short, and so escape redaction."""
    return re.sub(r"(?s)[:@=].*", "...", text)[:60]


def _named(cameras: _Value | None, top: _Value) -> Iterator[tuple[str, _Value, dict[str, _Value]]]:
    if cameras is None or not cameras.node.value:
        raise (cameras or top).mistake("list the site's `cameras`, each with its `url`")
    is_list = isinstance(cameras.node, yaml.SequenceNode)
    entries = [_Value(top.path, n, n) for n in cameras.node.value] if is_list else cameras.entries()
    if len(entries) > MAX_CAMERAS:
        raise cameras.mistake(f"over {MAX_CAMERAS} cameras; give each part of the site a file")
    taken = set()
    for entry in entries:
        if is_list:
            settings = entry.settings(("name", *_CAMERA_KEYS))
            name = settings.pop("name").text() if "name" in settings else ""
        else:
            settings = {"url": entry} if entry.is_text else entry.settings(_CAMERA_KEYS)
            name = entry.name
            if entry.is_text and name.lower() in (*_SITE_KEYS, *_CAMERA_KEYS):
                raise entry.mistake(f"`{name}` is a setting, not a camera; check its indentation")
        if not _NAME.fullmatch(name) or not name.isprintable():
            raise entry.mistake(
                "a camera needs a `name` of up to 60 characters, without / \\ + # : or a first dot"
            )
        if name.casefold() in taken:
            raise entry.mistake(f'two cameras are called "{name}"; rename one')
        taken.add(name.casefold())
        yield name, entry, settings


def _camera(name: str, entry: _Value, settings: dict[str, _Value], after: float) -> CameraSettings:
    if "url" not in settings or settings["url"].is_empty:
        raise entry.mistake(f'the camera "{name}" needs a `url`')
    labels = entry.path.parent / "labels" / name
    limits = _limits(settings.get("capacity"))
    return CameraSettings(
        name,
        _source(settings["url"]),
        labels,
        settings["zones"].file() if "zones" in settings else labels / "zones.yaml",
        settings["model"].file() if "model" in settings else None,
        {zone: _people(limit) for zone, limit in limits.items()},
        _mounting(settings.get("rotate"), settings.get("aspect")),
        _seconds(settings.get("alert_after"), after),
        {"zones": entry.place, "model": entry.place}
        | {key: value.place for key, value in settings.items()}
        | {f"capacity of {zone}": limit.place for zone, limit in limits.items()},
        "zones" in settings,
    )


def _source(url: _Value) -> Address | Path:
    address = url.address()
    if re.match(r"(?i)(rtsp|http)s?://[^/]", address) or is_webcam(address):
        return Address(address, redact(url.typed()))
    if has_scheme(address) or is_address(address):
        raise url.mistake("a camera's address starts with rtsp:// or http://")
    return url.file()


def _server(value: _Value | None, scheme: str, example: str) -> Address | None:
    """Only its host is ever shown, since the path of a webhook is often its password."""
    if value is None:
        return None
    address = with_secrets(value.address())
    try:
        parts = urlsplit(address)
        is_sound = parts.scheme in (scheme, f"{scheme}s") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound:
        raise value.mistake(f"`{value.name}` takes an address such as {example}")
    rest = address.partition(parts.netloc)[2]
    if scheme == "mqtt" and not re.fullmatch(r"[\w/-]*", rest, re.ASCII):
        raise value.mistake(
            "only a topic of letters, digits, - and _ may follow the broker; "
            "put a password with other characters in a ${VARIABLE}"
        )
    host = "..." if "@" in rest else parts.netloc.rpartition("@")[2]
    return Address(address, f"{parts.scheme}://{host}")


def _limits(capacity: _Value | None) -> dict[str, _Value]:
    if capacity is None or capacity.is_text:
        return {"": capacity} if capacity else {}
    return {"" if each.name.lower() == "count" else each.name: each for each in capacity.entries()}


def _people(limit: _Value) -> int:
    if not (number := re.fullmatch(r"([0-9]{1,9})(\.0)?", limit.text())):
        raise limit.mistake("a capacity is a whole number of people, as in {count: 40, queue: 8}")
    return int(number[1])


def _seconds(value: _Value | None, default: float) -> float:
    if value is None:
        return default
    if re.fullmatch(r"0+ ?s?", text := value.text()):
        return 0.0
    try:
        return Every.of(f"{text}s" if text[-1:].isdecimal() else text).seconds or default
    except InputError:
        raise value.mistake(f"`{value.name}` takes a time, such as 30s or 5min") from None


def _mounting(rotate: _Value | None, aspect: _Value | None) -> Mounting:
    if rotate and not re.fullmatch(r"-?(0|90|180|270)", rotate.text()):
        raise rotate.mistake("`rotate` takes 90, 180 or 270")
    degrees, shape = int(rotate.text()) if rotate else 0, aspect.text() if aspect else None
    with at(aspect.place if aspect else ""):
        return Mounting.of(degrees, shape)
