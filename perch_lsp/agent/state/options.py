"""A chat's mode, permissions, model and effort, and whether its plan is approved."""

import attrs
from attrs import define, evolve

from perch_lsp.agent.transcript import Transcript
from perch_lsp.permissions.policy import effective_permissions
from perch_lsp.settings import Settings
from perch_lsp.types.approvals import Plan
from perch_lsp.types.items import NoticeItem
from perch_lsp.types.modes import ChatSettings, Choices, Permissions


@define
class ChatOptions:
    _settings: ChatSettings
    _config: Settings
    _model_chosen: bool
    _plan_approved: bool
    _transcript: Transcript
    waiting_plan: Plan | None = None  # unanswered, so it is asked about again after a restart

    @property
    def settings(self) -> ChatSettings:
        """What is chosen for this chat."""
        return self._settings

    @property
    def config(self) -> Settings:
        """The settings files, as last read."""
        return self._config

    @property
    def model_chosen(self) -> bool:
        """Whether the user chose this chat's model. If not, it follows the settings files."""
        return self._model_chosen

    @property
    def plan_approved(self) -> bool:
        """An approval lasts for one turn, and for a `/continue` of a turn that was cut short."""
        return self._plan_approved

    @property
    def is_read_only(self) -> bool:
        """Whether nothing may be changed now: in ask mode, or until a plan is approved."""
        return effective_permissions(self._settings, self._plan_approved) is Permissions.PLAN

    @property
    def user_is_trainer(self) -> bool:
        return self._config.trains(self._settings.agent)

    @property
    def subagent_model(self) -> str:
        return self._settings.subagent_model or self._config.subagent_model

    def set_config(self, config: Settings) -> None:
        self._config = config

    def choose(self, choices: Choices) -> None:
        """Apply the choices, and announce a change in a chat that has begun."""
        chosen = attrs.asdict(choices, filter=lambda _, value: value is not None)
        before, self._settings = self._settings, evolve(self._settings, **chosen)
        if self._settings.stricter_than(before):
            self.end_plan()
        self._model_chosen |= choices.model is not None
        if self._settings != before and self._transcript.turn_id:
            now = self._settings
            self._transcript.add(NoticeItem(text=now.describe(), settings=now))

    def use_configured_model(self) -> None:
        """Take the model from the settings files, now and in later turns."""
        self.choose(Choices(model=self._config.model_of(self._settings.agent)))
        self._model_chosen = False

    def reset(self) -> None:
        """Go back to what the settings files say."""
        config, model = self._config, self._config.model_of(self._settings.agent)
        self._settings = evolve(self._settings, subagent_model=None)
        self.choose(Choices(config.mode, config.permissions, False, model, config.effort, False))
        self._model_chosen = False

    def approve_plan(self) -> None:
        self._plan_approved = True

    def end_plan(self) -> None:
        self._plan_approved = False
