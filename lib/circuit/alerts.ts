import type { Alert } from "../alert/alert.ts";
import { comingTime, formatDuration, zonedTime } from "../base/clock.ts";
import { capitalized, count } from "../base/text.ts";
import { type Window, WINDOW_NAMES } from "../claude/usage.ts";
import { limitName, needsAnAdmin } from "../claude/wordings.ts";
import type { Settings } from "../config/settings.ts";
import type { CutConversation } from "../db/cut_conversations.ts";
import type { RunCount } from "../db/totals.ts";
import { accountName } from "./file.ts";
import {
  API_ERROR,
  AUTH,
  BILLING,
  type Circuit,
  DEFAULT_MODEL,
  type Ending,
  EVERY_ACCOUNT,
  keyOf,
  lastsUntilMended,
  type Notice,
  openCircuits,
  QUOTA,
  REPEATED,
  type State,
  usableFallback,
} from "./state.ts";

export interface Background {
  /** The state after the change that is being told. */
  state: State;
  now: number;
  settings: Settings;
  /** How often each job was skipped for this incident, and the conversations that it has cut. */
  skips: RunCount[];
  cuts: CutConversation[];
  /** What was paid on the overflow key for it, in a line. */
  paid?: string;
}

const NEXT_STEPS: Record<string, string> = {
  [QUOTA]: "Nothing to do. If you buy credits to go on sooner, run: claude-quota-guard recover",
  [REPEATED]: "Check the network and https://status.claude.com. Work resumes by itself.",
  [API_ERROR]: "See what the message asks for. Work resumes by itself once the API accepts calls.",
  [AUTH]: "Log in again (claude auth login) or replace the key. Work then resumes by itself.",
  [BILLING]: "Add credit or fix the payment method. Work then resumes by itself.",
};

const ENDINGS: Record<Ending, string> = {
  recovered: "Claude works again, and work has resumed.",
  reset: "It was closed with --reset, and calls go through again.",
  narrowed: "The limit turns out to be on one model, so calls to the others go through again.",
  replaced: "The jobs that it stopped now work with another login or key.",
  forgotten: "It ran out a month ago, and no call has been made since.",
};

/** What the person should do about an open circuit. */
export function nextStep({ manual, reason, detail }: Circuit): string {
  if (manual) return "To end the pause early, run: claude-quota-guard --reset";
  return [QUOTA, BILLING].includes(reason) && needsAnAdmin(detail)
    ? "Ask an admin of your organisation to raise the limit. Work then resumes by itself."
    : NEXT_STEPS[reason];
}

/** What a person must do before work resumes, and that in a headline. None if it ends by itself. */
export function personsPart(circuit: Circuit): { headline: string; until: string } | undefined {
  const { manual, reason, detail } = circuit;
  if (manual) return undefined;
  if (reason === AUTH) return { headline: "Claude is logged out", until: "someone logs in" };
  if ([QUOTA, BILLING].includes(reason) && needsAnAdmin(detail)) {
    return { headline: "Your organisation's limit is reached", until: "an admin raises it" };
  }
  if (reason === BILLING) return { headline: "Claude has no credit", until: "someone adds credit" };
}

export function alertFor(notice: Notice, background: Background): Alert {
  const { state, now } = background;
  switch (notice.type) {
    case "opened":
      return opened(notice.circuit, notice.again, background);
    case "closed":
      return closed(notice.circuit, notice.ending, background);
    case "failing":
      return {
        headline: `${notice.calls} calls to Claude failed in a row`,
        title: `calls are FAILING (${notice.calls} in a row)`,
        lines: [
          accountLine(state, notice.account),
          "These calls ran outside any job. Nothing is stopped, and this is told once.",
          "Next: see them with: claude-quota-guard history",
        ],
        quote: notice.detail,
        topic: `calls ${notice.account}`,
        cause: "failing",
      };
    case "near-limit": {
      const { utilization, resets_at } = notice.gauge;
      const used = `${WINDOW_NAMES[notice.window]} limit ${Math.round(utilization * 100)}% used`;
      return {
        headline: capitalized(used) +
          (resets_at ? `: it resets ${comingTime(resets_at, now)}` : ""),
        title: `quota WARNING: ${used}`,
        topic: windowTopic(notice.account, notice.window),
        lines: [
          accountLine(state, notice.account),
          resets_at ? `It resets ${when(resets_at, now)}.` : "",
          "Next: nothing is stopped yet. Jobs with --spare leave the rest to you. See: claude-quota-guard usage",
        ],
      };
    }
  }
}

function when(at: number, now: number): string {
  return `${zonedTime(at)}, in ${formatDuration(at - now)}`;
}

/** Names an account only if there is another that it could be taken for. */
export function accountLine(state: State, id: string): string {
  const others = Object.keys(state.accounts).filter((other) =>
    ![id, EVERY_ACCOUNT].includes(other)
  );
  return id === EVERY_ACCOUNT || others.length === 0 ? "" : `Account: ${accountName(state, id)}`;
}

/** The topic of the alerts that say how full a window is. */
export function windowTopic(account: string, window: Window): string {
  return `quota ${account} ${window}`;
}

function heading(change: string, circuit: Circuit): Pick<Alert, "title" | "topic" | "cause"> {
  const { reason, model, manual } = circuit;
  return {
    title: `circuit ${change} (reason=${reason})${model ? ` for ${model}` : ""}`,
    topic: keyOf(circuit),
    cause: manual ? undefined : reason,
  };
}

/** As many as an alert has room for. */
const MOST_CUTS = 12;

