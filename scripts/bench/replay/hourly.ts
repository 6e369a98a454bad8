// Hourly jobs take one week, firing by firing. Calls take no simulated time, and alerts always arrive.

import { OWN_CALL } from "../../../lib/config/variables.ts";
import { discard, readText, replaceFile } from "../../../lib/base/files.ts";
import { shellWord } from "../../../lib/base/text.ts";
import { type Guard, Home } from "../home.ts";
import { answer, failureIn, stdoutOf } from "./replies.ts";
import { type Firing, flagsOf, FORMATS, MODELS, stops, type Week } from "./week.ts";

/** What was seen from outside the guard during one firing. */
export interface Played extends Firing {
  /** How the job's call ended, unless it never reached Claude. */
  call?: Outcome;
  /** The calls that the guard made for itself. */
  probes: Outcome[];
  alerts: string[];
}

type Outcome = "ok" | "failed";

const CLAUDE = `model=opus format=text
while [ $# -gt 0 ]; do
  case $1 in --model) model=$2 ;; --output-format) format=$2 ;; esac
  shift
done
reply() {
  echo "\${${OWN_CALL}:+own-}$1" >> "$HOME/calls"
  printf %s "$2"
  [ "$1" = ok ]
}
. "$HOME/replies"`;

/** Shell code for all that could be asked at this moment, since a probe may name another model. */
function repliesFor({ at, incident, talk }: Firing): string {
  const arms = [...new Set(MODELS.map((model) => model ?? "opus"))].flatMap((model) =>
    FORMATS.map((format) => {
      const reply = stops(incident, model) ? failureIn(incident, at) : answer(talk);
      const outcome: Outcome = reply.failed ? "failed" : "ok";
      return `${model}/${format}) reply ${outcome} ${shellWord(stdoutOf(reply, format))} ;;`;
    })
  );
  return `case $model/$format in\n${arms.join("\n")}\n*) reply unscripted ;;\nesac\n`;
}

/** The entries of a log since it was last taken. */
function take(path: string, separator: string): string[] {
  const entries = (readText(path) ?? "").split(separator).filter(Boolean);
  discard(path);
  return entries;
}

async function fire(home: Home, firing: Firing): Promise<Played> {
  const { at, job: { label } } = firing;
  replaceFile(`${home.path}/replies`, repliesFor(firing));
  const { stderr } = await home.guard(["--job", label, "--", `${home.path}/${label}`], {
    CLAUDE_GUARD_NOW: String(at),
  });
  const calls = take(`${home.path}/calls`, "\n");
  const outcomes = (prefix: string): Outcome[] =>
    calls.flatMap((call) => (["ok", "failed"] as const).filter((end) => call === prefix + end));
  const [[call], probes] = [outcomes(""), outcomes("own-")];
  // A guard that crashed must not pass for one that chose to skip.
  const explained = call !== undefined || /^CLAUDE_QUOTA_(CIRCUIT_OPEN|JOB_SKIPPED) /m.test(stderr);
  if (!explained || calls.length !== probes.length + (call ? 1 : 0)) {
    throw new Error(`${label} went wrong at ${at}, with the calls [${calls}]: ${stderr}`);
  }
  return { ...firing, call, probes, alerts: take(`${home.path}/alerts`, "\0") };
}

function isUneventful({ incident, talk, call, probes, alerts }: Played): boolean {
  return !incident && talk === undefined && call === "ok" && probes.length + alerts.length === 0;
}

/** Once every job has had an uneventful firing in a row, it skips ahead to the next trouble. */
export async function playHourly(guard: Guard, { jobs, firings }: Week): Promise<Played[]> {
  using home = new Home(guard);
  home.script(home.claude, CLAUDE);
  home.onAlert(`printf '%s\\0' "$2" >> "$HOME/alerts"`);
  for (const job of jobs) {
    const call = `"$CLAUDE" -p "Do the hourly work" ${flagsOf(job).join(" ")}`;
    home.script(`${home.path}/${job.label}`, call);
  }
  const played: Played[] = [];
  let calm = 0;
  for (const firing of firings) {
    if (calm >= jobs.length && !firing.incident && firing.talk === undefined) continue;
    played.push(await fire(home, firing));
    calm = isUneventful(played.at(-1)!) ? calm + 1 : 0;
  }
  return played;
}
