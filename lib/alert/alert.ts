import { safeLine, safeText } from "../base/redact.ts";
import { keepEnd, keepStart } from "../base/text.ts";
import type { Listing } from "../db/needs.ts";

export const HEADLINE_LENGTH = 160;
const LINE_LENGTH = 600;
const QUOTE_LENGTH = 3000;
const MOST_LINES = 20;

/** What an alert's buttons would deal with. A hold is known by its time. */
export type Subject =
  | { kind: "question"; number: number; choices: string[]; job?: string }
  | { kind: "hold"; job: string; at: number }
  | { kind: "failure"; job: string }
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
  /** Which end of the quote matters when there is no room for all of it. */
  keep?: "start" | "end";
  /** Good news, which need not wake anybody. */
  good?: boolean;
  /** Alerts with one topic tell one story, so a later one can stand for those held back. */
  topic?: string;
  /** Only a few alerts an hour leave with the same topic and cause. */
  cause?: string;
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
    quote: cutQuote({ ...alert, quote }, QUOTE_LENGTH) || undefined,
  };
}

/** As many as leave room for the alert that they join. */
export const MOST_JOINED = 3;

/** One alert that also tells of lesser ones from the same event. */
export function joinAlerts(main: Alert, others: Alert[]): Alert {
  const told = ({ headline, lines }: Alert): string[] => [
    `Also: ${headline}`,
    ...lines.filter((line) => !main.lines.includes(line)),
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
}

/** The headline, marked if it needs a person. */
export function firstLine({ headline, needsYou }: Alert): string {
  return needsYou ? `🔴 ${headline}` : headline;
}

/** The alert as one text that fits a channel. The quote gives way first, and the end never. */
export function render(alert: Alert, layout: Layout): string {
  const {
    limit,
    measure = (text) => text.length,
    escape = (text) => text,
    wrap = (quote) => quote.replace(/^/gm, "> "),
  } = layout;
  const head = [firstLine(alert), ...alert.lines].join("\n");
  const documented = [...alert.also ?? [], alert.title].map((line) => `claude-quota-guard ${line}`);
  const end = escape(["", ...documented, `Host: ${Deno.hostname()}`].join("\n"));
  if (alert.shorter && measure(escape(head) + end) > limit) return render(alert.shorter(), layout);
  const shrink = (length: number): number => Math.floor(length * 0.9);
  for (let length = alert.quote?.length ?? 0; length > 0; length = shrink(length)) {
    const text = `${escape(head)}\n${wrap(escape(cutQuote(alert, length)))}${end}`;
    if (measure(text) <= limit) return text;
  }
  for (let length = head.length;; length = shrink(length)) {
    // Half a command may permit more than the whole.
    const text = escape(keepStart(head, length).replace(/\n.* && .*…$/, "\n…")) + end;
    if (measure(text) <= limit || length === 0) return text;
  }
}

const ZERO_WIDTH_SPACE = "\u200b";

/** Breaks up mentions, code fences and masked links in the markup of any chat service. */
export function defuse(text: string): string {
  return text.replace(/`|@(?=everyone|here|channel)|<(?=[@!#])|\](?=\()/g, `$&${ZERO_WIDTH_SPACE}`);
}
