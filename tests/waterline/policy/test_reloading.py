import pytest
from prometheus_client import REGISTRY

from waterline.policy.problems import PolicyError
from waterline.policy.reloading import LivePolicy


def with_line(cpu):
    return f"scheduling: {{thresholds: {{cpu: {cpu}}}}}\n"


def line_after_polls(live, polls=2):
    for _ in range(polls):
        live.poll()
    return live.current.scheduling.thresholds.cpu


def failed():
    return REGISTRY.get_sample_value("waterline_policy_reload_failed")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "policy.yaml").write_text(with_line(50))
    return tmp_path / "policy.yaml"


def test_a_config_maps_symlink_swap_is_followed(tmp_path):
    for version, cpu in (("one", 50), ("two", 60)):
        (tmp_path / version).mkdir()
        (tmp_path / version / "policy.yaml").write_text(with_line(cpu))
    (tmp_path / "..data").symlink_to("one")
    (tmp_path / "policy.yaml").symlink_to("..data/policy.yaml")
    live, heard = LivePolicy(tmp_path / "policy.yaml"), []
    live.on_change(heard.append)
    (tmp_path / "..next").symlink_to("two")
    (tmp_path / "..next").rename(tmp_path / "..data")
    assert line_after_polls(live, 5) == 60
    assert heard == [live.current]


def test_a_file_that_is_still_being_written_is_not_taken(path):
    live = LivePolicy(path)
    path.write_text("scheduling:\n")
    assert line_after_polls(live, 1) == 50
    path.write_text(with_line(60))
    assert [line_after_polls(live, 1), line_after_polls(live, 1)] == [50, 60]


@pytest.mark.parametrize("content", [with_line(0.65), "", "\ufeff", "# production\n---\n", "null\n", "{", None])
def test_a_bad_file_is_reported_once_and_the_last_good_policy_stays(path, caplog, content):
    live = LivePolicy(path)
    path.unlink() if content is None else path.write_text(content)
    assert (line_after_polls(live, 5), failed()) == (50, 1)
    assert [record.levelname for record in caplog.records] == ["ERROR"]
    path.write_text(with_line(50))
    assert (line_after_polls(live), failed()) == (50, 0)


def test_a_bad_file_at_the_start_is_an_error(tmp_path):
    with pytest.raises(PolicyError, match="cannot be read"):
        LivePolicy(tmp_path / "absent.yaml")
