// An item as a task: how it is known again after the file has changed, and what its command is told.

import { fingerprint } from "../../base/text.ts";
import { type Entry, isOpen } from "../questions/entries.ts";
import type { Item } from "./checklist.ts";

export interface Task {
  /** Its titles if no other item has those, so that notes may be added under it; else all its text. */
  name: string;
  matches(item: Item): boolean;
}

export function titleOf(text: string): string {
  return text.split("\n", 1)[0];
}

/** With its parents' titles, since steps such as "Test" recur under several parents. */
function fullText({ context, text }: Item): string {
  return [...context.map(titleOf), text].join("\0");
}

function titlesOf(item: Item): string {
  return titleOf(fullText(item));
}

export function tasksOf(open: Item[]): Task[] {
  const namesakes = Map.groupBy(open, titlesOf);
  return open.map((item) => {
    const nameOf = namesakes.get(titlesOf(item))!.length === 1 ? titlesOf : fullText;
    const name = nameOf(item);
    return { name, matches: (other) => nameOf(other) === name };
  });
}

/** The item that ran with this text, though it may have gained a note, or a namesake above it. */
export function findAgain(items: Item[], ran: string): Item | undefined {
  return items.find(({ text }) => text === ran) ??
    items.find(({ text }) => text.startsWith(ran)) ?? items[0];
}

/** What ASK.md knows an item by: one part for its list and titles, and one for its whole text. */
export async function idOf(list: string, item: Item): Promise<string> {
  const parts = await Promise.all([`${list}\0${titlesOf(item)}`, item.text].map(fingerprint));
  return parts.map((part) => part.slice(0, 8)).join("-");
}

/** The entries that belong to `item`. One whose item has been reworded goes by the titles alone. */
export async function entriesFor(
  item: Item,
  { list, items, entries }: { list: string; items: Item[]; entries: Entry[] },
): Promise<Entry[]> {
  if (!entries.some(({ tasks }) => tasks.length > 0)) return [];
  const own = await idOf(list, item);
  const namesakes = items.filter((other) => titlesOf(other) === titlesOf(item));
  const taken = await Promise.all(namesakes.map((other) => idOf(list, other)));
  const isOwn = (id: string): boolean =>
    id === own || (id.split("-")[0] === own.split("-")[0] && !taken.includes(id));
  return entries.filter(({ tasks }) => tasks.some(isOwn));
}

/** The item's own text comes first, so that a script can read the first line as its title. */
export function textFor({ text, context }: Item, asked: Entry[]): string {
  const answered = asked.filter((entry) => !isOpen(entry) && entry.kind === "question");
  return [
    text,
    ...context.length > 0
      ? [`Do only that. For context, it is one step of:\n${context.join("\n")}`]
      : [],
    ...answered.map(({ stamp, text, reply }) =>
      `An earlier run of this task asked${stamp && ` (${stamp})`}: ${text}\n` +
      (reply ? `The person replied: ${reply}` : "The person closed the question with no reply.")
    ),
  ].join("\n\n");
}
