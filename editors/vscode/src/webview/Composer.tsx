/** Renders the message box, with its completions and keyboard shortcuts. */
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { View } from "../messages";
import type { Completions } from "../protocol";
import { answerWithText } from "./cards/answering";
import { Chips, attachFiles } from "./Chips";
import { Settings, UsageMenu } from "./Controls";
import { MESSAGE, useTexts } from "./draft";
import { EnterHint } from "./EnterHint";
import { type State, act, attempt, request, setState } from "./host";
import { Button, IS_MAC } from "./widgets";

const PLACEHOLDERS = {
  idle: "Ask, or describe a change\n@ context, / commands, ! shell",
  running: "Steer the turn, or queue a message\nEsc stops it",
  permission: "Reject, and say what to do instead",
  plan: "Say what to change in the plan",
  question: "Answer the question",
};

const QUEUE_KEY = IS_MAC ? "⌥Enter" : "Alt+Enter";

/** The open completion list. `before` is the text up to the cursor; `at` is the selected row. */
type CompletionPopup = Completions & { before: string; at: number };

type Props = { view: View } & Pick<State, "items" | "focus">;

export function Composer({ view, items, focus }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  const texts = useTexts();
  const text = texts.get(MESSAGE) ?? "";
  const [popup, setPopup] = useState<CompletionPopup>();
  const turn = items.findLast((item) => item.kind === "turn");
  const isRunning = turn !== undefined && turn.status !== "ended";
  const [prompt] = view.prompts;
  const isAnswer = () => prompt !== undefined && prompt.promptId === texts.answers;
  const mayQueue = isRunning && view.mayQueue;
  const usage = items
    .filter((item) => item.kind === "usage")
    .findLast((item) => !item.parentId && item.inputTokens + (item.contextTokens ?? 0) > 0);
  const upToCursor = () => box.current?.value.slice(0, box.current.selectionStart) ?? "";

  const write = (draft: string, cursor = draft.length) => {
    if (box.current && box.current.value !== draft) {
      box.current.value = draft;
      box.current.setSelectionRange(cursor, cursor);
    }
    texts.set(MESSAGE, draft);
  };
  const complete = async () => {
    const before = upToCursor();
    // This only saves requests. The server decides what there is to complete.
    const mayComplete = /^\/.*$|@("[^"\n]*|\S*)$/.test(before.slice(-2000));
    const found = mayComplete
      ? await request("complete", before).catch(() => undefined)
      : undefined;
    if (before === upToCursor())
      setPopup(found?.items.length ? { ...found, before, at: 0 } : undefined);
  };
  const acceptCompletion = ({ before, prefix, items: all }: CompletionPopup, at: number) => {
    const chosen = all[at]?.text ?? "";
    const head = before.slice(0, before.length - prefix.length) + chosen;
    const space = /\/"?$/.test(chosen) ? "" : " "; // no space after a folder: the path continues
    write(head + space + text.slice(before.length), head.length + space.length);
    setPopup(undefined);
    if (!space) void complete();
  };
  const send = async (queue?: boolean) => {
    const draft = box.current?.value ?? "";
    if (!draft.trim()) return;
    write("");
    setPopup(undefined);
    if (!(await deliver(draft.trim(), queue))) texts.restore(draft, "first");
  };
  /** Sends the text as a message, or as the answer to the waiting prompt. Returns success. */
  const deliver = async (message: string, queue?: boolean) => {
    const sendMessage = () => attempt("send", texts.id, message, queue);
    if (!prompt || !isAnswer() || queue) return sendMessage();
    // If the server can't be asked, sending fails too, and shows the error.
    if (await request("isCommand", message).catch(() => true)) return sendMessage();
    // An answer can't carry files, so they go in a message as well.
    const hasFiles = view.chips.length > 0 || /(^|\s)@\S/.test(message);
    if (hasFiles && !(await sendMessage())) return false;
    return (await answerWithText(texts, prompt, message)) || hasFiles;
  };
  const makeAnswer = () => {
    texts.answers = prompt?.promptId;
    write(text);
    box.current?.focus();
  };

  /** Returns the action for a key, if any. Ignores completions that are for older text. */
  const actionForKey = ({ key, shiftKey, altKey }: KeyboardEvent): (() => void) | undefined => {
    if (key === "Enter" && altKey) return () => void send(mayQueue);
    if (popup?.before === upToCursor()) {
      const { at, items: all } = popup;
      const move = (by: number) => () =>
        setPopup({ ...popup, at: (at + by + all.length) % all.length });
      const isTyped = all[at]?.text === popup.prefix || (popup.prefix === "" && at === 0);
      if (key === "ArrowDown" || key === "ArrowUp") return move(key === "ArrowUp" ? -1 : 1);
      if (key === "Escape") return () => setPopup(undefined);
      if (!shiftKey && (key === "Tab" || (key === "Enter" && !isTyped)))
        return () => acceptCompletion(popup, at);
    }
    if (key === "Enter" && !shiftKey) return () => void send();
    if (key === "Escape" && isRunning && !popup) return () => act("stop");
    const last =
      key === "ArrowUp" && !text && items.findLast((item) => item.kind === "userMessage");
    return last ? () => write(last.text) : undefined;
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const action = event.isComposing ? undefined : actionForKey(event);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  };

  useLayoutEffect(() => {
    if (view.chatId && view.server.kind === "ready") texts.rescue(view, isRunning);
  });
  useLayoutEffect(() => setPopup(undefined), [texts]);
  useLayoutEffect(() => {
    if (!focus) return;
    setState({ focus: undefined });
    if (focus.draft && !text.trim()) write(focus.draft);
    // VS Code focuses the webview a moment later. Stop waiting soon, in case the user moved on.
    const focusBox = () => box.current?.focus();
    if (document.hasFocus()) focusBox();
    else addEventListener("focus", focusBox, { once: true, signal: AbortSignal.timeout(2000) });
  }, [focus]);
  useLayoutEffect(() => {
    document.getElementById(`completion-${popup?.at ?? ""}`)?.scrollIntoView({ block: "nearest" });
  }, [popup]);
  useEffect(() => {
    const listening = new AbortController();
    const onDrop = (event: DragEvent) => {
      if (attachFiles(event.dataTransfer)) event.preventDefault();
    };
    document.addEventListener("dragover", (event) => event.preventDefault(), listening);
    document.addEventListener("drop", onDrop, listening);
    return () => listening.abort();
  }, []);

  return (
    <div class="composer">
      {popup && (
        <div id="completions" class="popup completions" role="listbox" aria-label="Completions">
          {popup.items.map((item, at) => (
            <div
              key={item.text}
              id={`completion-${at}`}
              role="option"
              aria-selected={at === popup.at}
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => acceptCompletion(popup, at)}
            >
              {item.text} <small>{item.description}</small>
            </div>
          ))}
        </div>
      )}
      <div class="input">
        <Chips view={view} />
        <textarea
          ref={box}
          rows={2}
          aria-label="Message to Perch"
          aria-autocomplete="list"
          aria-controls={popup && "completions"}
          aria-activedescendant={popup && `completion-${popup.at}`}
          placeholder={PLACEHOLDERS[prompt?.kind ?? (isRunning ? "running" : "idle")]}
          value={text}
          onInput={(event) => {
            if (!texts.get(MESSAGE)) texts.answers = prompt?.promptId;
            write(event.currentTarget.value);
            void complete();
          }}
          onKeyDown={onKeyDown}
          onBlur={() => setPopup(undefined)}
          onPaste={(event) => {
            // A spreadsheet copies cells as both text and an image. Prefer the text.
            const data = event.clipboardData;
            const isText = data?.types.includes("text/html") && data.getData("text/plain");
            if (!isText && attachFiles(data)) event.preventDefault();
          }}
        />
        {isRunning && text.trim() && (
          <EnterHint isAnswer={isAnswer()} {...{ text, prompt, makeAnswer }} />
        )}
        <div class="bar">
          {usage && <UsageMenu usage={usage} />}
          <span class="space" />
          {mayQueue && text.trim() && (
            <Button
              label="Queue"
              hint={`Send it after this turn (${QUEUE_KEY})`}
              onClick={() => void send(true)}
            >
              Queue
            </Button>
          )}
          {isRunning && (
            <Button icon="stop-circle" label="Stop" hint="Stop (Esc)" onClick={() => act("stop")} />
          )}
          <Button
            icon="send"
            label="Send"
            hint="Send (Enter)"
            disabled={!text.trim()}
            onClick={() => void send()}
          />
        </div>
      </div>
      {view.settings && <Settings settings={view.settings} models={view.models} />}
    </div>
  );
}
