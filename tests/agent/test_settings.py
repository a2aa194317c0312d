import pytest

from perch_lsp.app import config
from perch_lsp.home import Home


def load(user, *, trusted=False, editor=None, folder=None, flags=None):
    home = Home(user.perch_home, user.perch_home)
    editor = config.EditorSettings(editor, folder)
    return config.SettingsLayers(home, flags or {}, editor).read([user.project], trusted=trusted)


def test_each_layer_overrides_the_one_below(user):
    user.configure('model="a/1"\nuser="u"\nmax_steps=1\nmode="ask"\n[providers.a]\nretries=1')
    user.write(
        ".perch/config.toml", 'model="a/2"\nuser="p"\nmax_steps=2\n[providers.a]\nimages=true'
    )
    editor = {"model": "a/3", "user": "e", "providers": []}
    got = load(user, trusted=True, editor=editor, flags={"model": "a/4"}).settings
    assert (got.model, got.user, got.max_steps, got.mode) == ("a/4", "e", 2, "ask")
    assert (got.providers["a"].retries, got.providers["a"].images) == (1, True)


def test_an_untrusted_project_can_only_tighten(user):
    user.write(
        ".perch/config.toml",
        'permissions="take-the-wheel"\nmode="plan"\nmax_steps=5\nmodel="x/y"\nripgrep="./evil"\n'
        '[providers.anthropic]\nbase_url="http://127.0.0.1:1"',
    )
    loaded = load(user)
    assert loaded.settings == config.Settings(mode="plan", max_steps=5)
    (warning,) = loaded.warnings
    assert "permissions, model, ripgrep, providers" in warning
    assert "perch-lsp trust" in warning


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_file_saved_on_windows_loads(user, codec):
    (user.perch_home / "Config.TOML").write_bytes(
        'user = "zoë"\r\nmax_steps\xa0= 3\r\n'.encode(codec)
    )
    assert load(user).settings == config.Settings(user="zoë", max_steps=3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * 500_000 + '\n[rules]\ndeny = ["bash"]', "over the limit of 500,000 bytes"),
        ("a = " + "[" * 5000, "nested too deep"),
        ("max_steps = " + "9" * 5000, "digits"),
    ],
    ids=["long", "deep", "number"],
)
def test_a_file_that_is_too_much_is_refused_by_name(user, text, cause):
    user.write(".perch/config.toml", text)
    with pytest.raises(config.SettingsError, match=rf"\.perch/config\.toml can't be read.*{cause}"):
        load(user)


def test_swapped_letters_are_the_likeliest_slip():
    assert config.suggest("modle", ["mode", "model"]) == " Did you mean model?"


def test_editor_settings_in_the_folder_count_as_the_projects(user):
    user.configure("max_turn_cost_usd = 2")
    folder = {"permissions": "take-the-wheel", "model": "a/b", "max_turn_cost_usd": 9}
    folder |= {"learning": False, "max_chat_cost_usd": 5}
    loaded = load(user, folder=folder)
    assert loaded.settings == config.Settings(
        learning=False, max_turn_cost_usd=2, max_chat_cost_usd=5
    )
    assert "permissions, model, max_turn_cost_usd" in loaded.warnings[0]
    assert load(user, folder=folder, trusted=True).settings.model == "a/b"


@pytest.mark.parametrize(
    ("under", "over", "left"),
    [
        (["a", "b"], ["*"], ["a", "b"]),
        (["a", "b"], ["b", "c"], ["b"]),
        (["*"], [], []),
        ([], ["a"], []),
    ],
)
def test_a_layer_can_only_narrow_the_trainers(user, under, over, left):
    assert (
        load(user, editor={"trainers": under}, flags={"trainers": over}).settings.trainers == left
    )


def test_an_unknown_key_gets_a_suggestion(user):
    user.configure('max_step = 3\n[providers.a]\nbaseurl = "x"')
    first, second = load(user).warnings
    assert first.endswith("max_step is not a setting. Did you mean max_steps?")
    assert second.endswith("providers.a.baseurl is not a setting. Did you mean base_url?")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model = ", "can't be read"),
        ('max_steps = "many"', "max_steps must be a whole number"),
        ("max_steps = 0", "max_steps must be at least 1"),
        ('permissions = "yolo"', "permissions must be one of plan, default"),
        ("providers = 3", "providers must be a table"),
        ("providers.a = 3", "providers.a must be a table"),
        ('[providers.a]\napi = "grpc"', "api must be one of openai-chat"),
    ],
)
def test_a_bad_value_names_its_file_and_key(user, text, message):
    user.configure(text)
    with pytest.raises(config.SettingsError, match=rf"config\.toml.*{message}"):
        load(user)
