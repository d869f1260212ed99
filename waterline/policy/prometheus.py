"""The policy's `usage.prometheus` section. It names the files that hold secrets, and never holds one itself.

A secret pasted into the URL, or in place of a path, is refused without being repeated in the message.
"""

import re
from collections.abc import Iterator
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import BeforeValidator

from waterline.policy.durations import Period
from waterline.policy.problems import BadValue, quoted
from waterline.policy.section import Conflict, Section, key
from waterline.policy.values import UNSET, is_unset, spelled, text_of, unless_unset

_EXAMPLE_URL = "http://prometheus-operated.monitoring:9090"
_TAKEN_HEADERS = ("authorization", "host", "content-type", "content-length", "transfer-encoding")
_TEXT = {"type": "string"}


def _read_url(value: object) -> str:
    text = text_of(value, _EXAMPLE_URL)
    if "@" in text:
        raise BadValue("may not hold a user name or password", "use basicAuth or bearerTokenFile")
    if "?" in text or "#" in text:
        raise BadValue("may not have a part after ? or #", f"write, for example, {_EXAMPLE_URL}")
    if not _is_http_url(text):
        raise BadValue("is not an http:// or https:// address", f"write, for example, {_EXAMPLE_URL}")
    if endpoint := re.search(r"/api/v1(?:/query(?:_range)?)?/*$", text):
        raise BadValue(f"ends in {endpoint[0]}, which is added to it", "leave that part out")
    return text.rstrip("/")


def _is_http_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        has_address = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and has_address and bool(re.fullmatch(r"[!-~]+", text))


def _read_path(value: object) -> str:
    text = text_of(value, "/etc/prometheus/token")
    if not text.startswith("/") or not text.isprintable():
        raise BadValue("is not an absolute path", "give the path of a file, starting with /, and not its content")
    return str(value).strip()


def _read_username(value: object) -> str:
    text = text_of(value, "waterline")
    if ":" in text:
        raise BadValue("may not hold a colon", "put the password in a file, and name that in passwordFile")
    return text


def _read_tenant(value: object) -> str:
    text = text_of(value, "team-a")
    if not (text.isascii() and text.isprintable()):
        raise BadValue(f"{quoted(text)} cannot be sent in a header", "use printable ASCII characters")
    return text


def _read_header(value: object) -> str:
    text = text_of(value, "THANOS-TENANT")
    if not re.fullmatch(r"[-_A-Za-z0-9]+", text) or text.lower() in _TAKEN_HEADERS:
        raise BadValue("is not the name of a tenant header", "write, for example, X-Scope-OrgID or THANOS-TENANT")
    return text


def _read_label(value: object) -> str:
    text = text_of(value, "node")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise BadValue(f"{quoted(text)} is not the name of a Prometheus label", "use letters, digits and '_'")
    return text


def _read_matchers(value: object) -> dict[str, str]:
    if is_unset(value):
        return {}
    if not isinstance(value, dict):
        raise BadValue("takes a mapping of labels to values", "write, for example, {cluster: production}")
    for name, wanted in value.items():
        if wanted is None or isinstance(wanted, dict | list | tuple):
            raise BadValue(f"{quoted(str(name))} takes one value", 'write "" for series without that label')
    return {_read_label(name): str(wanted) for name, wanted in value.items()}


def _read_query(value: object) -> str:
    if not isinstance(value, str):
        raise BadValue("takes PromQL as text", "put the query in single quotes")
    return value.strip()


Url = Annotated[str | None, unless_unset(_read_url), spelled("URL", _TEXT, *UNSET)]
FilePath = Annotated[str | None, unless_unset(_read_path), spelled("absolute path", _TEXT, *UNSET)]
_OPTIONAL_TEXT = spelled("text", _TEXT, {"type": "integer"}, *UNSET)
Username = Annotated[str | None, unless_unset(_read_username), _OPTIONAL_TEXT]
Tenant = Annotated[str | None, unless_unset(_read_tenant), _OPTIONAL_TEXT]
Header = Annotated[str, BeforeValidator(_read_header), spelled("header name", _TEXT)]
Label = Annotated[str, BeforeValidator(_read_label), spelled("label name", _TEXT)]
Matchers = Annotated[
    dict[str, str], BeforeValidator(_read_matchers), spelled("labels and values", {"type": "object"}, *UNSET)
]
Query = Annotated[str | None, unless_unset(_read_query), spelled("PromQL", _TEXT, *UNSET)]


class BasicAuth(Section):
    username: Username = key(None, "The user name.")
    password_file: FilePath = key(None, "A file with the password, read again for each query.")

    def conflicts(self) -> Iterator[Conflict]:
        if (self.username is None) != (self.password_file is None):
            yield Conflict(
                (("username",), ("passwordFile",)), "basicAuth needs both username and passwordFile", "add the other"
            )


class Queries(Section):
    node_cpu: Query = key(None, "Cores in use, by node.")
    node_memory: Query = key(None, "Bytes in use, by node.")
    node_time: Query = key(None, "Unix time of the newest scrape, by node.")
    pod_cpu: Query = key(None, "Cores in use, by namespace and pod.")
    pod_memory: Query = key(None, "Bytes in use, by namespace and pod.")
    pod_time: Query = key(None, "Unix time of the newest scrape, by namespace and pod.")


class PrometheusSettings(Section):
    url: Url = key(None, "The address of Prometheus, Thanos or Mimir, without /api/v1. Required with that source.")
    bearer_token_file: FilePath = key(None, "A file with a bearer token, read again for each query.")
    basic_auth: BasicAuth = key({}, "A user name and password, in place of a token.")
    ca_file: FilePath = key(None, "A PEM file with the authorities to trust, in place of the system's.")
    tenant: Tenant = key(None, "The tenant whose series are read.")
    tenant_header: Header = key("X-Scope-OrgID", "The header that carries the tenant.")
    node_label: Label = key("instance", "The label that holds a node's name or address, with or without a port.")
    matchers: Matchers = key({}, "Labels that every series must have, such as the cluster's name.")
    rate_window: Period = key("2m", "CPU usage is the mean over this long. Make it four scrape intervals or more.")
    timeout: Period = key("30s", "How long one query may take.")
    queries: Queries = key({}, "Replacements for the default queries, which suit kube-prometheus-stack.")

    def conflicts(self) -> Iterator[Conflict]:
        if self.bearer_token_file and self.basic_auth.username:
            yield Conflict(
                (("bearerTokenFile",), ("basicAuth", "username")),
                "a request can carry a bearer token or basicAuth, not both",
                "remove one of them",
            )
        if self.ca_file and self.url and urlsplit(self.url).scheme == "http":
            yield Conflict(
                (("caFile",), ("url",)), "caFile has no effect on an http:// url", "write https://, or remove caFile"
            )
