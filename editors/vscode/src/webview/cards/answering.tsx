/** Provides what all prompt cards share: the frame, the text field and the answer keys. */
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { Answer } from "../../messages";
import type { Plan, Prompt } from "../../protocol";
import { type Texts, answerKey, stepsKey, useTexts } from "../draft";
import { attempt, focusComposer } from "../host";
import { Button, IS_MAC, Icon } from "../widgets";

export const [YES_KEY, NO_KEY] = IS_MAC ? ["⌃⌘Y", "⌃⌘N"] : ["Alt+Y", "Alt+N"];
/** A new card ignores answers for this long, so that a double click can't answer two cards. */
const ENABLE_DELAY_MS = 400;

/** Returns the plan with the user's edits, if they made any. */
export function editedPlan(texts: Texts, prompt: Prompt): Plan | undefined {
  // Split at the numbers, since a step may have several lines.
  const parts = texts.get(stepsKey(prompt))?.split(/^\d+[.)][ \t]/m);
  const steps = parts?.map((step) => step.trim()).filter(Boolean);
  return steps && prompt.kind === "plan" ? { ...prompt.plan, steps } : undefined;
}

/** Sends an answer with the card's texts. Those that it can't carry move to the composer later. */
function sendAnswer(texts: Texts, prompt: Prompt, given: Answer): Promise<boolean> {
  const words = texts.get(answerKey(prompt))?.trim();
  let [whole, used] = [given, words === undefined ? [] : [answerKey(prompt)]];
  if ("decision" in given) {
    const plan = given.decision === "reject" ? undefined : editedPlan(texts, prompt);
    const feedback = [words, given.feedback].filter(Boolean).join("\n\n") || undefined;
    whole = { ...given, feedback, plan: plan?.steps.length ? plan : undefined };
    if (plan) used.push(stepsKey(prompt));
  } else if (given.answer !== words) used = [];
  return texts.spend(used, () => attempt("answer", prompt.promptId, whole));
}

/** Answers with text from the composer, which never approves anything. */
export function answerWithText(texts: Texts, prompt: Prompt, text: string): Promise<boolean> {
  if (prompt.kind === "question") return sendAnswer(texts, prompt, { answer: text });
  const decision = prompt.kind === "plan" ? "revise" : "reject";
  return sendAnswer(texts, prompt, { decision, feedback: text });
}

/** Manages a card's text field, keys and answer. */
export function useAnswer(prompt: Prompt, keys: { y?: () => void; n: () => void }) {
  const [isEnabled, setEnabled] = useState(false);
  const texts = useTexts();
  const text = texts.get(answerKey(prompt)) ?? "";
  const setText = (now: string) => texts.set(answerKey(prompt), now);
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
    void sendAnswer(texts, prompt, given).then((worked) => setEnabled(!worked));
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
