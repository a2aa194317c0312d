/** Renders a problem that `/review` has found, with its fix. */
import type { FindingItem } from "../../protocol";
import { capitalize, escapeControls } from "../../text";
import { act } from "../host";
import { Markdown } from "../Markdown";
import { Button, Icon } from "../widgets";
import { Diff } from "./Diff";

const TONES = { error: "bad", warning: "warning", info: "dim" };

export function Finding({ item }: { item: FindingItem }) {
  const { number, path, line, severity, text, diff, closed } = item;
  const place = `${escapeControls(path)}:${line}`;
  return (
    <article class="box finding" aria-label={`Finding ${number}`}>
      <div class="bar">
        <div class="head">
          {closed ? (
            <Icon name="check" tone="dim" label="Closed" />
          ) : (
            <Icon name={severity} tone={TONES[severity]} label={capitalize(severity)} />
          )}
          <span class="dim">{number}.</span>
          <Button variant="link" hint={place} onClick={() => act("openFinding", item)}>
            <span class="title">{place}</span>
          </Button>
        </div>
        {!closed && (
          <Button variant="link" onClick={() => act("dismissFinding", number)}>
            Dismiss
          </Button>
        )}
      </div>
      <Markdown text={text} />
      {closed && <div class="dim">{closed}</div>}
      {diff && !closed && <Diff diff={diff} path={path} />}
    </article>
  );
}
