"""The history of containers and the recommendations as release 0.1.0 stored them, read back from a cluster."""

from tests.e2e.api_reads import reading
from tests.formats.samples import sample
from waterline.policy.recommending import Recommendations
from waterline.recommending.advice import well_founded
from waterline.recommending.publication import informer_for
from waterline.recommending.published import Published
from waterline.recommending.store import UseStore

STATE, MI = "waterline-system", 2**20
WEB, DB = ("shop", "Deployment/web", "app"), ("shop", "StatefulSet/db", "postgres")


def test_a_container_history_and_recommendations_of_format_1_open_whole(box):
    box.add_namespace(STATE)
    for config_map in (*sample("container-history"), *sample("recommendations")):
        box.post(f"/api/v1/namespaces/{STATE}/configmaps", config_map)
    published = Published()
    reading(box, lambda api: informer_for(published, api, STATE).load())
    history = reading(box, lambda api: UseStore(api, STATE).load())

    expected = {WEB: (382, 285 * MI), DB: (1776, 1229 * MI)}
    assert (dict(published.items()), published.problems) == (expected, [])
    assert well_founded(history, Recommendations()) == expected
    assert [sum(sum(day.counts) for day in history.of(key)) for key in (WEB, DB)] == [192, 192]
    assert max(day.killed_at_bytes for day in history.of(DB)) == 1024 * MI
