/** Renders the messages that wait for the turn to end, with buttons to edit, send or remove each. */
import type { QueueParams, QueuedText } from "../protocol";
import { oneLine } from "../text";
import { queuedKey, useTexts } from "./draft";
import { attempt, focusComposer } from "./host";
import { Button, Icon } from "./widgets";

interface Props {
  chatId: string;
  isRunning: boolean;
}

function Message({ chatId, isRunning, id, text }: Props & QueuedText) {
  const texts = useTexts();
  const key = queuedKey(id);
  const edited = texts.get(key);
  const name = `“${oneLine(text, 40)}”`;
  const change = (how: Pick<QueueParams, "text" | "send">) => {
    focusComposer();
    void texts.spend([key], () => attempt("changeQueued", { chatId, id, ...how }));
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing || event.shiftKey || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") change({ text: texts.get(key) });
    else {
      texts.set(key, undefined);
      focusComposer();
    }
  };
  const edit = () => {
    texts.set(key, text);
    queueMicrotask(() => document.getElementById(`queued-${id}`)?.focus());
  };
  return (
    <div class="bar">
      {edited === undefined ? (
        <>
          <div class="head">
            <span class="title" title={text}>
              {text}
            </span>
          </div>
          <Button icon="edit" label={`Edit ${name}`} onClick={edit} />
        </>
      ) : (
        <>
          <textarea
            id={`queued-${id}`}
            class="field"
            rows={1}
            aria-label="Queued message"
            value={edited}
            onInput={(event) => texts.set(key, event.currentTarget.value)}
            onKeyDown={onKeyDown}
          />
          <Button icon="check" label="Save (Enter)" onClick={() => change({ text: edited })} />
        </>
      )}
      <Button
        icon="send"
        label={isRunning ? `Steer with ${name} now` : `Send ${name} now`}
        onClick={() => change({ text: edited, send: true })}
      />
      <Button icon="trash" label={`Remove ${name}`} onClick={() => change({})} />
    </div>
  );
}

export function Queue({ queued, ...props }: Props & { queued: QueuedText[] }) {
  return (
    <div role="group" aria-label="Queue">
      <div class="head dim">
        <Icon name="list-ordered" />
        <span class="title">
          Queue: {props.isRunning ? "sent after this turn" : "waiting for you"}
        </span>
      </div>
      {queued.map((message) => (
        <Message key={message.id} {...props} {...message} />
      ))}
    </div>
  );
}
