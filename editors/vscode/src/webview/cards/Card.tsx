/** Renders each kind of chat item. */
import { memo } from "preact/compat";
import { useRef } from "preact/hooks";
import type { SubagentItem, Item, NoticeItem, PlanItem, RewindScope, Todo } from "../../protocol";
import type { UsageItem, UserItem } from "../../protocol";
import { lines, formatCost, oneLine, statusText } from "../../text";
import { act, attempt, focusComposer, press, useHostState } from "../host";
import { Markdown } from "../Markdown";
import { Menu } from "../Menu";
import { lacksModel } from "../Welcome";
import { Button, Copy, Collapsible, Icon, StatusIcon, InlineText } from "../widgets";
import { Finding } from "./Finding";
import { TurnEnd } from "./TurnEnd";
import { Task, ToolCall } from "./ToolCall";

export interface Row {
  item: Item;
  /** For a turn: its usage, and whether it can be continued. */
  usage?: UsageItem;
  mayContinue?: boolean;
  /** For a user's message: whether it started a turn of the model. */
  mayRewind?: boolean;
  mayFork?: boolean;
  /** For a subagent: its own items. */
  subagentItems?: Item[];
}

const SCOPES: Record<RewindScope, [string, string]> = {
  both: ["Files and chat", "Undo Perch's changes, and remove the turns from here on"],
  files: ["Files only", "Undo Perch's changes, and keep the chat"],
  chat: ["Chat only", "Remove the turns from here on, and keep the files"],
};
const LEVELS = { info: ["info", "dim"], warning: ["warning", "warning"], error: ["error", "bad"] };
const TODO_LABELS = { pending: "To do", in_progress: "In progress", done: "Done" };

function Fork({ itemId, label }: { itemId: string; label: string }) {
  return <Button icon="repo-forked" label={label} onClick={() => act("fork", itemId)} />;
}

function UserMessage({ item, mayRewind, mayFork }: Row & { item: UserItem }) {
  const entries = Object.entries(SCOPES).map(([scope, [label, detail]]) => ({
    label,
    detail,
    choose: () =>
      void attempt("rewind", item.turnId, scope as RewindScope).then((worked) => {
        if (worked && scope !== "files") focusComposer(item.text);
      }),
  }));
  return (
    <article class="user" aria-label="You">
      <div class="user-text">
        <p>{item.text}</p>
        {item.context.length > 0 && (
          <div class="chips">
            {item.context.map((label) => (
              <span key={label} class="chip">
                <span class="title">{label}</span>
              </span>
            ))}
          </div>
        )}
      </div>
      {mayFork && <Fork itemId={item.id} label={`Fork from before “${oneLine(item.text, 40)}”`} />}
      {mayRewind && (
        <Menu label={`Rewind to before “${oneLine(item.text, 40)}”`} entries={entries}>
          <Icon name="discard" />
        </Menu>
      )}
    </article>
  );
}

export function Steps({ steps }: { steps: string[] }) {
  return (
    <ol class="steps">
      {steps.map((step, index) => (
        <li key={index}>
          <Markdown text={step} />
        </li>
      ))}
    </ol>
  );
}

function Plan({ item }: { item: PlanItem }) {
  const head = (
    <>
      <Icon name="checklist" label="Plan" />
      <strong class="title">{item.title}</strong>
      <span class="dim">{item.status !== "proposed" && statusText(item)}</span>
    </>
  );
  const isCurrent = item.status === "approved" || item.status === "proposed";
  const body = () => <Steps steps={item.steps} />;
  const note = item.feedback && <p class="remark feedback">You said: {item.feedback}</p>;
  return <Collapsible kind="box" startsOpen={isCurrent} {...{ head, note, body }} />;
}

export function Todos({ todos, isDocked }: { todos: Todo[]; isDocked?: boolean }) {
  const done = todos.filter((todo) => todo.status === "done").length;
  const now = isDocked && todos.find((todo) => todo.status === "in_progress");
  const head = (
    <>
      <Icon name="tasklist" />
      <span class="title">{now ? now.text : "To do"}</span>
      <span class="dim">{`${done} of ${todos.length}`}</span>
    </>
  );
  const body = () => (
    <ul class="todos">
      {todos.map(({ text, status }, index) => (
        <li key={index} class={status}>
          <StatusIcon status={status} label={TODO_LABELS[status]} /> <span>{text}</span>
        </li>
      ))}
    </ul>
  );
  return (
    <Collapsible kind={isDocked ? "" : "box"} head={head} startsOpen={!isDocked} body={body} />
  );
}

