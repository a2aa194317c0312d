/** Renders the end of a turn: its status, changed files, commands and cost. */
import type { ChangeKind, TurnItem, UsageItem } from "../../protocol";
import { formatCost, statusText, escapeControls } from "../../text";
import { act } from "../host";
import { Button, FileName, Icon, StatusIcon, LineCounts } from "../widgets";

const CHANGES: Record<ChangeKind, [icon: string, label: string]> = {
  edit: ["file", "Edited"],
  create: ["diff-added", "Created"],
  move: ["diff-renamed", "Moved"],
  copy: ["diff-added", "Copied"],
  delete: ["diff-removed", "Deleted"],
  mkdir: ["new-folder", "Created"],
};

export function formatTokens(count: number): string {
  return count.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
}

export function FileRow(file: TurnItem["files"][number]) {
  const [icon, label] = CHANGES[file.change];
  const isGone = file.change === "delete";
  return (
    <button type="button" class="head" disabled={isGone} onClick={() => act("compare", file.uri)}>
      <Icon name={icon} label={label} tone="dim" />
      <FileName path={escapeControls(file.path)} />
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
  return `${formatTokens(inputTokens)} in${cached} · ${formatTokens(outputTokens)} out${cost}`;
}

function CheckIcon({ exitCode }: { exitCode?: number }) {
  if (exitCode === undefined) return <StatusIcon status="cancelled" label="Stopped" />;
  if (exitCode) return <StatusIcon status="failed" label="Failed" />;
  return <StatusIcon status="done" label="Done" />;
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
      {files.map((file) => (
        <FileRow key={file.uri} {...file} />
      ))}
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
        <Button
          variant="secondary"
          icon="debug-continue"
          onClick={() => act("sendCommand", "/continue")}
        >
          Continue
        </Button>
      )}
    </footer>
  );
}