function cutShortLines(cuts: CutConversation[], continued: string): string[] {
  const line = ({ job, steps, by_hand, fate, checksTree, inWorktree }: CutConversation): string => {
    const what = `${job === undefined ? "A call" : `The job ${job}`} was cut short`;
    const after = ` after ${count(steps, "step")}`;
    if (!by_hand) return `${what}${steps > 0 ? after : ""}, with no transcript to continue from.`;
    const how = checksTree ? "it continues by itself, unless its work tree has changed" : continued;
    if (fate === "continues") return `${what}${after}; ${how}.`;
    const later = fate === "kept" ? "the same call continues it if that comes again; " : "";
    if (inWorktree) return `${what}${after}; ${later}work that is not continued is set aside.`;
    return `${what}${after}; ${later}to continue it by hand: ${by_hand}`;
  };
  // One that never got going has nothing to continue by hand. Those that go on need nobody.
  const goesOn = ({ fate }: CutConversation): boolean => fate === "continues";
  const worthTelling = cuts.filter((cut) => cut.steps > 0 || goesOn(cut) || !cut.by_hand)
    .sort((a, b) => Number(goesOn(a)) - Number(goesOn(b)));
  const advice = cuts.flatMap(({ job, advice }) =>
    advice ? `The job ${job} went around the guard, and so could not wait. ${advice}` : []
  );
  const lines = [...new Set([...advice, ...worthTelling.map(line)])];
  const more = `For ${lines.length - MOST_CUTS} more, see: claude-quota-guard history`;
  return [...lines.slice(0, MOST_CUTS), lines.length > MOST_CUTS ? more : ""];
}

function openHeadline(circuit: Circuit, fallback: string | undefined, now: number): string {
  const { manual, reason, model, detail, resets_at, open_until } = circuit;
  const [time, person] = [comingTime(open_until, now), personsPart(circuit)];
  if (manual) return `Stopped by hand: work resumes ${time}`;
  const named = model === null || model === DEFAULT_MODEL ? undefined : model;
  const what = person?.headline ??
    (reason === QUOTA
      ? capitalized(`${named ?? limitName(detail)} limit`)
      : reason === API_ERROR
      ? "Claude refuses calls"
      : "Claude is not answering");
  const work = named ? `work on ${named}` : "work";
  if (fallback) return `${what}: work goes on with ${fallback}`;
  if (person) return `${what}: ${work} waits until ${person.until}`;
  return `${what}: ${work} ${resets_at === null ? "waits until that ends" : `resumes ${time}`}`;
}

function opened(
  circuit: Circuit,
  again: boolean,
  { state, now, settings, cuts }: Background,
): Alert {
  const { model, aliases, manual, resets_at, open_until } = circuit;
  const calls = model === null
    ? "Guarded calls and jobs"
    : model === DEFAULT_MODEL
    ? "Calls that name no model"
    : `Calls to ${model}${
      aliases.includes(DEFAULT_MODEL) ? ", and calls that name no model," : ""
    }`;
  const other = { account: circuit.account, model: settings.fallbackModel };
  const fallback = usableFallback(state, other, now) ? settings.fallbackModel : undefined;
  const fate = fallback ? `run on the fallback model ${fallback} instead` : "are stopped";
  const probed = !manual && settings.probeSeconds > 0;
  const person = personsPart(circuit);
  const resumes = person && resets_at === null
    ? `when ${person.until}`
    : `${when(open_until, now)}${probed ? ", or as soon as a probe is answered" : ""}`;
  return {
    headline: openHeadline(circuit, fallback, now),
    needsYou: !fallback && (person !== undefined || (!manual && circuit.reason === API_ERROR)),
    ...heading("OPEN", circuit),
    lines: [
      accountLine(state, circuit.account),
      again ? "This is the same incident, with a new cause or end." : "",
      `${calls} ${fate}.${model ? " Other models go on." : ""}`,
      `Work resumes ${resumes}.`,
      !manual && !person && resets_at === null
        ? "That time is a guess: if the fault lasts, so does the stop."
        : "",
      `Next: ${nextStep(circuit)}`,
      ...cutShortLines(cuts, "it continues by itself"),
    ],
    quote: circuit.detail,
    keep: "start",
  };
}

function closed(circuit: Circuit, ending: Ending, background: Background): Alert {
  const { state, now, skips, cuts } = background;
  const end = lastsUntilMended(circuit) ? now : Math.min(now, circuit.open_until);
  const down = end - circuit.opened_at;
  const runs = skips.reduce((sum, { runs }) => sum + runs, 0);
  const others = openCircuits(state, now).map(({ reason, model }) => `${reason} ${model ?? ""}`);
  return {
    headline: others.length > 0 || ending === "forgotten" || ending === "replaced"
      ? `One stop is over, after ${formatDuration(down)}`
      : `Work has resumed, after ${formatDuration(down)}`,
    ...heading("CLOSED", circuit),
    good: true,
    lines: [
      accountLine(state, circuit.account),
      ENDINGS[ending],
      `It was down for ${formatDuration(down)}, from ${zonedTime(circuit.opened_at)}.`,
      others.length > 0 ? `Still open: ${others.map((text) => text.trim()).join(", ")}.` : "",
      background.paid ?? "",
      ...cutShortLines(
        cuts,
        ending === "narrowed" ? "it continues by itself" : "it is now continued where it stopped",
      ),
    ],
    caption: runs > 0 ? `Skipped: ${count(runs, "run")} of ${count(skips.length, "job")}.` : "",
    quote: skips.map(({ job, runs }) => `${job}: ${count(runs, "time")}`).join("\n"),
    keep: "start",
  };
}
