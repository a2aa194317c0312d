/** Renders the cards that ask for a permission, a plan's approval or an answer. */
import type { PermissionPrompt, PlanPrompt, Prompt, QuestionPrompt } from "../../protocol";
import { AUTO_EDITS } from "../../protocol";
import { useEffect, useState } from "preact/hooks";
import { count, lines, escapeControls } from "../../text";
import { stepsKey, useTexts } from "../draft";
import { Code } from "../highlight";
import { act, shownView } from "../host";
import { Markdown } from "../Markdown";
import { Button, Icon, InlineText } from "../widgets";
import { Frame, NO_KEY, AnswerField, YES_KEY, editedPlan, useAnswer } from "./answering";
import { Steps } from "./Card";
import { ProposedFiles } from "./ProposedFiles";

interface Props<P> {
  prompt: P;
  skipped: string[];
}

function Permission({ prompt, skipped }: Props<PermissionPrompt>) {
  const { promptId, risk, reason, command, files = [], saves = [], always } = prompt;
  const { answer, isEnabled, field } = useAnswer(prompt, {
    y: () => answer({ decision: "allowOnce" }),
    n: () => answer({ decision: "reject" }),
  });
  useEffect(() => {
    // A worktree's file would open in front of the user's own, which has the same name.
    if (files.length && !shownView()?.inWorktree)
      act("announceProposal", promptId, document.hasFocus());
  }, []);
  const total = files.reduce((sum, file) => sum + (file.fileId ? 1 : file.hunks.length), 0);
  const length = lines(command ?? "").length;
  // For other tools, `command` holds a URL, a query or the arguments.
  const isShell = prompt.toolKind === "shell" || prompt.toolKind === "background";
  const title = isShell ? "Run this command?" : escapeControls(prompt.title);
  const badge = <span class={`risk risk-${risk}`}>{risk} risk</span>;
  return (
    <Frame
      icon={isShell ? "terminal" : files.length ? "edit" : "shield"}
      {...{ title, badge, isEnabled }}
      subagent={prompt.helper}
      tone={`risk-${risk}`}
    >
      {command && (
        <pre class="command">
          <Code text={escapeControls(command)} language={isShell ? "bash" : ""} />
        </pre>
      )}
      {/* Show the line count, since blank lines could push a command's end out of view. */}
      <p class="dim">
        {length > 1 && `${count(length, "line")}. `}
        <InlineText text={escapeControls(reason)} />
      </p>
      <ProposedFiles prompt={prompt} skipped={skipped} />
      {saves.length > 0 && (
        <p class="head">
          <Icon name="save" tone="warning" />
          <span class="wrapped">
            Saves your unsaved changes first: {escapeControls(saves.join(", "))}
          </span>
        </p>
      )}
      <div class="buttons">
        <Button
          variant="primary"
          hint={YES_KEY}
          disabled={total > 0 && skipped.length === total}
          onClick={() => answer({ decision: "allowOnce" })}
        >
          {skipped.length ? `Allow ${total - skipped.length} of ${total}` : "Allow"}
        </Button>
        <Button variant="secondary" hint={NO_KEY} onClick={() => answer({ decision: "reject" })}>
          Reject
        </Button>
        {always && (
          <Button variant="secondary" onClick={() => answer({ decision: "allowAlways" })}>
            <span>
              <InlineText text={escapeControls(always)} />
            </span>
          </Button>
        )}
      </div>
      {skipped.length > 0 && skipped.length < total ? (
        <AnswerField
          label="Allow, and say why you skipped"
          onSubmit={() => answer({ decision: "allowOnce" })}
          {...field}
        />
      ) : (
        <AnswerField
          label="Reject, and say what to do instead"
          onSubmit={() => answer({ decision: "reject" })}
          {...field}
        />
      )}
    </Frame>
  );
}

function Plan({ prompt }: { prompt: PlanPrompt }) {
  const { plan } = prompt;
  const texts = useTexts();
  const numbered = plan.steps.map((step, index) => `${index + 1}. ${step}`).join("\n");
  const [isEditing, setEditing] = useState(false);
  const draft = texts.get(stepsKey(prompt)) ?? (isEditing ? numbered : undefined);
  const setDraft = (text?: string) => {
    setEditing(text !== undefined);
    texts.set(stepsKey(prompt), text === numbered ? undefined : text);
  };
  const disabled = editedPlan(texts, prompt)?.steps.length === 0;
  const approve = (more = {}) => {
    if (!disabled) answer({ decision: "approve", ...more });
  };
  const { answer, isEnabled, field } = useAnswer(prompt, {
    y: approve,
    n: (): void => answer({ decision: "reject" }),
  });
  const badge =
    draft === undefined ? (
      <Button icon="edit" label="Edit the plan" onClick={() => setDraft(numbered)} />
    ) : (
      <Button icon="discard" label="Discard my edits" onClick={() => setDraft(undefined)} />
    );
  return (
    <Frame icon="checklist" title={plan.title} {...{ badge, isEnabled }}>
      {draft === undefined ? (
        <Steps steps={plan.steps} />
      ) : (
        <textarea
          ref={isEditing ? focusOnce : undefined}
          class="field"
          aria-label="The plan's steps, numbered"
          value={draft}
          onInput={(event) => setDraft(event.currentTarget.value)}
        />
      )}
      <div class="buttons">
        <Button variant="primary" hint={YES_KEY} disabled={disabled} onClick={approve}>
          {draft === undefined ? "Approve" : "Approve as edited"}
        </Button>
        <Button variant="secondary" hint={NO_KEY} onClick={() => answer({ decision: "reject" })}>
          Reject
        </Button>
      </div>
      <div class="others">
        <span class="dim">Or approve, and:</span>
        <Button variant="link" disabled={disabled} onClick={() => approve({ autoEdits: true })}>
          {AUTO_EDITS}
        </Button>
        <Button
          variant="link"
          disabled={disabled}
          onClick={() => approve({ permissions: "auto-review" })}
        >
          Carry it out in Auto Review
        </Button>
      </div>
      <AnswerField
        label="Send it back: what to change?"
        onSubmit={() => answer({ decision: "revise" })}
        {...field}
      />
    </Frame>
  );
}

function focusOnce(element: HTMLElement | null): void {
  element?.focus();
}

function Question({ prompt }: { prompt: QuestionPrompt }) {
  const { question, options, helper } = prompt;
  const { answer, isEnabled, field } = useAnswer(prompt, { n: () => answer({}) });
  const badge = <Button icon="close" label="Don't answer" onClick={() => answer({})} />;
  return (
    <Frame icon="question" title="A question" subagent={helper} {...{ badge, isEnabled }}>
      <Markdown text={question} />
      <div class="options">
        {options.map((option) => (
          <Button key={option} variant="secondary" onClick={() => answer({ answer: option })}>
            {option}
          </Button>
        ))}
      </div>
      <AnswerField
        label={options.length ? "Or answer in your own words" : "Your answer"}
        onSubmit={(text) => answer({ answer: text })}
        {...field}
      />
    </Frame>
  );
}

export function PromptCard({ prompt, skipped }: Props<Prompt>) {
  switch (prompt.kind) {
    case "permission":
      return <Permission prompt={prompt} skipped={skipped} />;
    case "plan":
      return <Plan prompt={prompt} />;
    case "question":
      return <Question prompt={prompt} />;
  }
}
