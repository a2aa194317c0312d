/** Renders the area above the composer: to-dos, subagents, tasks, notes, changes and the queue. */
import type { View } from "../messages";
import type { Item } from "../protocol";
import { count, escapeControls, statusText } from "../text";
import { Todos } from "./cards/Card";
import { FileRow } from "./cards/TurnEnd";
import { Task } from "./cards/ToolCall";
import { act } from "./host";
import { Queue } from "./Queue";
import { Button, Collapsible, Icon, StatusIcon } from "./widgets";

const MAX_EXPANDED_ROWS = 4;
const MAX_LISTED_FILES = 50;

function Changes({ files }: { files: View["pending"] }) {
  const head = <span class="title">Pending changes in {count(files.length, "file")}</span>;
  const aside = (
    <>
      <Button icon="diff-multiple" label="Review all" onClick={() => act("reviewAll", {})} />
      <Button variant="link" onClick={() => act("review", "accept", {})}>
        Accept all
      </Button>
      <Button variant="link" onClick={() => act("review", "reject", {})}>
        Reject all
      </Button>
    </>
  );
  const body = () => [
    ...files.slice(0, MAX_LISTED_FILES).map((file) => (
      <div key={file.uri} class="bar">
        <FileRow {...file} isPending />
        <Button
          icon="check"
          label={`Accept ${file.path}`}
          onClick={() => act("review", "accept", { uri: file.uri })}
        />
        <Button
          icon="discard"
          label={`Reject ${file.path}`}
          onClick={() => act("review", "reject", { uri: file.uri })}
        />
      </div>
    )),
    files.length > MAX_LISTED_FILES && (
      <Button key="others" variant="link" onClick={() => act("reviewAll", {})}>
        Review the other {files.length - MAX_LISTED_FILES}
      </Button>
    ),
  ];
  return (
    <div role="group" aria-label="Pending changes">
      <Collapsible
        kind="changes"
        startsOpen={files.length <= MAX_EXPANDED_ROWS}
        {...{ head, aside, body }}
      />
    </div>
  );
}

function Notes({ notes }: { notes: View["notes"] }) {
  const head = [<Icon name="note" />, <span class="title">Notes</span>];
  const aside = (
    <Button variant="link" onClick={() => act("command", "perch.note.send")}>
      Send {count(notes.length, "note")}
    </Button>
  );
  const body = () =>
    notes.map(({ noteId, uri, path, range, text }) => {
      const line = range.start.line + 1;
      const place = `${escapeControls(path.slice(path.lastIndexOf("/") + 1))}:${line}`;
      return (
        <div key={noteId} class="bar">
          <button type="button" class="head" title={text} onClick={() => act("open", uri, line)}>
            <span class="title">
              {place} <span class="dim">{text}</span>
            </span>
          </button>
          <Button
            icon="trash"
            label={`Delete the note on ${place}`}
            onClick={() => act("deleteNote", noteId)}
          />
        </div>
      );
    });
  return (
    <div role="group" aria-label="Notes for Perch">
      <Collapsible
        kind=""
        startsOpen={notes.length <= MAX_EXPANDED_ROWS}
        {...{ head, aside, body }}
      />
    </div>
  );
}

function Subagents({ items }: { items: Item[] }) {
  const live = items
    .filter((item) => item.kind === "helper")
    .filter(({ status }) => status === "queued" || status === "running" || status === "waiting");
  if (!live.length) return null;
  const head = [
    <Icon name="organization" />,
    <span class="title">{count(live.length, "subagent")} working</span>,
  ];
  const body = () =>
    live.map((item) => (
      <div key={item.id} class="head">
        <StatusIcon status={item.status} label={statusText(item)} />
        <span class="title">
          {item.name} <span class="dim">{item.activity}</span>
        </span>
      </div>
    ));
  return <Collapsible kind="" head={head} body={body} />;
}

export function Dock({ view, items }: { view: View; items: Item[] }) {
  const todos = items.filter((item) => item.kind === "todos").findLast((item) => !item.parentId);
  const tasks = items.filter((item) => item.kind === "task");
  const isRunning = items.findLast((item) => item.kind === "turn")?.status !== "ended";
  return (
    <div class="dock">
      {isRunning && todos?.todos.some((todo) => todo.status !== "done") && (
        <Todos todos={todos.todos} isDocked />
      )}
      <Subagents items={items} />
      {tasks.map(
        (task) => task.status === "running" && <Task key={task.id} item={task} isDocked />,
      )}
      {view.notes.length > 0 && <Notes notes={view.notes} />}
      {view.pending.length > 0 && <Changes files={view.pending} />}
      {view.chatId && view.queued.length > 0 && (
        <Queue chatId={view.chatId} queued={view.queued} isRunning={isRunning} />
      )}
    </div>
  );
}
