"""`doctor --model`."""

import pytest

from tests.support.scripted import call, error, say, think

pytestmark = pytest.mark.slow

BOTH = [think("Both."), call("read", path="a.txt"), call("read", path="b.txt")]


def statuses(report):
    return {line[6:16].strip(): line[:6].strip() for line in report.splitlines()}


def test_a_model_that_does_it_all(user, model):
    user.configure(model.config() + "images = true\n")
    model.play(say("One two three"), BOTH, lambda seen: say(" and ".join(seen.results)))
    model.play(call("read", path="c.png"), lambda seen: say("Green" if seen.images else "None"))
    done = user.perch("doctor", "--model", "lab/other")
    checks = ["streaming", "tool call", "parallel", "result", "thinking", "image"]
    assert [statuses(done.stdout)[check] for check in checks] == ["ok"] * 6
    assert (done.returncode, [seen.model for seen in model.requests]) == (0, ["other"] * 5)


def test_a_refusal_is_quoted_without_the_key(user, model):
    user.configure(model.config() + 'api_key_env = "LAB_KEY"\n')
    user.env["LAB_KEY"] = "sk-secret"
    model.play(say("One two"), BOTH, error(400, "sk-secret may not send results"))
    done = user.perch("doctor", "--model", "lab/main")
    assert done.returncode == 1
    assert "[key] may not send results" in done.stdout
    assert "sk-secret" not in done.stdout + done.stderr


@pytest.mark.parametrize("made", [call("open_file", path="a.txt"), call("read", "{path: a.txt")])
def test_a_call_that_could_not_run_is_wrong(user, model, made):
    user.configure(model.config())
    model.play(say("One two"), made)
    done = user.perch("doctor", "--model", "lab/main")
    assert (done.returncode, statuses(done.stdout)["tool call"]) == (1, "WRONG")
