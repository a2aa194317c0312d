/** Renders the menus for the chat's settings, and its context usage and cost. */
import type { ChatMode, ChatSettings, ModelMenu, Permissions, UsageItem } from "../protocol";
import { AUTO_EDITS } from "../protocol";
import { capitalize, formatCost } from "../text";
import { formatTokens } from "./cards/TurnEnd";
import { act } from "./host";
import { type Entry, Menu } from "./Menu";
import { Icon } from "./widgets";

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

export function Modes({ settings: { mode, permissions, autoEdits } }: { settings: ChatSettings }) {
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
  const level = asks && autoEdits ? edits.label : PERMISSIONS[permissions][0];
  return (
    <>
      <Menu
        label={`Chat mode: ${MODES[mode][0]}`}
        entries={radioEntries(MODES, mode, (value) => act("configure", { mode: value }))}
      >
        <span class="title">{MODES[mode][0]}</span>
        <Icon name="chevron-down" />
      </Menu>
      <Menu
        label={`Permissions: ${level}`}
        entries={asks ? [...levels, edits] : levels}
        tone={permissions === "take-the-wheel" ? "warning" : ""}
      >
        <span class="title">{level}</span>
        <Icon name="chevron-down" />
      </Menu>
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
  const entries: Entry[] = [
    ...models.efforts.map((stop) => ({
      label: capitalize(stop),
      detail: EFFORTS[stop],
      checked: stop === actual,
      choose: () => act("configure", { effort: stop }),
    })),
    {
      label: "Flock",
      detail: "A team of workers takes the task, and a checker reviews it",
      isSwitch: true,
      checked: flock,
      choose: () => act("configure", { flock: !flock }),
    },
  ];
  const words = [flock && "Flock", models.efforts.length > 0 && capitalize(actual)].filter(Boolean);
  const shown = words.join(" · ") || "Solo";
  return (
    <Menu label={`Effort: ${shown}`} entries={entries} tone={flock ? "busy fixed" : "fixed"}>
      <Icon name={flock ? "organization" : "dashboard"} />
      {shown}
    </Menu>
  );
}

function UsageMenu({ usage: { contextTokens, contextLimit, chatCostUsd } }: { usage: UsageItem }) {
  const share = contextTokens && contextLimit ? contextTokens / contextLimit : undefined;
  const used = contextTokens && formatTokens(contextTokens);
  const about = [
    used && `Context: ${used}${contextLimit ? ` of ${formatTokens(contextLimit)}` : ""} tokens`,
    chatCostUsd !== undefined && `This chat: ${formatCost(chatCostUsd)}`,
  ];
  const label = about.filter(Boolean).join(". ");
  const brief = [
    share ? `${Math.ceil(share * 100)}%` : used,
    chatCostUsd !== undefined && formatCost(chatCostUsd),
  ];
  if (!label) return null;
  const entries = [
    { label: "Compact now", detail: label, choose: () => act("sendCommand", "/compact") },
  ];
  return (
    <Menu label={label} entries={entries} tone={share && share > 0.8 ? "warning fixed" : "fixed"}>
      {brief.filter(Boolean).join(" · ")}
    </Menu>
  );
}

export function Footer(props: {
  settings: ChatSettings;
  models: ModelMenu | null;
  usage?: UsageItem;
}) {
  const { settings, models, usage } = props;
  const real = models ? models.current : settings.model;
  const name = real ? real.slice(real.indexOf("/") + 1) : "No model";
  const label = `Model: ${real ?? "none"}${settings.model === "roost" ? ", picked by Roost" : ""}`;
  const agent = settings.agent === "assistant" ? "" : `${settings.agent} · `;
  return (
    <div class="footer">
      <button
        type="button"
        class="quiet control"
        aria-label={label}
        title={label}
        onClick={() => act("command", "perch.chat.pickModel")}
      >
        <Icon name="sparkle" />
        <span class="title">{agent + name}</span>
      </button>
      {models && <Effort settings={settings} models={models} />}
      <span class="space" />
      {usage && <UsageMenu usage={usage} />}
    </div>
  );
}
