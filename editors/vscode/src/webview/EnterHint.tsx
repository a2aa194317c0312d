/** Says what Enter in the composer will do, while that isn't simply to send a message. */
import { useEffect, useState } from "preact/hooks";
import type { Prompt } from "../protocol";
import { request } from "./host";
import { Button } from "./widgets";

const ANSWERS = {
  permission: "Reject, with these words",
  plan: "Send the plan back",
  question: "Answer the question",
};

interface Props {
  text: string;
  prompt?: Prompt;
  isAnswer: boolean;
  makeAnswer: () => void;
}

export function EnterHint({ text, prompt, isAnswer, makeAnswer }: Props) {
  const [isCommand, setCommand] = useState(false);
  // Only the first three words decide whether it is a command.
  const start = /^\s*[/!]/.test(text) ? text.trim().split(/\s+/, 3).join(" ") : "";
  useEffect(() => {
    if (start) request("isCommand", start).then(setCommand, () => undefined);
    else setCommand(false);
  }, [start]);
  const steer = prompt ? "Steer, after you answer above" : "Steer";
  const action = prompt && isAnswer ? ANSWERS[prompt.kind] : steer;
  return (
    <div class="enter-hint">
      <span role="status">Enter: {isCommand ? "Run the command" : action}</span>
      {prompt && !isAnswer && !isCommand && (
        <Button variant="link" onClick={makeAnswer}>
          Make this the answer
        </Button>
      )}
    </div>
  );
}
