/** Renders the message box, with its completions and keyboard shortcuts. */
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { View } from "../messages";
import type { Completions } from "../protocol";
import { inWords } from "./cards/answering";
import { Chips, takeFiles } from "./Chips";
import { Footer, Modes } from "./Controls";
import { draft as keptDraft, giveBack, keepDraft } from "./draft";
import { type State, act, ask, attempt, setState } from "./host";
import { Button } from "./widgets";

const PLACEHOLDERS = {
  idle: "Ask, or describe a change\n@ for files, / for commands",
  running: "Steer the turn, or Esc to stop it",
  permission: "Reject, and say what to do instead",
  plan: "Say what to change in the plan",
  question: "Answer the question",
};

/** The open completion list. `before` is the text up to the cursor; `at` is the selected row. */
type Offer = Completions & { before: string; at: number };

type Props = { view: View } & Pick<State, "items" | "focus" | "returned">;

export function Composer({ view, items, focus, returned }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  const [text, setText] = useState(keptDraft);
  const [offer, setOffer] = useState<Offer>();
  const turn = items.findLast((item) => item.kind === "turn");
  const isRunning = turn !== undefined && turn.status !== "ended";
  const [prompt] = view.prompts;
  /** The prompt that was waiting when typing began. Text begun earlier doesn't answer a prompt. */
  const begunAt = useRef<string>(undefined);
  const upToCursor = () => box.current?.value.slice(0, box.current.selectionStart) ?? "";

  const write = (draft: string, cursor = draft.length) => {
    if (box.current && box.current.value !== draft) {
      box.current.value = draft;
      box.current.setSelectionRange(cursor, cursor);
    }
    keepDraft(draft);
    setText(draft);
  };
  const complete = async () => {
    const before = upToCursor();
    const mayComplete = /^\/.*$|@("[^"\n]*|\S*)$/.test(before.slice(-2000));
    const found = mayComplete ? await ask("complete", before).catch(() => undefined) : undefined;
    if (before === upToCursor())
      setOffer(found?.items.length ? { ...found, before, at: 0 } : undefined);
  };
  const take = ({ before, prefix, items: all }: Offer, at: number) => {
    const chosen = all[at]?.text ?? "";
    const head = before.slice(0, before.length - prefix.length) + chosen;
    const space = /\/"?$/.test(chosen) ? "" : " "; // no space after a folder: the path continues
    write(head + space + text.slice(before.length), head.length + space.length);
    setOffer(undefined);
    if (!space) void complete();
  };
  const send = async () => {
    const draft = box.current?.value ?? "";
    if (!draft.trim()) return;
    write("");
    setOffer(undefined);
    if (!(await deliver(draft.trim()))) giveBack(draft);
  };
  /** Sends the text as a message, or as the answer to the waiting prompt. Returns success. */
  const deliver = async (words: string) => {
    if (!prompt || prompt.promptId !== begunAt.current) return attempt("send", words);
    // If the server can't be asked, sending fails too, and shows the error.
    if (await ask("isCommand", words).catch(() => true)) return attempt("send", words);
    // An answer can't carry files, so they go in a message as well.
    const hasFiles = view.chips.length > 0 || /(^|\s)@\S/.test(words);
    if (hasFiles && !(await attempt("send", words))) return false;
    return (await attempt("answer", prompt.promptId, inWords(prompt, words))) || hasFiles;
  };

  /** Returns the action for a key, if any. Ignores completions that are for older text. */
  const meaning = ({ key, shiftKey }: KeyboardEvent): (() => void) | undefined => {
    if (offer?.before === upToCursor()) {
      const { at, items: all } = offer;
      const move = (by: number) => () =>
        setOffer({ ...offer, at: (at + by + all.length) % all.length });
      const isTyped = all[at]?.text === offer.prefix || (offer.prefix === "" && at === 0);
      if (key === "ArrowDown" || key === "ArrowUp") return move(key === "ArrowUp" ? -1 : 1);
      if (key === "Escape") return () => setOffer(undefined);
      if (!shiftKey && (key === "Tab" || (key === "Enter" && !isTyped)))
        return () => take(offer, at);
    }
    if (key === "Enter" && !shiftKey) return () => void send();
    if (key === "Escape" && isRunning && !offer) return () => act("stop");
    const last =
      key === "ArrowUp" && !text && items.findLast((item) => item.kind === "userMessage");
    return last ? () => write(last.text) : undefined;
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const action = event.isComposing ? undefined : meaning(event);
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  };

  useLayoutEffect(() => {
    begunAt.current = undefined;
    write(keptDraft);
  }, [returned]);
  useLayoutEffect(() => {
    if (!focus) return;
    setState({ focus: undefined });
    if (focus.draft && !text.trim()) write(focus.draft);
    // VS Code focuses the webview a moment later. Stop waiting soon, in case the user moved on.
    const take = () => box.current?.focus();
    if (document.hasFocus()) take();
    else addEventListener("focus", take, { once: true, signal: AbortSignal.timeout(2000) });
  }, [focus]);
  useLayoutEffect(() => {
    document.getElementById(`completion-${offer?.at ?? ""}`)?.scrollIntoView({ block: "nearest" });
  }, [offer]);
  useEffect(() => {
    const listening = new AbortController();
    const onDrop = (event: DragEvent) => {
      if (takeFiles(event.dataTransfer)) event.preventDefault();
    };
    document.addEventListener("dragover", (event) => event.preventDefault(), listening);
    document.addEventListener("drop", onDrop, listening);
    return () => listening.abort();
  }, []);

  return (
    <div class="composer">
      {offer && (
        <div id="completions" class="popup completions" role="listbox" aria-label="Completions">
          {offer.items.map((item, at) => (
            <div
              key={item.text}
              id={`completion-${at}`}
              role="option"
              aria-selected={at === offer.at}
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => take(offer, at)}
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
          aria-controls={offer && "completions"}
          aria-activedescendant={offer && `completion-${offer.at}`}
          placeholder={PLACEHOLDERS[prompt?.kind ?? (isRunning ? "running" : "idle")]}
          value={text}
          onInput={(event) => {
            if (!keptDraft) begunAt.current = prompt?.promptId;
            write(event.currentTarget.value);
            void complete();
          }}
          onKeyDown={onKeyDown}
          onBlur={() => setOffer(undefined)}
          onPaste={(event) => {
            // A spreadsheet copies cells as both text and an image. Prefer the text.
            const data = event.clipboardData;
            const isText = data?.types.includes("text/html") && data.getData("text/plain");
            if (!isText && takeFiles(data)) event.preventDefault();
          }}
        />
        <div class="bar">
          {view.settings && <Modes settings={view.settings} />}
          <span class="space" />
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
      {view.settings && (
        <Footer
          settings={view.settings}
          models={view.models}
          usage={items
            .filter((item) => item.kind === "usage")
            .findLast((item) => !item.parentId && item.inputTokens + (item.contextTokens ?? 0) > 0)}
        />
      )}
    </div>
  );
}
