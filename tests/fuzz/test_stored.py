"""The ledger and the snapshot: a damaged one is refused, or else everything that reads it copes."""

import json

import pytest
from hypothesis import given

from insight.views.assumptions import as_if_labelled
from tests.fuzz.documents import LEDGER, SNAPSHOT
from tests.fuzz.mutations import examples, mutated
from tests.fuzz.views import opened, shown
from waterline.errors import InputError, WaterlineError
from waterline.ledger import store


@examples(100)
@given(mutated(LEDGER))
def test_a_ledger_is_refused_or_reads_back(text):
    try:
        ledger = store.decode(text.decode(errors="replace"))
    except ValueError as error:
        assert str(error).startswith(("is damaged", "has format"))  # noqa: PT017
    else:
        assert store.decode(store.encode(ledger)) == ledger


# The policy has tests of its own, and would take much of the damage.
@examples(40)
@given(mutated({**SNAPSHOT, "policy": {}}) | mutated({**SNAPSHOT, "policy": {}, "ledger": LEDGER}))
def test_a_snapshot_is_refused_or_every_command_can_show_it(content):
    try:
        view = opened(content)
    except WaterlineError:
        return
    assert all(shown(as_if_labelled(view, [], everywhere=True)))


@pytest.mark.parametrize("damage", [{"pause": {"since": 1e308}}, {"moves": [{**LEDGER["moves"][0], "started": -1e12}]}])
def test_a_ledger_with_a_time_that_is_no_date_is_damaged(damage):
    with pytest.raises(ValueError, match="is damaged"):
        store.decode(json.dumps(LEDGER | damage))
    with pytest.raises(InputError, match="not a whole snapshot"):
        opened(json.dumps(SNAPSHOT | {"ledger": LEDGER | damage}).encode())


def test_a_snapshot_is_refused_for_a_huge_number_but_not_for_text_that_looks_like_one():
    with pytest.raises(InputError, match="impossibly large"):
        opened(json.dumps(SNAPSHOT | {"pods": [{"spec": {"requests": [1, 10**400]}, "pods": []}]}).encode())
    assert all(shown(opened(json.dumps(SNAPSHOT | {"stateNamespace": "9" * 60}).encode())))


def with_one_time_in_milliseconds(value):
    """Copies of the value, one for each field that holds a time of this century. Of a list, only the first item."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from (value | {key: changed} for changed in with_one_time_in_milliseconds(each))
    elif isinstance(value, list) and value:
        yield from ([changed, *value[1:]] for changed in with_one_time_in_milliseconds(value[0]))
    elif isinstance(value, float) and 1e9 < value < 4e9:
        yield value * 1000


def test_a_snapshot_with_any_time_in_milliseconds_is_refused():
    now, group = SNAPSHOT["time"], SNAPSHOT["pods"][0]
    pod = group["pods"][0] | dict.fromkeys(("created", "readySince", "toldToStop", "lastCrash"), now)
    nodes = [node | {"created": now} for node in SNAPSHOT["nodes"]]
    sound = SNAPSHOT | {"nodes": nodes, "pods": [group | {"pods": [pod]}], "hotSince": {nodes[0]["name"]: now}}
    killed = sound | {"pods": [group | {"pods": [pod | {"oomKills": [["app", now * 1000]]}]}]}
    assert opened(json.dumps(sound).encode()).situation.now == now
    for damaged in (*with_one_time_in_milliseconds(sound), killed):
        with pytest.raises(InputError, match="not in seconds since 1970"):
            opened(json.dumps(damaged).encode())
