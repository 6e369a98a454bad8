import { localTime } from "../../base/clock.ts";
import { count } from "../../base/text.ts";
import type { Ticket } from "../../call/waiting/queue.ts";
import { paint } from "./layout.ts";

const MOST_SHOWN = 10;

function describe(ticket: Ticket, others: number): string {
  const { job, pid, steps, reason, until, deadline } = ticket;
  const who = job ? `job ${job}` : others > 0 ? "a call" : `a call (pid ${pid})`;
  const what = steps === undefined ? "waits" : `is paused after ${count(steps, "step")}, and waits`;
  const end = until && until <= deadline
    ? `until ${localTime(until)}`
    : `and gives up at ${localTime(deadline)}`;
  return `  ${who} ${what} for ${reason} ${end}${others > 0 ? ` (${others + 1} calls)` : ""}`;
}

/** Who is waiting for Claude, in the order in which they will go. */
export function waitingLines(tickets: Ticket[]): string[] {
  const alike = [...Map.groupBy(tickets, ({ job, awaits }) => `${job} ${awaits}`).values()];
  if (alike.length === 0) return [];
  return [
    "",
    paint("Waiting for Claude:", "bold"),
    ...alike.slice(0, MOST_SHOWN).map(([first, ...others]) => describe(first, others.length)),
    ...alike.length > MOST_SHOWN ? [`  and ${alike.length - MOST_SHOWN} more`] : [],
  ];
}
