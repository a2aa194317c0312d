/** Provides what all prompt cards share: the frame, the text field and the answer keys. */
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Answer } from "../../messages";
import type { Prompt } from "../../protocol";
import { restoreCardDraft, setCardDraft } from "../draft";
import { attempt, focusComposer } from "../host";
import { Button, IS_MAC, Icon } from "../widgets";

export const [YES_KEY, NO_KEY] = IS_MAC ? ["⌃⌘Y", "⌃⌘N"] : ["Alt+Y", "Alt+N"];
/** A new card ignores answers for this long, so that a double click can't answer two cards. */
const ENABLE_DELAY_MS = 400;

/** Returns the answer for text typed in the composer. It never approves anything. */
export function textAnswer({ kind }: Prompt, text: string): Answer {
  if (kind === "question") return { answer: text };
  return { decision: kind === "plan" ? "revise" : "reject", feedback: text };
}

/**
 * Manages a card's text field, keys and answer. `plan` is the user's edited plan, if any. Text that
 * isn't sent with the answer moves to the composer when the card closes.
 */
export function useAnswer(promptId: string, keys: { y?: () => void; n: () => void }, plan = "") {
  const [isEnabled, setEnabled] = useState(false);
  const [text, setText] = useState("");
  const answering = useRef(Promise.resolve());
  useLayoutEffect(() => setCardDraft(promptId, text, plan), [text, plan]);
  useLayoutEffect(() => () => void answering.current.then(() => restoreCardDraft(promptId)), []);
  useEffect(() => {
    const timer = setTimeout(() => setEnabled(true), ENABLE_DELAY_MS);
    return () => clearTimeout(timer);
  }, []);
  // A layout effect, so that a shortcut pressed right after typing sees all of the text.
  useLayoutEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const isChord = IS_MAC ? event.ctrlKey && event.metaKey : event.altKey && !event.ctrlKey;
      if (event.shiftKey) return;
      // On a non-Latin keyboard layout, use the physical key.
      const letter = /^(?!\p{sc=Latin})\p{L}$/u.test(event.key) ? event.code.slice(3) : event.key;
      const press = isChord && !event.repeat && { Y: keys.y, N: keys.n }[letter.toUpperCase()];
      if (!press) return;
      event.preventDefault();
      press();
    };
    document.addEventListener("keydown", onKeyDown);
    return () => document.removeEventListener("keydown", onKeyDown);
  });
  const answer = (given: Answer): void => {
    if (!isEnabled) return;
    setEnabled(false);
    focusComposer(); // or the focus would be lost when the card closes
    const trimmed = text.trim();
    const whole = trimmed && "decision" in given ? { ...given, feedback: trimmed } : given;
    answering.current = attempt("answer", promptId, whole).then((worked) => {
      setEnabled(!worked);
      if (!worked) return;
      const isTextSent = "decision" in given || given.answer === trimmed;
      setCardDraft(promptId, isTextSent ? "" : text, "plan" in given ? "" : plan);
    });
  };
  return { answer, isEnabled, field: { text, setText } };
}

interface FrameProps {
  icon: string;
  title: string;
  subagent?: string;
  badge: ComponentChildren;
  tone?: string;
  isEnabled: boolean;
  children: ComponentChildren;
}

export function Frame(props: FrameProps) {
  const { icon, title, subagent, badge, tone = "", isEnabled, children } = props;
  return (
    <section class={`prompt ${tone}`} role="group" aria-label={title} aria-disabled={!isEnabled}>
      <header>
        <Icon name={icon} />
        <h2>
          {subagent && <span class="dim">{subagent}: </span>}
          {title}
        </h2>
        {badge}
      </header>
      {children}
    </section>
  );
}

interface AnswerFieldProps {
  label: string;
  text: string;
  setText: (text: string) => void;
  onSubmit: (text: string) => void;
}

export function AnswerField({ label, text, setText, onSubmit }: AnswerFieldProps) {
  const submit = () => {
    if (text.trim()) onSubmit(text.trim());
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit();
  };
  return (
    <div class="answer-field">
      <textarea
        class="field"
        rows={1}
        aria-label={label}
        placeholder={label}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      {text.trim() && <Button icon="send" label="Send this answer" onClick={submit} />}
    </div>
  );
}
