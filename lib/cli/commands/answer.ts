import { UsageError } from "../../base/errors.ts";
import { dirname, shortPath } from "../../base/files.ts";
import { print, warn } from "../../base/output.ts";
import { redact, safeLine } from "../../base/redact.ts";
import { count, printable } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import { ASK_FILE, JOB } from "../../config/variables.ts";
import { allJobs, updateJob } from "../../db/jobs.ts";
import { whenItRuns } from "../../job/one_off.ts";
import { afterRelease } from "../../job/policy.ts";
import type { AskEntry } from "../../job/questions/ask_file.ts";
import { isHoldOf, isHoldTicked } from "../../job/questions/holds.ts";
import { closeEntry, isOfJob, openEntries, recordEntries } from "../../job/questions/questions.ts";
import {
  type CommandDefinition,
  fromDatabase,
  type Input,
  type Plan,
  stateScope,
} from "../command.ts";
import { questionList } from "../views/questions_view.ts";

const REPLY_LENGTH = 10_000;
const USAGE = 'answer [NUMBER "TEXT"]';

export const definition = {
  name: "answer",
  summary: "List the open questions, or answer one",
  operands: "[NUMBER] [TEXT...]",
  form: "answer [NUMBER TEXT]",
  text: "after the first operand",
} as const satisfies CommandDefinition;

export const help = `Examples:
  claude-quota-guard answer
  claude-quota-guard answer 1 "Yes, but take a dump first."

Lists the open questions, or writes your reply under one in its ASK.md and
closes it. A task that waited for it runs again at the job's next firing, with
the question and your reply in its text. Answering a hold releases the job.
A question keeps its number for good. A job cannot answer its own questions.`;

function chosen(entries: AskEntry[], number: string): AskEntry {
  if (!/^\d+\.?$/.test(number)) {
    throw new UsageError(
      `"${safeLine(number, 40)}" is not a question's number. Use: claude-quota-guard ${USAGE}`,
    );
  }
  const entry = entries.find((entry) => entry.number === parseInt(number));
  if (!entry) {
    const open = entries.length === 0
      ? "None is open"
      : `claude-quota-guard answer lists the ${count(entries.length, "open question")}`;
    throw new UsageError(
      `Question ${
        safeLine(number, 40)
      } is closed, reworded or unknown, so nothing changed. ${open}`,
    );
  }
  const job = Deno.env.get(JOB);
  if (job && isOfJob(entry, job, Deno.env.get(ASK_FILE))) {
    throw new UsageError(
      `Only a person may answer this, from outside job ${job}. Do not wait for it`,
    );
  }
  return entry;
}

/** Ends the hold now, so that `status` need not wait for the next firing to agree. A pause stays. */
function release(settings: Settings, entry: AskEntry): string {
  const held = allJobs(settings).find((job) => isHoldOf(job, entry));
  if (!held || !isHoldTicked(settings, held)) return "";
  updateJob(settings, held.label, afterRelease);
  return `${held.label} is no longer held.`;
}

function whatFollows(settings: Settings, entry: AskEntry): string {
  if (entry.kind === "hold") return release(settings, entry);
  if (entry.kind === "moved") return "That task returns to its list at its job's next firing.";
  if (entry.tasks.length === 0) return "";
  const oneOff = allJobs(settings).find(({ label, one_off }) => one_off && isOfJob(entry, label));
  return `The task runs again ${
    oneOff ? whenItRuns(settings, oneOff) : "at its job's next firing."
  }`;
}

async function answer(settings: Settings, entry: AskEntry, reply: string): Promise<number> {
  const place = shortPath(entry.path);
  if (!await closeEntry(settings, entry, reply)) {
    throw new UsageError(`That question has just been closed or changed in ${place}`, 1);
  }
  if (redact(reply) !== reply) warn(`Your reply seems to hold a secret, which is now in ${place}`);
  const left = openEntries(settings).length;
  print(
    [
      `Answered in ${place}: ${safeLine(entry.text, 200)}`,
      whatFollows(settings, entry),
      left > 0 && `${count(left, "question")} still open.`,
    ].filter(Boolean).join("\n"),
  );
  return 0;
}

export function plan(
  { operands: [number, ...words] }: Input<typeof definition>,
  settings: Settings,
): Plan {
  if (number === undefined) {
    return {
      scope: { ...stateScope(settings), network: false },
      run: () =>
        fromDatabase(settings, () => {
          if (openEntries(settings).some(({ number }) => !number)) recordEntries(settings);
          print(questionList(openEntries(settings)).join("\n"));
          return 0;
        }),
    };
  }
  const entry = chosen(openEntries(settings), number);
  const reply = printable(words.slice(words[0] === "--" ? 1 : 0).join(" ")).trim();
  if (reply === "" || reply.length > REPLY_LENGTH) {
    throw new UsageError(
      `answer needs a reply of up to ${REPLY_LENGTH} characters, as in: answer ${number} "Yes"`,
    );
  }
  return {
    scope: { ...stateScope(settings, [dirname(entry.path)]), network: false },
    run: () => answer(settings, entry, reply),
  };
}
