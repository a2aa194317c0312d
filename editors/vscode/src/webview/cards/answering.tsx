/** What the cards of prompts have in common. */
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Answer } from "../../messages";
import type { Prompt } from "../../protocol";
import { giveBackAside, keepAside } from "../draft";
import { attempt, focusComposer } from "../host";
import { Button, IS_MAC, Icon } from "../widgets";

export const [YES, NO] = IS_MAC ? ["⌃⌘Y", "⌃⌘N"] : ["Alt+Y", "Alt+N"];
/** One card takes another's place at once, and a double click must not answer both. */
const ARMING_MS = 400;

/** The answer that words alone make. It never allows anything. */
export function inWords({ kind }: Prompt, words: string): Answer {
  if (kind === "question") return { answer: words };
  return { decision: kind === "plan" ? "revise" : "reject", feedback: words };
}

/** `plan` is the user's own version of one. What no answer carries ends in the composer. */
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
  // Not after the paint: a key right after typing must see all that was typed.
  useLayoutEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const isChord = IS_MAC ? event.ctrlKey && event.metaKey : event.altKey && !event.ctrlKey;
      if (event.shiftKey) return;
      // Where the layout's letters are not Latin, it is the key's place that counts.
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
    focusComposer(); // or the focus would vanish with the card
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
