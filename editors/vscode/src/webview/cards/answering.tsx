/** Provides what all prompt cards share: the frame, the text field and the answer keys. */
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Answer } from "../../messages";
import type { Prompt } from "../../protocol";
import { giveBackAside, keepAside } from "../draft";
import { attempt, focusComposer } from "../host";
import { Button, IS_MAC, Icon } from "../widgets";

export const [YES, NO] = IS_MAC ? ["⌃⌘Y", "⌃⌘N"] : ["Alt+Y", "Alt+N"];
/** A new card ignores answers for this long, so that a double click can't answer two cards. */
const ARMING_MS = 400;

/** Returns the answer for text typed in the composer. It never approves anything. */
export function inWords({ kind }: Prompt, words: string): Answer {
  if (kind === "question") return { answer: words };
  return { decision: kind === "plan" ? "revise" : "reject", feedback: words };
}

/**
 * Manages a card's text field, keys and answer. `plan` is the user's edited plan, if any. Text that
 * isn't sent with the answer moves to the composer when the card closes.
 */
export function useAnswer(promptId: string, keys: { y?: () => void; n: () => void }, plan = "") {
  const [isArmed, setArmed] = useState(false);
  const [words, setWords] = useState("");
  const answering = useRef(Promise.resolve());
  useLayoutEffect(() => keepAside(promptId, words, plan), [words, plan]);
  useLayoutEffect(() => () => void answering.current.then(() => giveBackAside(promptId)), []);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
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
    if (!isArmed) return;
    setArmed(false);
    focusComposer(); // or the focus would be lost when the card closes
    const said = words.trim();
    const whole = said && "decision" in given ? { ...given, feedback: said } : given;
    answering.current = attempt("answer", promptId, whole).then((worked) => {
      setArmed(!worked);
      if (!worked) return;
      const isSaid = "decision" in given || given.answer === said;
      keepAside(promptId, isSaid ? "" : words, "plan" in given ? "" : plan);
    });
  };
  return { answer, isArmed, field: { text: words, setText: setWords } };
}

interface FrameProps {
  icon: string;
  title: string;
  helper?: string;
  badge: ComponentChildren;
  tone?: string;
  isArmed: boolean;
  children: ComponentChildren;
}

export function Frame({ icon, title, helper, badge, tone = "", isArmed, children }: FrameProps) {
  return (
    <section class={`prompt ${tone}`} role="group" aria-label={title} aria-disabled={!isArmed}>
      <header>
        <Icon name={icon} />
        <h2>
          {helper && <span class="dim">{helper}: </span>}
          {title}
        </h2>
        {badge}
      </header>
      {children}
    </section>
  );
}

interface WordsProps {
  label: string;
  text: string;
  setText: (text: string) => void;
  onSubmit: (text: string) => void;
}

export function Words({ label, text, setText, onSubmit }: WordsProps) {
  const submit = () => {
    if (text.trim()) onSubmit(text.trim());
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit();
  };
  return (
    <div class="words-field">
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
