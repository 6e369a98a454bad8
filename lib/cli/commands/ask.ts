import { type Alert, HEADLINE_LENGTH } from "../../alert/alert.ts";
import { flush, raise } from "../../alert/outbox.ts";
import { UsageError } from "../../base/errors.ts";
import { dirname, realPath, userPath, workingFolder } from "../../base/files.ts";
import { print } from "../../base/output.ts";
import { safeLine } from "../../base/redact.ts";
import { oneLine } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import { ASK_FILE, JOB } from "../../config/variables.ts";
import { askFileIn } from "../../job/options.ts";
import type { AskingTask } from "../../job/questions/ask_file.ts";
import { ask, type Asked, ASKING_TASK, type Question } from "../../job/questions/questions.ts";
import { type CommandDefinition, type Input, type Plan, stateScope } from "../command.ts";
import { answerCommand } from "../views/questions_view.ts";

const QUESTION_LENGTH = 10_000;
const MOST_CHOICES = 3;
const CHOICE_LENGTH = 200;

export const definition = {
  name: "ask",
  summary: "Put a question to a person, from inside a job",
  operands: "[QUESTION...]",
  options: [{
    name: "choice",
    kind: "value",
    example: "TEXT",
    help: "A reply to offer; give up to three",
  }, {
    name: "ask-file",
    kind: "path",
    example: "FILE",
    help: "Where to write it; the job's ASK.md by default",
  }],
  form: 'ask "QUESTION"',
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard ask "Drop the old orders table? It is unused since May."

Puts a question to a person: adds it to ASK.md, sends one alert, and exits 0 so
that the other work goes on. A question that is still open is not repeated.
A task that asks stays open, and runs again once the question is answered.`;

function askingTask(): AskingTask | undefined {
  const [id, ...words] = Deno.env.get(ASKING_TASK)?.split(" ") ?? [];
  return id ? { id, title: words.join(" ") } : undefined;
}

function howToAnswer(
  { task, choices = [] }: Question,
  { path, number }: Asked,
): Pick<Alert, "lines" | "commands"> {
  if (!path) return { lines: ["It could not be filed."] };
  const waits = task ? `This task waits for your reply: ${task.title}` : "";
  const typed = `add a line that starts with "Answer:" under it in ${path}`;
  if (!number) {
    return { lines: [waits, ...choices.map((choice) => `Choice: ${choice}`), `Next: ${typed}`] };
  }
  return {
    // No button takes a reply in the person's own words.
    lines: [waits, `Next: run: claude-quota-guard answer ${number} "your reply"`],
    commands: [
      `Or ${typed}`,
      ...choices.map((choice) => `Choice: ${answerCommand(number, choice)}`),
    ],
  };
}

function choicesFrom(given: string[]): string[] {
  const choices = [...new Set(given.map((choice) => safeLine(choice, Infinity)))];
  if (choices.length > MOST_CHOICES) {
    throw new UsageError(
      `ask takes up to ${MOST_CHOICES} choices; name any others in the question`,
    );
  }
  if (choices.some((choice) => !choice || choice.length > CHOICE_LENGTH)) {
    throw new UsageError(
      `--choice needs a reply of up to ${CHOICE_LENGTH} characters, as in: --choice Keep`,
    );
  }
  return choices;
}

export function plan(
  { options, lists, operands }: Input<typeof definition>,
  settings: Settings,
): Plan {
  const text = operands.join(" ");
  if (!oneLine(text) || text.length > QUESTION_LENGTH) {
    throw new UsageError(
      `ask needs a question of up to ${QUESTION_LENGTH} characters, as in: ask "Delete the branch?"`,
    );
  }
  const chosen = options["ask-file"] || Deno.env.get(ASK_FILE);
  const file = chosen ? userPath(chosen) : askFileIn(settings, workingFolder());
  const job = Deno.env.get(JOB);
  const question = { text, job, task: askingTask(), choices: choicesFrom(lists.choice ?? []) };
  return {
    scope: stateScope(settings, [file, dirname(realPath(file) ?? file)]),
    async run() {
      const asked = await ask(settings, file, question);
      const { path, isNew, number } = asked;
      if (isNew) {
        const headline = `${job ?? "Someone"} asks: ${text}`;
        raise(settings, {
          headline,
          needsYou: true,
          title: `QUESTION${job ? ` from job ${job}` : ""}`,
          subject: number
            ? { kind: "question", number, job, choices: question.choices }
            : undefined,
          ...howToAnswer(question, asked),
          quote: safeLine(headline, Infinity).length > HEADLINE_LENGTH ? text : undefined,
          keep: "start",
        });
      }
      await flush(settings);
      print(
        `${isNew ? "Asked" : "Already asked"}${path ? ` in ${path}` : ""}. Do not wait for it.`,
      );
      return 0;
    },
  };
}
