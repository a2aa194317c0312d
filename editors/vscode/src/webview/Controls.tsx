/** Renders the menus for the chat's settings, and its context usage and cost. */
import type { ChatMode, ChatSettings, ModelMenu, Permissions, UsageItem } from "../protocol";
import { AUTO_EDITS } from "../protocol";
import { capitalize, formatCost } from "../text";
import { formatTokens } from "./cards/TurnEnd";
import { act, press } from "./host";
import { type Entry, Menu } from "./Menu";

type Labels = [label: string, detail: string];

const MODES: Record<ChatMode, Labels> = {
  agents: ["Agents", "Plan and act"],
  plan: ["Plan", "Propose a plan, and wait for approval"],
  ask: ["Ask", "Read and answer"],
};
const PERMISSIONS: Record<Permissions, Labels> = {
  plan: ["Read only", "Change nothing"],
  default: ["Ask first", "Ask before edits and commands"],
  "auto-review": [
    "Auto Review",
    "Run what can be rewound, and have a model judge the rest. The project's own commands " +
      "can change build folders and large files, which no rewind covers.",
  ],
  "take-the-wheel": ["Take the Wheel", "Run everything without asking"],
};
const EFFORTS: Record<string, string | undefined> = {
  off: "No thinking, and the cheapest",
  low: "For short, well-scoped work",
  medium: "Balanced, with fewer tool calls",
  high: "For most work",
};

function radioEntries<T extends string>(
  all: Record<T, Labels>,
  now: T,
  set: (value: T) => void,
): Entry[] {
  return (Object.entries(all) as [T, Labels][]).map(([value, [label, detail]]) => ({
    label,
    detail,
    checked: value === now,
    choose: () => set(value),
  }));
}

/** Renders a setting as "Name: value". */
function Labelled({ name, value }: { name: string; value: string }) {
  return (
    <span class="title">
      <span class="dim">{name}:</span> {value}
    </span>
  );
}

function SettingMenu(props: { name: string; value: string; entries: Entry[]; tone?: string }) {
  const { name, value, entries, tone } = props;
  return (
    <Menu label={`${name}: ${value}`} {...{ entries, tone }}>
      <Labelled {...{ name, value }} />
    </Menu>
  );
}

function SettingButton(props: { name: string; value: string; hint?: string; pick: () => void }) {
  const { name, value, hint, pick } = props;
  const label = `${name}: ${value}`;
  return (
    <button
      type="button"
      class="quiet control"
      aria-label={label}
      title={hint ?? label}
      onClick={pick}
    >
      <Labelled {...{ name, value }} />
    </button>
  );
}

function Modes({ settings: { mode, permissions, autoEdits } }: { settings: ChatSettings }) {
  const edits: Entry = {
    label: "Auto edits",
    detail: AUTO_EDITS,
    isSwitch: true,
    checked: autoEdits,
    choose: () => act("configure", { autoEdits: !autoEdits }),
  };
  const levels = radioEntries(PERMISSIONS, permissions, (value) =>
    act("configure", { permissions: value }),
  );
  const asks = permissions === "default";
  return (
    <>
      <SettingMenu
        name="Mode"
        value={MODES[mode][0]}
        entries={radioEntries(MODES, mode, (value) => act("configure", { mode: value }))}
      />
      <SettingMenu
        name="Permissions"
        value={PERMISSIONS[permissions][0]}
        entries={asks ? [...levels, edits] : levels}
        tone={permissions === "take-the-wheel" ? "warning" : ""}
      />
      {asks && autoEdits && (
        <SettingMenu name="Edits" value="Applied without asking" entries={[edits]} />
      )}
    </>
  );
}

function Effort({
  settings: { flock, effort },
  models,
}: {
  settings: ChatSettings;
  models: ModelMenu;
}) {
  const actual = models.effort ?? effort;
  const stops = models.efforts.map((stop) => ({
    label: capitalize(stop),
    detail: EFFORTS[stop],
    checked: stop === actual,
    choose: () => act("configure", { effort: stop }),
  }));
  const team: Entry = {
    label: "Flock",
    detail: "A team of workers takes the task, and a checker reviews it",
    isSwitch: true,
    checked: flock,
    choose: () => act("configure", { flock: !flock }),
  };
  return (
    <>
      {stops.length > 0 && (
        <SettingMenu name="Effort" value={capitalize(actual)} entries={[...stops, team]} />
      )}
      {(flock || !stops.length) && (
        <SettingMenu
          name="Flock"
          value={flock ? "On" : "Off"}
          entries={[team]}
          tone={flock ? "busy" : ""}
        />
      )}
    </>
  );
}

export function UsageMenu({
  usage: { contextTokens, contextLimit, chatCostUsd },
}: {
  usage: UsageItem;
}) {
  const share = contextTokens && contextLimit ? contextTokens / contextLimit : undefined;
  const used = contextTokens && formatTokens(contextTokens);
  const about = [
    used && `Context: ${used}${contextLimit ? ` of ${formatTokens(contextLimit)}` : ""} tokens`,
    chatCostUsd !== undefined && `This chat: ${formatCost(chatCostUsd)}`,
  ];
  const label = about.filter(Boolean).join(". ");
  const brief = [
    used && `Context: ${share ? `${Math.ceil(share * 100)}%` : used}`,
    chatCostUsd !== undefined && formatCost(chatCostUsd),
  ];
  if (!label) return null;
  const entries = [
    { label: "Show what fills the context", detail: label, choose: () => press("/context") },
    { label: "Compact now", choose: () => press("/compact") },
  ];
  return (
    <Menu label={label} entries={entries} tone={share && share > 0.8 ? "warning" : "dim"}>
      <span class="title">{brief.filter(Boolean).join(" · ")}</span>
    </Menu>
  );
}

export function Settings({
  settings,
  models,
}: {
  settings: ChatSettings;
  models: ModelMenu | null;
}) {
  const { agent, subagentModel } = settings;
  const model = (models ? models.current : settings.model) ?? "none";
  return (
    <div class="footer" role="group" aria-label="Settings">
      <Modes settings={settings} />
      <SettingButton
        name="Model"
        value={model}
        hint={settings.model === "roost" ? `Model: ${model}, picked by Roost` : undefined}
        pick={() => act("command", "perch.chat.pickModel")}
      />
      {models && <Effort settings={settings} models={models} />}
      {subagentModel && (
        <SettingButton
          name="Subagent model"
          value={subagentModel}
          pick={() => act("command", "perch.chat.pickSubagentModel")}
        />
      )}
      {agent !== "assistant" && <Labelled name="Agent" value={agent} />}
    </div>
  );
}
