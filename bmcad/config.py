"""The config file, as frozen and validated settings."""

import difflib
import ipaddress
import re
import tomllib
import typing
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    model_validator,
)

from bmcad.errors import BmcadError
from bmcad.rano.criteria import Criteria

Kind = Literal["seg", "sr", "picture", "rtstruct", "pdf", "prior", "difference"]


def _port(value: Any) -> Any:
    if isinstance(value, bool) or not str(value).strip().isdecimal() or not 1 <= int(value) <= 65535:
        raise ValueError("a port is 1 to 65535")
    return value


def _ae_title(value: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", value):
        raise ValueError("an AE title is 1 to 16 ASCII characters, with no backslash")
    return value


def _beside_config(value: Path, info: ValidationInfo) -> Path:
    return Path(info.context or ".") / value.expanduser()


def _listed(value: Any) -> Any:
    return [part for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Port = Annotated[int, BeforeValidator(_port)]
AeTitle = Annotated[str, AfterValidator(_ae_title)]
File = Annotated[Path, AfterValidator(_beside_config)]
Positive = Annotated[float, Field(gt=0, le=1e7)]
Name = Annotated[str, Field(min_length=1)]
Network = Annotated[
    ipaddress.IPv4Network | ipaddress.IPv6Network,
    BeforeValidator(lambda v: ipaddress.ip_network(str(v).strip(), False)),
]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, allow_inf_nan=False, defer_build=True
    )


class Tls(Section):
    certificate: File | None = None
    key: File | None = None
    ca: File | None = None
    """Who may have signed the other side's certificate."""


class Node(Section):
    ae_title: AeTitle = "BMCAD"
    host: Name = "127.0.0.1"
    port: Port = 11112
    data_dir: File = Path("/var/lib/bmcad")
    quiet_seconds: Positive = 30
    incomplete_seconds: Positive = 600
    allowed_callers: Annotated[tuple[AeTitle, ...], BeforeValidator(_listed)] = ()
    allowed_addresses: Annotated[tuple[Network, ...], BeforeValidator(_listed)] = ()
    min_free_gb: Annotated[float, Field(ge=0)] = 2
    keep_images_days: Positive = 14
    hold_results: bool = False
    tls: Tls | None = None

    @model_validator(mode="after")
    def _whole_tls(self) -> Self:
        if self.tls and not (self.tls.certificate and self.tls.ca):
            raise ValueError("tls needs a certificate, and the ca that signed the callers' certificates")
        return self


class Peer(Section):
    ae_title: AeTitle
    host: Name
    port: Port
    timeout_seconds: Positive = 30
    tls: Tls | None = None


class Destination(Peer):
    name: Name
    ae_title: AeTitle = "ANY-SCP"
    host: str = ""
    port: Port = 104
    url: Annotated[str, Field(pattern=r"^https?://")] | None = None
    authorization: SecretStr | None = None
    objects: Annotated[tuple[Kind, ...], BeforeValidator(_listed), Field(min_length=1)] = ("seg", "sr", "picture")
    retry_seconds: Positive = 5
    storage_commitment: bool = False

    @model_validator(mode="after")
    def _one_protocol(self) -> Self:
        given = self.model_fields_set & {"ae_title", "host", "port"}
        if given if self.url else len(given) < 3 or not self.host:
            raise ValueError("give ae_title, host and port for DIMSE, or url alone for DICOMweb")
        if self.tls and self.url and not self.url.startswith("https:"):
            raise ValueError("tls needs an https url")
        if self.url and self.storage_commitment:
            raise ValueError("storage_commitment needs a DIMSE destination")
        return self


class Archive(Peer):
    retrieve: Literal["get", "move"] = "get"
    max_studies: Annotated[int, Field(ge=1)] = 20
    time_limit_seconds: Positive = 300


class Analysis(Section):
    model: Name = "default"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    timeout_seconds: Positive = 900


class SeriesRule(Section):
    description: re.Pattern[str]
    verdict: Literal["post-contrast", "ignore"]


class Listener(Section):
    host: Name = "127.0.0.1"
    port: Port


class Console(Listener):
    tls: Tls | None = None
    behind_proxy: bool = False
    session_minutes: Positive = 240
    viewer_url: Annotated[str, Field(pattern=r"^[a-z][a-z0-9+.-]*://")] | None = None

    @model_validator(mode="after")
    def _never_in_the_clear(self) -> Self:
        if self.tls and not self.tls.certificate:
            raise ValueError("tls needs a certificate")
        if not (self.tls or self.behind_proxy or re.fullmatch(r"localhost|::1|127(\.\d+){3}", self.host)):
            raise ValueError("off loopback the console needs [console.tls], or behind_proxy = true if a proxy adds TLS")
        return self


class Config(Section):
    node: Node = Field(default_factory=Node)
    destinations: tuple[Destination, ...] = ()
    archive: Archive | None = None
    commitment_callers: tuple[Peer, ...] = ()
    analysis: Analysis = Field(default_factory=Analysis)
    series_rules: tuple[SeriesRule, ...] = ()
    response: Criteria = Criteria()
    monitoring: Listener | None = None
    console: Console | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [destination.name for destination in self.destinations]
        if len(set(names)) < len(names):
            raise ValueError("two destinations have the same name")
        for key, value in vars(self.response).items():
            if not isinstance(value, str | bool) and (value < 0 or (key.endswith("confidence") and value > 1)):
                raise ValueError(f"response.{key} is {value}, which is out of range")
        return self

    def address_of(self, ae_title: str) -> Peer | None:
        """Where a caller takes the answers to its requests for storage commitment."""
        peers = (*self.commitment_callers, *(one for one in self.destinations if not one.url), self.archive)
        return next((peer for peer in peers if peer and peer.ae_title == ae_title), None)

    @property
    def callers(self) -> list[str]:
        """Those that are listed, and the peers that call back when the node has asked them to."""
        moves = [self.archive] if self.archive and self.archive.retrieve == "move" else []
        commits = [destination for destination in self.destinations if destination.storage_commitment]
        return [*self.node.allowed_callers, *(peer.ae_title for peer in (*moves, *commits))]

    def with_model(self, model: str) -> Self:
        return self.model_copy(update={"analysis": self.analysis.model_copy(update={"model": model})})


def load_config(path: Path) -> Config:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        config = Config.model_validate(settings, context=path.absolute().parent)
    except OSError as error:
        raise BmcadError(f"the config {path} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise BmcadError(f"the config {path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise BmcadError(f"the config {path} is not valid TOML: {error}") from error
    except pydantic.ValidationError as error:
        raise BmcadError(f"in the config {path}:\n" + "\n".join(f"  {_explain(e)}" for e in error.errors())) from error
    model = path.absolute().parent / config.analysis.model
    return config.with_model(str(model)) if model.exists() else config


def _explain(error: Any) -> str:
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
    rule = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{place} is not a setting; {_suggest(error['loc'])}"
    if error["type"] == "missing":
        return f"{place} is missing"
    if error["type"] == "tuple_type" and isinstance(error["input"], dict):
        return f"{place} is a list; head each entry [[{place}]], with double brackets"
    if isinstance(error["input"], dict) or place.endswith("authorization"):
        return f"{place}: {rule}" if place else rule
    return f"{place} is {error['input']!r}; {rule}"


def _keys(section: Any) -> dict[str, Any]:
    """A section's keys, each with its own section, if it has one."""
    if typing.get_origin(section):
        return next(filter(None, map(_keys, typing.get_args(section))), {})
    if section is Criteria:
        return dict.fromkeys(vars(Criteria()))
    return {key: attribute.annotation for key, attribute in getattr(section, "model_fields", {}).items()}


def _suggest(location: tuple[str | int, ...]) -> str:
    *path, key = (part for part in location if isinstance(part, str))
    known = _keys(Config)
    homes = [name for name, section in known.items() if key in _keys(section)]
    for part in path:
        known = _keys(known[part])
    if near := difflib.get_close_matches(key.lower().replace("-", "_"), known, 1):
        return f"did you mean {near[0]}?"
    return f"it belongs under [{homes[0]}]" if homes else f"the settings here are {', '.join(known)}"
