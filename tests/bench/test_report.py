"""The comparison judges Tenuto against the right peer, and hides no failure."""

from bench.peers.report import table, verdict
from bench.peers.rows import BEST, BEST_RESUMING, Target

ROW = {
    "tenuto": {"figure": [2, 50, 1]},
    "bare-loop": {"figure": [1]},
    "langgraph": {"figure": [3]},
    "dbos-sqlite": {"figure": [8]},
    "baseline": {"figure": [1.6]},
    "temporal": "failed: it broke",
}


def test_the_best_peer_is_a_durable_one():
    assert verdict(Target("figure", 1, BEST), ROW) == "met: 0.667 times langgraph"


def test_a_peer_that_must_be_resumed_sets_no_target_for_restarts():
    assert verdict(Target("figure", 0.5, BEST_RESUMING), ROW) == "met: 0.25 times dbos-sqlite"


def test_a_rate_is_held_against_the_highest():
    target = Target("figure", 0.5, BEST, more_is_better=True)
    assert verdict(target, ROW) == "MISSED: 0.25 times dbos-sqlite"


def test_no_target_is_met_for_want_of_figures():
    assert verdict(Target("figure", 1, "temporal"), ROW).startswith("not judged")
    assert verdict(Target("figure", 9), ROW | {"tenuto": "failed: it broke"}).startswith("MISSED")


def test_an_earlier_release_is_a_rival_only_by_name():
    assert verdict(Target("figure", 1, "baseline"), ROW) == "MISSED: 1.25 times baseline"


def test_a_figure_is_the_median_with_its_range():
    assert "| 2 (1 to 50) " in table({"alone": ROW})


def test_a_failure_is_shown_with_its_cause():
    printed = table({"alone": ROW})
    assert "| failed " in printed
    assert printed.endswith("- temporal, `alone`: failed: it broke")
