// The stand-in's program. It makes one request before each step and one for its answer, and stops
// at the first that an incident refuses. A new conversation starts from step 1, whatever is on disk.

import { now, wait } from "../../../../lib/base/clock.ts";
import { userPath } from "../../../../lib/base/files.ts";
import { hasFlag, readArguments, split, valueOf } from "../../../../lib/claude/arguments.ts";
import { budgetIn } from "../../../../lib/claude/continuation.ts";
import { DEFAULT_STATE_DIR, statePaths } from "../../../../lib/config/paths.ts";
import { KEY_DESCRIPTOR, OWN_CALL } from "../../../../lib/config/variables.ts";
import { jsonLines } from "../../events.ts";
import {
  answer,
  endingOf,
  INIT,
  OVER_BUDGET,
  type Reply,
  replyDuring,
  stdoutOf,
} from "../replies.ts";
import { type Format, type Incident, incidentAt, stops, stopsAKey } from "../week.ts";
import {
  ANSWER,
  hasOpenCircuit,
  INCIDENTS_FILE,
  PAID_FILE,
  type PaidRequest,
  STEP_SECONDS,
  STEPS,
  WORK_FILE,
} from "./setup.ts";
import { Transcript } from "./transcript.ts";

const words = split(Deno.args);
const model = valueOf(words, "--model") ?? "opus";
const format = (valueOf(words, "--output-format") ?? "text") as Format;
const incidents: Incident[] = JSON.parse(
  Deno.readTextFileSync(`${Deno.env.get("HOME")}/${INCIDENTS_FILE}`),
);

const isOnKey = Deno.env.has(KEY_DESCRIPTOR) || Deno.env.has("ANTHROPIC_API_KEY");
const since = now();

function print(text: string): void {
  console.log("%s", text.trimEnd());
}

function stream(event: object): void {
  if (format === "stream-json") print(jsonLines([event]));
}

function refuse(why: string): never {
  console.error(why);
  Deno.exit(1);
}

/** What an incident makes of a request now, if one does. */
function incidentReply(): Reply | undefined {
  const incident = incidentAt(incidents, now());
  const applies = !isOnKey || (incident && stopsAKey(incident));
  return applies && stops(incident, model) ? replyDuring(incident, now()) : undefined;
}

function openConversation(): Transcript {
  const [chosen, resumed] = ["--session-id", "--resume"].map((flag) => valueOf(words, flag));
  const { prompt } = readArguments(Deno.args);
  const kept = !hasFlag(words, "--no-session-persistence");
  const transcript = new Transcript(resumed ?? chosen ?? crypto.randomUUID(), model, kept);
  if (chosen && resumed) refuse("Error: --session-id can only be used with --fork-session here");
  if (chosen && transcript.existed) refuse(`Error: Session ID ${chosen} is already in use.`);
  if (resumed && !transcript.existed) refuse(`No conversation found with session ID: ${resumed}`);
  transcript.prompt(prompt ?? refuse("Error: Input must be provided when using --print"));
  return transcript;
}

function leave(line: string): void {
  Deno.writeTextFileSync(WORK_FILE, `${line}\n`, { append: true });
}

function notePaidRequest(): void {
  const { circuit } = statePaths(
    userPath(Deno.env.get("CLAUDE_GUARD_STATE_DIR") ?? DEFAULT_STATE_DIR),
  );
  const isAfterClosing = Deno.env.has(KEY_DESCRIPTOR) &&
    !hasOpenCircuit(Deno.readTextFileSync(circuit), now());
  const request: PaidRequest = { at: now(), since, isAfterClosing };
  Deno.writeTextFileSync(PAID_FILE, jsonLines([request]), { append: true });
}

/** Runs the PostToolBatch hook of its --plugin-dir, as Claude does, and may be ended meanwhile. */
async function runStepHook(transcript: Transcript): Promise<void> {
  const plugin = valueOf(words, "--plugin-dir");
  if (!plugin) return;
  const { hooks } = JSON.parse(Deno.readTextFileSync(`${plugin}/hooks/hooks.json`));
  const [{ command }] = hooks.PostToolBatch[0].hooks;
  function end(): never {
    transcript.close();
    Deno.exit(143);
  }
  Deno.addSignalListener("SIGTERM", end);
  await new Deno.Command("/bin/sh", { args: ["-c", command], stdin: "null" }).output();
  Deno.removeSignalListener("SIGTERM", end);
}

async function work(transcript: Transcript): Promise<Reply> {
  // Like Claude's, the budget counts from this start.
  const most = transcript.dollars + budgetIn(Deno.args);
  /** Set once it has been told to wrap up. */
  let wrapUp: Reply | undefined;
  while (true) {
    transcript.request();
    const limited = incidentReply();
    if (limited?.failed) {
      transcript.failure(limited);
      return limited;
    }
    if (wrapUp) {
      transcript.reply({ type: "text", text: wrapUp.text });
      return wrapUp;
    }
    if (isOnKey) notePaidRequest();
    if (transcript.steps === STEPS) break;
    const step = transcript.steps + 1;
    const [id, input] = [`toolu_${step}`, { file_path: WORK_FILE }];
    stream(transcript.reply({ type: "tool_use", id, name: "Edit", input }));
    if (transcript.dollars >= most) return OVER_BUDGET;
    leave(`step ${step}`);
    await wait(STEP_SECONDS);
    stream(transcript.toolResult(id));
    await runStepHook(transcript);
    wrapUp = limited;
    if (wrapUp) transcript.tellToWrapUp();
  }
  transcript.reply({ type: "text", text: ANSWER });
  leave(ANSWER);
  return { text: ANSWER, failed: false };
}

async function converse(): Promise<Reply> {
  const transcript = openConversation();
  stream(INIT);
  const reply = await work(transcript);
  transcript.close();
  print(endingOf({ ...reply, dollars: transcript.dollars }, format));
  return reply;
}

/** A probe, or a diagnosis, is one request. */
function answerTheGuard(): Reply {
  const reply = incidentReply() ?? answer();
  print(stdoutOf(reply, format));
  return reply;
}

const { failed } = Deno.env.has(OWN_CALL) ? answerTheGuard() : await converse();
Deno.exit(failed ? 1 : 0);
