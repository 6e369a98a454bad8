import { safeLine, safeText } from "../base/redact.ts";
import { count, keepEnd, keepStart } from "../base/text.ts";
import type { Listing } from "../db/needs.ts";

export const HEADLINE_LENGTH = 160;
const LINE_LENGTH = 600;
/** More than any channel takes, so that `render` knows when it shows only a part. */
const QUOTE_LENGTH = 4100;
const MOST_LINES = 20;

/** What an alert's buttons would deal with. A hold is known by its time. */
export type Subject =
  | { kind: "question"; number: number; choices: string[]; job?: string }
  | { kind: "hold"; job: string; at: number }
  | { kind: "failure"; job: string }
  /** A run whose work tree has changed since it made the marks with this id. */
  | { kind: "change"; job: string; marks?: string }
  | { kind: "test" };

export interface Button {
  label: string;
  /** The question or job that it is for. */
  of: string;
  token: string;
}

export interface Alert {
  /** The first line: what happened, in a person's words, as in `report failed: exit 3`. */
  headline: string;
  /** What it means for their jobs, and the one thing to do. */
  lines: string[];
  /** How to do at the desk what its buttons do. A channel that shows the buttons leaves it out. */
  commands?: string[];
  /** The documented line at the end, which scripts search for: `circuit OPEN (reason=auth)`. */
  title: string;
  /** The documented lines of the alerts that are joined to this one. */
  also?: string[];
  /** Work stands still, or money is spent, until a person acts. */
  needsYou?: boolean;
  /** How `raiseOnce` then lists it under "Needs you". */
  listing?: Listing;
  /** Someone else's words, such as a job's output. Channels set it apart. */
  quote?: string;
  /** A line that says what the quote is. */
  caption?: string;
  /** How to read all of the quote, for a channel that has no room for it. */
  ifCut?: string;
  /** Which end of the quote matters when there is no room for all of it. */
  keep?: "start" | "end";
  /** Good news, which need not wake anybody. */
  good?: boolean;
  /** A job's answer. It waits behind the alerts, and never takes one's place. */
  isResult?: boolean;
  /** Alerts with one topic tell one story, so a later one can stand for those held back. */
  topic?: string;
  /** Only a few alerts an hour leave with the same topic and cause. */
  cause?: string;
  /** It says all that an unsent alert with its topic does, and leaves in that one's place. */
  replaces?: boolean;
  /** The topic of good news that it qualifies. If both are unsent, they leave as one. */
  qualifies?: string;
  /** The log that it points to, which is then pruned last. */
  log?: string;
  /** For one that is never stored: what to send in its place where it does not fit. */
  shorter?(): Alert;
  /** With `replies`, this becomes the stored `offer` as it is raised, and `buttons` as it is sent. */
  subject?: Subject;
  offer?: string;
  /** `others` are those of earlier alerts that still wait for a reply. */
  buttons?: { own: Button[]; others: Button[][] };
}

function cutQuote({ quote = "", keep }: Alert, length: number): string {
  return (keep === "start" ? keepStart : keepEnd)(quote, length);
}

/** The alert as it may be stored and sent: no secrets, no escapes, and bounded. */
export function sanitize(alert: Alert): Alert {
  const line = (text: string): string => safeLine(text, LINE_LENGTH);
  const quote = safeText(alert.quote ?? "").trim();
  return {
    ...alert,
    headline: safeLine(alert.headline, HEADLINE_LENGTH),
    title: line(alert.title),
    also: alert.also?.map(line),
    lines: alert.lines.filter(Boolean).slice(0, MOST_LINES).map(line),
    commands: alert.commands?.map(line),
    caption: alert.caption && line(alert.caption),
    ifCut: alert.ifCut?.split("\n").map(line).join("\n"),
    quote: cutQuote({ ...alert, quote }, QUOTE_LENGTH) || undefined,
  };
}

/** As many as leave room for the alert that they join. */
export const MOST_JOINED = 3;

