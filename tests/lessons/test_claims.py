"""The lessons' claims hold, and are really computed: a fault in the library makes them fail."""

import json

import pytest
from click.testing import CliRunner

import leverfit as lf
from leverfit.cli.main import main
from leverfit.diagnose.deletion import Deletions
from leverfit.lessons.claims import influential, line, recompute
from leverfit.lessons.claims.claim import Figures


def test_every_claim_holds_and_is_printed():
    result = recompute()
    assert [claim.topic for claim in result.claims if not claim.passed] == []
    assert [len(claims) for claims in result.lessons.values()] == [15, 8]
    assert result.table().height == 23
    for figure in ("270/336", "0.8036", "1.2964", "7,008,002", "0.0000286", "2.04e-16", "-7.32", "1.0178"):
        assert figure in str(result)


@pytest.mark.parametrize(
    ("value", "taught", "shown"),
    [(0.80357, "0.8036", "0.8036"), (-1e-15, "0.00", "0.00"), (0.8034, "0.8036", "0.8034 (not 0.8036)")],
)
def test_a_figure_is_the_computed_one(value, taught, shown):
    show = Figures("topic")
    assert show(value, taught) == shown
    assert show.passed == (shown == taught)


def test_a_wrong_leverage_fails_its_claims(monkeypatch):
    monkeypatch.setattr(Deletions, "leverage", property(lambda self: self.raw_leverage * 1.001))
    assert not any(
        claim().passed for claim in (influential.leverage, influential.left_out, influential.cooks)
    )


def test_a_failed_claim_fails_the_command(monkeypatch):
    monkeypatch.setattr(line, "CLAIMS", (line.closed_form, line.wrong_form))
    monkeypatch.setattr(influential, "CLAIMS", ())
    assert json.loads(CliRunner().invoke(main, ["verify", "--json"]).stdout)["passed"]
    monkeypatch.setattr(lf.Fit, "r2", property(lambda fit: 0.5))
    done = CliRunner().invoke(main, ["verify"])
    assert done.exit_code == 1
    assert "0.5000 (not 0.9529)" in done.stdout and "1 of 2 claims failed: wrong form." in done.stdout
