// A synthetic week: what goes wrong and when, and which jobs fire. It is a bad week on purpose,
// with every kind of trouble in it. A seed settles the order, the lengths and the wordings.

import { DAY, HOUR, MINUTE } from "../../../lib/base/clock.ts";
import { Random } from "../random.ts";

/** A Monday, at midnight UTC. */
export const START = Date.UTC(2027, 2, 1) / 1000;
const WEEK = 7 * DAY;
/** Every job fires between two incidents, so that each alert can be traced to one. */
const LEAST_GAP = 2 * HOUR;
/** Good answers in a week that talk about limits, of 2520. */
const TALKS = 2;
/** Long enough for an agent to end its step and to say what is left. */
export const ALLOWANCE_SECONDS = 30 * MINUTE;

export const KNOWN_LIMITS = ["5-hour limit", "weekly limit", "Opus limit"] as const;

/** Refusals by the API that Claude Code passes on in the words of a provider or a gateway. */
export const REFUSALS = ["provider's limit", "gateway's refusal"] as const;

export type Limit = typeof KNOWN_LIMITS[number];
export type Trouble =
  | Limit
  | typeof REFUSALS[number]
  | "unknown wording"
  | "network blip"
  | "expired login";
export type Format = "text" | "json" | "stream-json";

/** How many of each a week has, and the least and most that one lasts. */
export const TROUBLES: [Trouble, number, number, number][] = [
  ["5-hour limit", 3, 30 * MINUTE, 4 * HOUR],
  ["weekly limit", 1, 8 * HOUR, 36 * HOUR],
  ["Opus limit", 1, 8 * HOUR, 36 * HOUR],
  ["provider's limit", 1, HOUR, 4 * HOUR],
  ["gateway's refusal", 1, HOUR, 4 * HOUR],
  ["unknown wording", 1, HOUR, 4 * HOUR],
  ["network blip", 4, 2 * MINUTE, 20 * MINUTE],
  ["expired login", 1, HOUR, 10 * HOUR],
];

/** Null names no model, and gets Opus. */
export const MODELS = ["sonnet", "sonnet", "opus", "haiku", null];
export const FORMATS: Format[] = ["text", "json", "stream-json"];

export interface Incident {
  trouble: Trouble;
  start: number;
  /** When Claude works again. */
  end: number;
  /** When a limit says that it will. */
  reset: number;
  /** Whether a limit has the words of Claude Code 2.0, all of which the classic guard knows. */
  oldWording: boolean;
  /** Until when the server answers out of an allowance for wrapping up, if it grants one. */
  allowanceEnd?: number;
}

export interface Job {
  label: string;
  model: string | null;
  format: Format;
}

export interface Firing {
  at: number;
  job: Job;
  /** The incident under way, whichever model it is about. */
  incident?: Incident;
  /** Which of the answers that talk about limits it gets, as a number from 0 up to 1. */
  talk?: number;
}

export interface Week {
  jobs: Job[];
  incidents: Incident[];
  firings: Firing[];
  end: number;
}

export function isKnownLimit(trouble: Trouble): trouble is Limit {
  return KNOWN_LIMITS.some((limit) => limit === trouble);
}

/** The arguments of a job's call, after its prompt. */
export function flagsOf({ model, format }: Job): string[] {
  return [
    ...model ? ["--model", model] : [],
    ...["--output-format", format],
    ...format === "stream-json" ? ["--verbose"] : [],
  ];
}

export function incidentAt(incidents: Incident[], at: number): Incident | undefined {
  return incidents.find(({ start, end }) => start <= at && at < end);
}

/** Whether an incident makes a call to this model fail. */
export function stops(incident: Incident | undefined, model: string | null): incident is Incident {
  if (incident?.trouble === "Opus limit") return (model ?? "opus") === "opus";
  return incident !== undefined;
}

/** Whether an incident lies on the way to Claude, and so stops an API key as well as the plan. */
export function stopsAKey({ trouble }: Incident): boolean {
  return trouble === "network blip" || REFUSALS.some((refusal) => refusal === trouble);
}

function drawIncidents(random: Random): Incident[] {
  const drawn = random.shuffled(
    TROUBLES.flatMap(([trouble, count, least, most]) =>
      Array.from({ length: count }, () => ({ trouble, length: random.between(least, most) }))
    ),
  );
  const [early, late] = random.shuffled(drawn.filter(({ trouble }) => isKnownLimit(trouble)));
  // Each may grow by two hours: one to reset on the hour, and one to be late.
  const taken = drawn.reduce((sum, { length }) => sum + length + 2 * HOUR + LEAST_GAP, LEAST_GAP);
  const delays = drawn.map(() => random.between(0, WEEK - taken)).sort((a, b) => a - b);

  let free = START;
  return drawn.map((one, index) => {
    const start = Math.round(free + LEAST_GAP + delays[index] - (delays[index - 1] ?? 0));
    const step = isKnownLimit(one.trouble) ? HOUR : 1;
    const reset = Math.ceil((start + one.length) / step) * step;
    let end = reset;
    // Someone buys credits, or the service is slow to let go.
    if (one === early) end = Math.round(start + (reset - start) * random.between(0.25, 0.75));
    if (one === late) end = Math.round(reset + random.between(5, 45) * MINUTE);
    free = Math.max(reset, end);
    const oldWording = random.pick([true, false]);
    const hasAllowance = one.trouble === "5-hour limit" && !oldWording;
    const allowanceEnd = hasAllowance ? start + ALLOWANCE_SECONDS : undefined;
    return { trouble: one.trouble, start, end, reset, oldWording, allowanceEnd };
  });
}

export function drawWeek(seed: number): Week {
  const random = new Random(seed);
  const jobs = random.shuffled(
    MODELS.flatMap((model) => FORMATS.map((format) => ({ model, format }))),
  )
    .map((job, index) => ({ label: `job-${index + 1}`, ...job }));
  const incidents = drawIncidents(random);
  const firings = Array.from({ length: jobs.length * WEEK / HOUR }, (_, index): Firing => {
    const at = START + index * HOUR / jobs.length;
    return { at, job: jobs[index % jobs.length], incident: incidentAt(incidents, at) };
  });
  const calm = firings.filter(({ incident }) => !incident);
  for (const firing of random.shuffled(calm).slice(0, TALKS)) firing.talk = random.between(0, 1);
  return { jobs, incidents, firings, end: START + WEEK };
}
