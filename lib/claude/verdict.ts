import { type Accounting, readAccounting } from "./accounting.ts";
import { readArguments } from "./arguments.ts";
import { type CliEvent, readEvents } from "./events.ts";
import { fromResult } from "./failed_result.ts";
import { classicMatch, type Finding, knownWording, lastLines, LINE_LENGTH } from "./finding.ts";
import { nonAnswer } from "./non_answers.ts";
import { looksLikeApiError } from "./refusals.ts";
import { parseResetTime } from "./reset_time.ts";
import { type Reading, readUsage } from "./usage.ts";
import { failsOnExit0, kindOfLine, limitedModel, RESET_CLAUSE } from "./wordings.ts";

/** A finished call. `stdout` and `stderr` may be only the tails. */
export interface CallFacts {
  args: string[];
  code: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
  now: number;
  /** The zone of a reset time that names none. The machine's own by default. */
  zone?: string;
  /** More of the CLI's events, which come after any in `stdout`. They count in every format. */
  events?: CliEvent[];
  /** How many tools the conversation used, if that is known. */
  toolsUsed?: number;
  /** A slash command that the transcript says was not found, and was left to the model. */
  unknownCommand?: string;
}

export interface Verdict extends Required<Finding>, Accounting {
  /** Whether it rests on the CLI's result object, which the model cannot forge. */
  structured: boolean;
  usage: Reading[];
}

/** SIGHUP, SIGINT, SIGKILL, SIGPIPE and SIGTERM, as a shell or the CLI reports them. */
const SIGNAL_CODES = [129, 130, 137, 141, 143];

/** Says how a call ended. Pure. */
export function judge(facts: CallFacts): Verdict {
  const printed = readArguments(facts.args).structured ? readEvents(facts.stdout) : [];
  const events = [...printed, ...facts.events ?? []];
  const result = events.findLast(({ type }) => type === "result");
  const finding = find(facts, events, result);
  const limited = finding.kind === "quota";
  return {
    doubtful: false,
    unplaced: false,
    interrupted: false,
    structured: result !== undefined,
    ...readAccounting(result),
    usage: readUsage(events),
    ...finding,
    model: limited ? finding.model ?? limitedModel(finding.line) : null,
    resetsAt: limited
      ? finding.resetsAt ?? parseResetTime(finding.line, facts.now, facts.zone)
      : null,
  };
}

function find(facts: CallFacts, events: CliEvent[], result: CliEvent | undefined): Finding {
  if (result && (result.is_error === true || String(result.subtype).startsWith("error"))) {
    const finding = fromResult(result, events);
    return finding.kind === "unknown" && knownWording(lastLines(facts.stderr)) || finding;
  }
  const killed = Boolean(facts.signal) || SIGNAL_CODES.includes(facts.code ?? 0);
  if (!killed && facts.code === 0) {
    const finding = fromExit0(result ? "" : facts.stdout, facts.stderr);
    return finding.kind === "ok" && !finding.doubtful && nonAnswer(facts, result) || finding;
  }
  // Events carry what the model wrote and what tools returned, which is no evidence.
  const structured = readArguments(facts.args).structured;
  const stdout = lastLines(facts.stdout).filter((line) => !structured || !/^[[{]|":/.test(line));
  const stderr = lastLines(facts.stderr);
  return killed ? fromKilled(stdout, stderr) : fromLines(stdout, stderr);
}

/** With no exit status to go by, a limit that it had printed may equally be the model's answer. */
function fromKilled(stdout: string[], stderr: string[]): Finding {
  const limit = [knownWording(stdout), knownWording(stderr)]
    .find((finding) => finding?.kind === "quota" && !finding.doubtful);
  return limit ? { ...limit, doubtful: true, interrupted: true } : { kind: "killed", line: "" };
}

function fromExit0(stdout: string, stderr: string): Finding {
  const whole = stdout.length < LINE_LENGTH && mayBeTrouble(stdout) ? lastLines(stdout) : [];
  if (whole.length === 1 && failsOnExit0(whole[0])) {
    return { kind: kindOfLine(whole[0]) ?? "unknown", line: whole[0] };
  }
  const warnings = mayBeTrouble(stderr) ? lastLines(stderr) : [];
  const line = [...whole.length === 1 ? whole : [], ...warnings]
    .find((line) => kindOfLine(line) === "quota") ?? classicMatch(warnings)?.line;
  return { kind: "ok", line: line ?? "", doubtful: line !== undefined };
}

/** A cheap test that spares most good calls the compiling of every wording. */
function mayBeTrouble(text: string): boolean {
  const lower = text.toLowerCase();
  return ["error", "limit", "usage", "cap", "credit", "budget", "disabled", "quota", "reset"]
    .some((word) => lower.includes(word));
}

function fromLines(stdout: string[], stderr: string[]): Finding {
  const known = knownWording(stdout) ?? knownWording(stderr) ??
    classicMatch([...stderr, ...stdout]);
  if (known) return known;
  const refusal = stdout.findLast(looksLikeApiError);
  if (refusal) return { kind: "unknown", line: refusal, unplaced: true };
  return { kind: "unknown", line: stderr.at(-1) ?? stdout.at(-1) ?? "" };
}

/** A limit message amid other text, such as a script's label for it, or JSON. */
const QUOTED_LIMIT = /(You['’](ve hit|re out of) |Claude AI usage limit|API Error: )[^"\\]*/;

/** The limit that some program's output may be passing on from a claude that we never saw. */
export function doubtOf(output: string): Pick<Verdict, "line" | "model"> | undefined {
  const line = lastLines(output).map((line) => QUOTED_LIMIT.exec(line)?.[0] ?? line)
    .findLast((line) => kindOfLine(line) === "quota" || RESET_CLAUSE.test(line));
  return line === undefined ? undefined : { line, model: limitedModel(line) };
}