/** Offers to enter a key until the next turn, unless the page about a missing model has done so. */
function EnterKey({ turnId }: { turnId: string }) {
  const { view, items } = useHostState();
  const wasOffered = useRef(false);
  wasOffered.current ||= view !== undefined && lacksModel(view);
  if (wasOffered.current || items.at(-1)?.turnId !== turnId) return null;
  return (
    <Button variant="secondary" onClick={() => act("enterKey")}>
      Enter a key
    </Button>
  );
}

function Notice({ item }: { item: NoticeItem }) {
  const [icon = "info", tone] = LEVELS[item.level];
  return (
    <div class={`notice level-${item.level}`}>
      <Icon name={icon} tone={tone} label={item.level} />
      <div>
        {lines(item.text).map((line, index) => (
          <p key={index}>
            <InlineText text={line} />
          </p>
        ))}
        {item.actions?.map(({ label, text }) => (
          <Button key={text} variant="secondary" onClick={() => press(text)}>
            {label}
          </Button>
        ))}
        {item.needsKey && <EnterKey turnId={item.turnId} />}
      </div>
    </div>
  );
}

function Subagent({ item, subagentItems }: { item: SubagentItem; subagentItems: Item[] }) {
  const facts = [
    item.phase !== undefined && `Phase: ${item.phase}`,
    item.model && `Model: ${item.model}`,
    item.costUsd !== undefined && `Cost: ${formatCost(item.costUsd)}`,
  ].filter(Boolean);
  const isLive = item.status === "running" || item.status === "waiting";
  const head = (
    <>
      <StatusIcon status={item.status} label={statusText(item)} />
      <span class="title">
        <strong>{item.name}</strong> <span class="dim">{oneLine(item.task, 200)}</span>
      </span>
    </>
  );
  const brief = isLive ? item.activity : item.status === "failed" && oneLine(item.text, 300);
  const body = () => (
    <div class="rows">
      <p>{item.task}</p>
      {facts.length > 0 && <p class="dim">{facts.join(" · ")}</p>}
      {item.files?.[0] && <p class="dim">May change {item.files.join(", ")}</p>}
      {subagentItems
        .filter((one) => !(one.kind === "message" && one.text.trim() === item.text.trim()))
        .map((one) => (
          <Card key={one.id} item={one} />
        ))}
      <Markdown text={item.text} />
    </div>
  );
  const note = brief && <p class="remark dim">{brief}</p>;
  return <Collapsible kind="box" head={head} note={note} body={body} />;
}

function ItemCard({ item, usage, mayContinue, mayRewind, mayFork, subagentItems = [] }: Row) {
  switch (item.kind) {
    case "userMessage":
      return <UserMessage item={item} {...{ mayRewind, mayFork }} />;
    case "message":
      return item.text.trim() ? (
        <article class="reply" aria-label="Perch">
          <Markdown text={item.text} />
          <div class="tools">
            {mayFork && <Fork itemId={item.id} label="Fork from after this turn" />}
            <Copy text={item.text} label="Copy the answer" />
          </div>
        </article>
      ) : null;
    case "thinking": {
      const head = [<Icon name="lightbulb" />, <span class="title">Thinking</span>];
      const body = () => <Markdown text={item.text} />;
      return item.text.trim() ? <Collapsible kind="thinking" head={head} body={body} /> : null;
    }
    case "toolCall":
      return <ToolCall item={item} />;
    case "task":
      return <Task item={item} />;
    case "plan":
      return <Plan item={item} />;
    case "todos":
      return item.todos.length ? <Todos todos={item.todos} /> : null;
    case "helper":
      return <Subagent item={item} subagentItems={subagentItems} />;
    case "finding":
      return <Finding item={item} />;
    case "notice":
      return <Notice item={item} />;
    case "turn":
      return <TurnEnd turn={item} usage={usage} mayContinue={mayContinue} />;
    case "usage":
      return null;
  }
}

export const Card = memo(ItemCard, (before: Row, now: Row) => {
  const parts = ({ subagentItems = [], ...row }: Row): unknown[] => [
    ...[row.item, row.usage, row.mayContinue, row.mayRewind, row.mayFork, subagentItems.length],
    ...subagentItems,
  ];
  const old = parts(before);
  return parts(now).every((part, index) => part === old[index]);
});
