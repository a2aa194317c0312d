"""Models, effort, subagents and their traces."""

import re

from tests.support.nvim import STILL
from tests.support.scripted import call, error, hold, say
from tests.support.team import Cast, flock, report, worker, write

OPUS = "anthropic/claude-opus-5-5"
UNFOLDED = f"""\
✓ api · phase 1 · done · $ ▾
  │ a builder: Do the api part.
  │ {OPUS} · may change api.py
  │ First the **cart**.
  │ ✓ Read cart.py ▸
  │ ✓ Write api.py ▾
  │   @@ -0,0 +1,1 @@
  │   +new
  │ api is done.
✓ ui · phase 1 · done · $ ▸
  The page is there.
"""


def entries(nvim):
    """Those of the stock vim.ui.select, without their numbers."""
    nvim.see("Type number")
    lines = (line.partition(": ") for line in nvim.screen().splitlines())
    return [entry for number, _, entry in lines if number.isdigit()]


def test_a_flock_is_chosen_watched_and_replayed(user, model, start):
    url = model.base_url("anthropic")
    user.configure(f'model = "{OPUS}"\n[providers.anthropic]\nbase_url = "{url}"')
    user.write("cart.py", "PRICES = []\n")
    slow = hold(say("The page is there."))
    team = flock(worker("api", "api.py"), worker("ui", "ui.py"), worker("docs", "d", phase=2))
    cast = Cast(
        model,
        main=[team, say("Built, but for the docs.")],
        api=[[say("First the **cart**."), call("readLocalFile", path="cart.py")], write("api.py")],
        ui=[slow],
        docs=[error(400, "No.")],
        checker=[report()],
    )
    nvim = start("cart.py", init=STILL, size=(100, 32))
    nvim.press(":Perch<CR><Esc>gM")
    assert any(row.startswith(f"{OPUS} (chosen): ") and "$" in row for row in entries(nvim))
    nvim.press("<Esc>ge")
    stops = [row.partition(":")[0] for row in entries(nvim)]
    assert stops == ["Low", "Medium", "High (chosen)", "Xhigh", "Max", "Flock"]
    nvim.choose("Low")
    nvim.see("Effort: Low")
    nvim.press("ge")
    nvim.choose("Flock")
    nvim.see("Flock: On")

    nvim.send("Build it.")
    nvim.see("? api asks: Write api.py")
    for state in (
        "? api · phase 1 · waiting for you",
        "● ui · phase 1 · running",
        "○ docs · phase 2 · queued",
    ):
        nvim.see(state)
    assert "run_flock" in cast.requests["main"][0].tools
    nvim.answer("y")
    slow.release()
    nvim.read("── Done")
    assert "First the" not in nvim.transcript()
    nvim.press("<Tab>gg/api ·<CR><CR>")
    nvim.see("│ First the cart.")
    shown = re.sub(r"\$[0-9.]+", "$", nvim.transcript())
    assert UNFOLDED in shown
    assert re.search(r"✗ docs · phase 2 · failed ▸\n.*HTTP 400", shown)
    cost = re.search(r"── Done\n.*\n +(\$[0-9.]+) ·", nvim.transcript())[1]
    nvim.see(f"% · {cost}\n")

    nvim.press("gr")
    nvim.wait(lambda: "api: a builder" in "".join(nvim.api.current.buffer[:]))
    nvim.see("Build it.\n")
    nvim.press("/api: a builder<CR><CR>")
    nvim.see("1. task The task of api ▾")
    nvim.press("]]")
    nvim.see("    First the **cart**.")
    nvim.press("]]")
    nvim.see("PRICES = []\n")
    assert "    First the" not in nvim.screen()
    nvim.press("-")
    nvim.wait(lambda: "api: a builder" in nvim.api.current.line)
    nvim.command("Perch traces nonsense")
    nvim.see("! There is no trace 'nonsense'.")


def test_without_a_model_a_key_or_a_file_is_given_in_a_terminal(user, model, start):
    user.configure("")
    nvim = start()
    nvim.press(":Perch<CR><Esc>")
    nvim.see("! No model is ready")
    user.configure(model.config())
    nvim.press("<Tab>/:Perch login<CR><CR>")
    nvim.see("Provider:")
    nvim.press("lab<CR>")
    nvim.see("Key (not shown):")
    nvim.press("made-up<CR>")
    nvim.see("The key for lab works")
    nvim.wait(lambda: "No model" not in nvim.transcript())
    nvim.press("<C-\\><C-n>")
    nvim.turn()
    assert "── Done" in nvim.transcript()

    user.write("sub/a\\b.gguf", "text")  # a backslash, as in every path on Windows
    nvim.command("silent lcd sub")
    nvim.press(":Perch local a\\b.gguf<CR>")
    nvim.wait(lambda: "isnotaGGUF" in "".join(nvim.screen().split()))
