import { flush, raise } from "../../alert/outbox.ts";
import { UsageError } from "../../base/errors.ts";
import { realPath } from "../../base/files.ts";
import { print } from "../../base/output.ts";
import { dirname, userPath, workingFolder } from "../../base/paths.ts";
import { oneLine } from "../../base/text.ts";
import { ASK_FILE, JOB } from "../../config/markers.ts";
import type { Settings } from "../../config/settings.ts";
import { askFileIn } from "../../job/options.ts";
import { ask, ASKING_TASK, headline, type Question } from "../../job/questions/ask.ts";
import type { Asker } from "../../job/questions/entries.ts";
import { openEntries } from "../../job/questions/files.ts";
import { type CommandDefinition, type Input, type Plan, stateScope } from "../command.ts";

const QUESTION_LENGTH = 10_000;

export const definition = {
  name: "ask",
  summary: "Put a question to a person, from inside a job",
  operands: "[QUESTION...]",
  options: [{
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

function askingTask(): Asker | undefined {
  const [id, ...words] = Deno.env.get(ASKING_TASK)?.split(" ") ?? [];
  return id ? { id, title: words.join(" ") } : undefined;
}

function howToAnswer(settings: Settings, question: Question, path: string): string[] {
  const wanted = headline(question);
  const number = openEntries(settings).findLastIndex(({ text }) => text === wanted) + 1;
  return [
    question.task ? `This task waits for your reply: ${question.task.title}` : "",
    `Next: run: claude-quota-guard answer ${number || "NUMBER"} "your reply"`,
    "If you have closed others since, claude-quota-guard answer shows its new number. " +
    `You can also type the reply under it in ${path}`,
  ];
}

export function plan({ options, operands }: Input<typeof definition>, settings: Settings): Plan {
  const text = operands.join(" ");
  if (!oneLine(text) || text.length > QUESTION_LENGTH) {
    throw new UsageError(
      `ask needs a question of up to ${QUESTION_LENGTH} characters, as in: ask "Delete the branch?"`,
    );
  }
  const chosen = options["ask-file"] || Deno.env.get(ASK_FILE);
  const file = chosen ? userPath(chosen) : askFileIn(settings, workingFolder());
  const job = Deno.env.get(JOB);
  const question = { text, job, task: askingTask() };
  return {
    scope: stateScope(settings, [file, dirname(realPath(file) ?? file)]),
    async run() {
      const { path, isNew } = await ask(settings, file, question);
      if (isNew) {
        await raise(settings, {
          title: `QUESTION${job ? ` from job ${job}` : ""}`,
          lines: path ? howToAnswer(settings, question, path) : ["It could not be filed."],
          quote: text,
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
