/** Renders tool calls and background tasks, with their output. */
import { useLayoutEffect, useRef } from "preact/hooks";
import type { TaskItem, ToolCallItem } from "../../protocol";
import { statusText, escapeControls } from "../../text";
import { act, press } from "../host";
import { Button, Collapsible, StatusIcon, LineCounts } from "../widgets";
import { Diff, countLines } from "./Diff";

const MAX_EXPANDED_DIFF_LINES = 24;
const MAX_OUTPUT = 50_000;
// eslint-disable-next-line no-control-regex -- a terminal's colours and cursor movements
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

/** Strips terminal escapes, and keeps only the last state of a line that `\r` rewrites. */
function cleanOutput(output: string): string {
  const rows = output.slice(-MAX_OUTPUT).replace(ESCAPES, "").trimEnd().split(/\r*\n/);
  return escapeControls(rows.map((row) => row.slice(row.lastIndexOf("\r") + 1)).join("\n"));
}

function Output({ text, isLive }: { text: string; isLive: boolean }) {
  const box = useRef<HTMLPreElement>(null);
  const followsEnd = useRef(isLive);
  useLayoutEffect(() => {
    if (box.current && followsEnd.current) box.current.scrollTop = box.current.scrollHeight;
  }, [text]);
  const onScroll = ({ currentTarget: at }: { currentTarget: HTMLElement }) => {
    followsEnd.current = at.scrollHeight - at.scrollTop - at.clientHeight < 8;
  };
  return (
    <pre ref={box} class="output" tabIndex={0} role="group" aria-label="Output" onScroll={onScroll}>
      {cleanOutput(text)}
    </pre>
  );
}

/** Returns the body of a card, or false if it has neither output nor a diff. */
function details(output: string, isLive: boolean, diff?: string, path = "") {
  const hasOutput = output.trim() !== "";
  if (!hasOutput && !diff) return false;
  return () => (
    <div class="rows">
      {hasOutput && <Output text={output} isLive={isLive} />}
      {diff && <Diff diff={diff} path={path} />}
    </div>
  );
}

export function ToolCall({ item }: { item: ToolCallItem }) {
  const { status, text, diff, uri } = item;
  const title = escapeControls(item.title);
  const head = (
    <>
      <StatusIcon status={status} label={statusText(item)} />
      <span class="title" title={title}>
        {title}
      </span>
      {diff && <LineCounts {...countLines(diff)} />}
    </>
  );
  const isCommand = ["shell", "background", "code"].includes(item.toolKind ?? "");
  const isShort = !!diff && !isCommand && diff.split("\n").length <= MAX_EXPANDED_DIFF_LINES;
  // A file tool's text only repeats its diff, but a command's is its output.
  const body = details(diff && !isCommand ? "" : text, status === "running", diff, uri);
  return (
    <Collapsible
      kind="tool"
      head={head}
      aside={
        uri && (
          <Button
            icon="go-to-file"
            label="Open the file"
            onClick={() => act("open", uri, firstChange(diff))}
          />
        )
      }
      note={item.remark && <p class="remark">{item.remark}</p>}
      startsOpen={
        isShort || item.byUser === true || ["running", "failed", "rejected"].includes(status)
      }
      body={body}
    />
  );
}

/** Returns the number of the first changed line in a diff. */
function firstChange(diff = ""): number | undefined {
  const found = /^@@ \S+ \+(\d+).*\n((?: .*\n)*)/m.exec(diff);
  return found ? Number(found[1]) + (found[2] ?? "").split("\n").length - 1 : undefined;
}

export function Task({ item, isDocked }: { item: TaskItem; isDocked?: boolean }) {
  const { taskId, status, text, exitCode, diff } = item;
  const command = escapeControls(item.command);
  const isLive = status === "running";
  const head = (
    <>
      <StatusIcon status={status} label={statusText(item)} />
      <span class="title" title={command}>
        <span class="dim">Task {taskId}</span> {command}
      </span>
      {Boolean(exitCode) && status !== "cancelled" && <span class="dim">exit {exitCode}</span>}
      {diff && <LineCounts {...countLines(diff)} />}
    </>
  );
  const stop = () => press(`/tasks stop ${taskId}`);
  return (
    <Collapsible
      kind="task"
      head={head}
      aside={isLive && <Button icon="stop-circle" label={`Stop task ${taskId}`} onClick={stop} />}
      startsOpen={isLive && !isDocked}
      note={
        <>
          {item.remark && <p class="remark">{item.remark}</p>}
          {isLive &&
            item.addresses?.map((address) => (
              <p class="remark" key={address}>
                <a href={address}>{address}</a>
              </p>
            ))}
        </>
      }
      body={details(text, isLive, diff)}
    />
  );
}