/** One alert that also tells of lesser ones from the same event. */
export function joinAlerts(main: Alert, others: Alert[]): Alert {
  const told = ({ headline, lines, commands = [], caption }: Alert): string[] => [
    `Also: ${headline}`,
    ...[...lines, ...commands].filter((line) => !main.lines.includes(line)),
    ...caption ? [caption] : [],
  ];
  return {
    ...main,
    lines: [...main.lines, ...others.flatMap(told)],
    also: others.map(({ title }) => title),
    needsYou: [main, ...others].some(({ needsYou }) => needsYou),
    // The others are told only once, so this must not be folded into a later alert.
    cause: undefined,
  };
}

export interface Layout {
  /** The most that the channel takes, by `measure`. */
  limit: number;
  measure?(text: string): number;
  /** Makes text inert in the channel's markup. */
  escape?(text: string): string;
  /** Sets the escaped quote apart. */
  wrap?(quote: string): string;
  /** The channel shows the headline as a title, and only the start of the text under it. */
  hasTitle?: boolean;
  /** Whether it shows the alert's buttons. */
  hasButtons?: boolean;
}

/** The headline, marked if it needs a person. */
export function firstLine({ headline, needsYou }: Alert): string {
  return needsYou ? `🔴 ${headline}` : headline;
}

/** The quote is often the cause, so lines give way before it gets shorter than this. */
const LEAST_QUOTE = 200;

/** The lines without the `amount` that are missed least: the longest, and the next step last. */
function withoutLines(lines: string[], amount: number): string[] {
  if (amount === 0) return lines;
  const isNextStep = (line: string): number => Number(line.startsWith("Next:"));
  const gone = lines.toSorted((a, b) => isNextStep(a) - isNextStep(b) || b.length - a.length)
    .slice(0, amount);
  return [
    ...lines.filter((line) => !gone.includes(line)),
    `Left out: ${count(amount, "line")}. See: claude-quota-guard status`,
  ];
}

function compose(alert: Alert, layout: Layout, lines: string[], quoteLength: number): string {
  const { escape = (text) => text, wrap = (quote) => quote.replace(/^/gm, "> ") } = layout;
  const caption = alert.caption ? [escape(alert.caption)] : [];
  const quote = alert.quote ? [...caption, wrap(escape(cutQuote(alert, quoteLength)))] : caption;
  const isCut = quoteLength < (alert.quote?.length ?? 0);
  if (isCut && alert.ifCut) quote.push(escape(alert.ifCut));
  const told = lines.map(escape);
  const body = layout.hasTitle
    ? [...quote, ...told]
    : [escape(firstLine(alert)), ...told, ...quote];
  const documented = [...alert.also ?? [], alert.title].map((line) => `claude-quota-guard ${line}`);
  return [...body, ...[...documented, `Host: ${Deno.hostname()}`].map(escape)].join("\n");
}

/**
 * The alert as one text that fits a channel. The quote is cut first. A line goes whole or not at
 * all, since half a command may permit more than the whole. The documented end always stays.
 */
export function render(alert: Alert, layout: Layout): string {
  const { limit, measure = (text) => text.length } = layout;
  const showsButtons = layout.hasButtons && alert.buttons?.own.length;
  const all = [...alert.lines, ...showsButtons ? [] : alert.commands ?? []];
  const fits = (lines: string[], quoteLength: number): boolean =>
    measure(compose(alert, layout, lines, quoteLength)) <= limit;
  if (alert.shorter && !fits(all, LEAST_QUOTE)) return render(alert.shorter(), layout);

  let lines = all;
  for (let amount = 1; amount <= all.length && !fits(lines, LEAST_QUOTE); amount++) {
    lines = withoutLines(all, amount);
  }
  let quoteLength = alert.quote?.length ?? 0;
  while (quoteLength > 1 && !fits(lines, quoteLength)) quoteLength = Math.floor(quoteLength * 0.95);
  return compose(alert, layout, lines, quoteLength);
}

const ZERO_WIDTH_SPACE = "\u200b";

/** Breaks up mentions, code fences and masked links in the markup of any chat service. */
export function defuse(text: string): string {
  return text.replace(
    /`|@(?=everyone|here|channel)|<(?=[@!#]|users\/)|\](?=\()/g,
    `$&${ZERO_WIDTH_SPACE}`,
  );
}

/** Breaks up each `@name`, which some services take for a mention even in plain text. */
export function defuseNames(text: string): string {
  return text.replace(/\B@(?=\w)/g, `@${ZERO_WIDTH_SPACE}`);
}
