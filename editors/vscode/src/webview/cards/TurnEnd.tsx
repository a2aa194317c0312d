/** Renders the end of a turn: its status, changed files, commands and cost. */
import { useState } from "preact/hooks";
import type { ChangedFile, ChangeKind, TurnItem, UsageItem } from "../../protocol";
import { count, formatCost, statusText, escapeControls } from "../../text";
import { act, press, useHostState } from "../host";
import { Button, FileName, Icon, StatusIcon, LineCounts } from "../widgets";

const MAX_LISTED_FILES = 12;
const CHANGES: Record<ChangeKind, [icon: string, label: string]> = {
  edit: ["file", "Edited"],
  create: ["diff-added", "Created"],
  move: ["diff-renamed", "Moved"],
  copy: ["diff-added", "Copied"],
  delete: ["diff-removed", "Deleted"],
  mkdir: ["new-folder", "Created"],
};

export function formatTokens(tokens: number): string {
  return tokens.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
}

type Row = ChangedFile & { source?: string; needsChoice?: boolean };

export function ChangeIcon({ change, count, needsChoice }: Row) {
  const [icon, label] = CHANGES[change];
  if (needsChoice) return <Icon name="warning" label="Needs your choice" tone="warning" />;
  return <Icon name={count === undefined ? icon : "folder"} label={label} tone="dim" />;
}

export function FileRow(file: Row & { isPending: boolean }) {
  const isGone = file.change === "delete" && !file.isPending;
  return (
    <button type="button" class="head" disabled={isGone} onClick={() => act("compare", file.uri)}>
      <ChangeIcon {...file} />
      <FileName path={escapeControls(file.path)} />
      {file.source && <span class="title dim">← {escapeControls(file.source)}</span>}
      {file.count !== undefined && <span class="dim">{count(file.count, "file")}</span>}
      <LineCounts added={file.added} removed={file.removed} />
    </button>
  );
}

export function usedTokens(usage?: UsageItem): boolean {
  return usage !== undefined && usage.inputTokens + usage.outputTokens > 0;
}

function describeUsage({ inputTokens, cachedTokens, outputTokens, costUsd }: UsageItem): string {
  const cached = cachedTokens ? ` (${formatTokens(cachedTokens)} cached)` : "";
  const cost = costUsd === undefined ? "" : ` · ${formatCost(costUsd)}`;
  return `Tokens: ${formatTokens(inputTokens)} in${cached}, ${formatTokens(outputTokens)} out${cost}`;
}

function CheckIcon({ exitCode }: { exitCode?: number }) {
  if (exitCode === undefined) return <StatusIcon status="cancelled" label="Stopped" />;
  if (exitCode) return <StatusIcon status="failed" label="Failed" />;
  return <StatusIcon status="done" label="Done" />;
}

function ChangedFiles({ turn: { files, turnId } }: { turn: TurnItem }) {
  const [showsAll, setShowsAll] = useState(false);
  const { view } = useHostState();
  const pending = new Set(view?.pending.map((file) => file.uri));
  const shown = showsAll ? files : files.slice(0, MAX_LISTED_FILES);
  const chatId = view?.chatId;
  return (
    <>
      {shown.map((file) => (
        <FileRow key={file.uri} {...file} isPending={pending.has(file.uri)} />
      ))}
      {shown.length < files.length && (
        <Button variant="link" onClick={() => setShowsAll(true)}>
          Show the other {files.length - shown.length}
        </Button>
      )}
      {chatId && view.pendingTurns.includes(turnId) && (
        <Button variant="link" onClick={() => act("reviewAll", { chatId, turnId })}>
          Review this turn
        </Button>
      )}
    </>
  );
}

export function TurnEnd(props: { turn: TurnItem; usage?: UsageItem; mayContinue?: boolean }) {
  const { turn, usage, mayContinue } = props;
  const { status, stopReason = "done", files, checks } = turn;
  const used = usedTokens(usage) ? usage : undefined;
  if (status === "waiting") return null;
  if (status === "running") {
    return (
      <div class="head dim working">
        <Icon name="loading" spin /> {statusText(turn)}…
      </div>
    );
  }
  if (stopReason === "done" && !used && !files.length && !checks.length) return null;
  const tone = { done: "", cancelled: "", rejected: "", limit: "warning", error: "bad" }[
    stopReason
  ];
  return (
    <footer class="turn-end" role="group" aria-label="End of the turn">
      {files.length > 0 && <ChangedFiles turn={turn} />}
      {checks.map(({ command, exitCode }, index) => (
        <div key={index} class="head">
          <CheckIcon exitCode={exitCode} />
          <code class="title" title={escapeControls(command)}>
            {escapeControls(command)}
          </code>
          {Boolean(exitCode) && <span class="dim">exit {exitCode}</span>}
        </div>
      ))}
      <p class="dim" title={used?.model}>
        <span class={tone}>{statusText(turn)}</span>
        {used && ` · ${describeUsage(used)}`}
      </p>
      {mayContinue && (tone || stopReason === "cancelled") && (
        <Button variant="secondary" icon="debug-continue" onClick={() => press("/continue")}>
          Continue
        </Button>
      )}
    </footer>
  );
}
