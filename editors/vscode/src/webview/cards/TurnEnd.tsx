/** Renders the end of a turn: its status, changed files, commands and cost. */
import type { ChangeKind, TurnItem, UsageItem } from "../../protocol";
import { money, statusText, visible } from "../../text";
import { act } from "../host";
import { Button, FileName, Icon, Mark, Tally } from "../widgets";

const CHANGES: Record<ChangeKind, [icon: string, label: string]> = {
  edit: ["file", "Edited"],
  create: ["diff-added", "Created"],
  move: ["diff-renamed", "Moved"],
  copy: ["diff-added", "Copied"],
  delete: ["diff-removed", "Deleted"],
  mkdir: ["new-folder", "Created"],
};

export function tokens(count: number): string {
  return count.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });
}

export function FileRow(file: TurnItem["files"][number]) {
  const [icon, label] = CHANGES[file.change];
  const isGone = file.change === "delete";
  return (
    <button type="button" class="head" disabled={isGone} onClick={() => act("compare", file.uri)}>
      <Icon name={icon} label={label} tone="dim" />
      <FileName path={visible(file.path)} />
      <Tally added={file.added} removed={file.removed} />
    </button>
  );
}

export function isSpent(usage?: UsageItem): boolean {
  return usage !== undefined && usage.inputTokens + usage.outputTokens > 0;
}

function spent({ inputTokens, cachedTokens, outputTokens, costUsd }: UsageItem): string {
  const cached = cachedTokens ? ` (${tokens(cachedTokens)} cached)` : "";
  const cost = costUsd === undefined ? "" : ` · ${money(costUsd)}`;
  return `${tokens(inputTokens)} in${cached} · ${tokens(outputTokens)} out${cost}`;
}

function CheckIcon({ exitCode }: { exitCode?: number }) {
  if (exitCode === undefined) return <Mark status="cancelled" label="Stopped" />;
  return exitCode ? <Mark status="failed" label="Failed" /> : <Mark status="done" label="Done" />;
}

export function TurnEnd(props: { turn: TurnItem; usage?: UsageItem; mayGoOn?: boolean }) {
  const { turn, usage, mayGoOn } = props;
  const { status, stopReason = "done", files, checks } = turn;
  const used = isSpent(usage) ? usage : undefined;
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
    <footer class="ending" role="group" aria-label="End of the turn">
      {files.map((file) => (
        <FileRow key={file.uri} {...file} />
      ))}
      {checks.map(({ command, exitCode }, index) => (
        <div key={index} class="head">
          <CheckIcon exitCode={exitCode} />
          <code class="title" title={visible(command)}>
            {visible(command)}
          </code>
          {Boolean(exitCode) && <span class="dim">exit {exitCode}</span>}
        </div>
      ))}
      <p class="dim" title={used?.model}>
        <span class={tone}>{statusText(turn)}</span>
        {used && ` · ${spent(used)}`}
      </p>
      {mayGoOn && (tone || stopReason === "cancelled") && (
        <Button look="secondary" icon="debug-continue" onClick={() => act("say", "/continue")}>
          Continue
        </Button>
      )}
    </footer>
  );
}
