// A job's task list, which people and agents may edit at any moment: how an item is known again,
// and ticking it.

import type { Alert } from "../../alert/alert.ts";
import { attempt, messageOf, UsageError } from "../../base/errors.ts";
import { realPath } from "../../base/files.ts";
import { warn } from "../../base/output.ts";
import { safeLine } from "../../base/redact.ts";
import { fingerprint } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import { type AskEntry, isOpen } from "../questions/ask_file.ts";
import { allEntries, recordEntries } from "../questions/questions.ts";
import type { Checklist, Item } from "./checklist.ts";
import {
  addAtEnd,
  addToItem,
  editChecklist,
  lockChecklists,
  readChecklist,
  tickItems,
  untickItem,
} from "./checklist_file.ts";

const MOST_MEBIBYTES = 1;

export interface Task {
  /** Its first line, and those of its parents. */
  titles: string;
  /** Its titles if no other item has those, so that notes may be added under it; else all its text. */
  name: string;
  matches(item: Item): boolean;
}

export function titleOf(text: string): string {
  return text.split("\n", 1)[0];
}

/** A task's first line, fit to store or show. */
export function shownTitle(text: string): string {
  return safeLine(titleOf(text), 200);
}

/** The part of an id that stays when a note is added under its item. */
function firstPart(id: string): string {
  return id.split("-")[0];
}

/** With its parents' titles, since steps such as "Test" recur under several parents. */
function fullText({ context, text }: Item): string {
  return [...context.map(titleOf), text].join("\0");
}

function titlesOf(item: Item): string {
  return titleOf(fullText(item));
}

/** All that must be as it was for the item to be ticked. */
function wholeText({ context, text }: Item): string {
  return [...context, text].join("\0");
}

/** The item that ran with this text, though it may have gained a note, or a namesake above it. */
export function findAgain(items: Item[], ran: string): Item | undefined {
  return items.find(({ text }) => text === ran) ??
    items.find(({ text }) => text.startsWith(ran)) ?? items[0];
}

export function changedTaskAlert(label: string, path: string, { text }: Item): Alert {
  return {
    headline: `A task of ${label} changed while it ran`,
    title: `job ${label}: a task changed while it ran`,
    lines: [
      `Task: ${shownTitle(text)}`,
      "Its command succeeded, but had the earlier text. It stays open for the job's next run.",
      `Next: if it is done, tick it in ${path}.`,
    ],
  };
}

interface ParsedList extends Checklist {
  text: string;
  /** The items by their titles. */
  namesakes: Map<string, Item[]>;
}

/** Whether an item is run itself, as a parent is not, and is still to be done. */
function isOpenTask({ done, children }: Item): boolean {
  return !done && children.length === 0;
}

/** True also for a list that cannot be read, since that may have one. */
export async function hasOpenTask(path: string): Promise<boolean> {
  const { parseChecklist } = await import("./checklist.ts");
  const items = attempt(() => parseChecklist(readChecklist(path, MOST_MEBIBYTES)).items);
  return items?.some(isOpenTask) ?? true;
}

/** Each method reads the file afresh, and parses it only if someone else has changed it. */
export class TaskList {
  readonly path: string;
  /** The same by whichever link the list is reached. */
  readonly #realPath: string;
  readonly #settings: Settings;
  readonly #askFile: string;
  readonly #parse: (text: string) => Checklist;
  #parsed?: ParsedList;

  private constructor(
    settings: Settings,
    path: string,
    askFile: string,
    parse: (text: string) => Checklist,
  ) {
    this.path = path;
    this.#realPath = realPath(path) ?? path;
    this.#settings = settings;
    this.#askFile = askFile;
    this.#parse = parse;
  }

  static async open(settings: Settings, path: string, askFile: string): Promise<TaskList> {
    // Only a job with a list pays for the parser. Nothing is loaded once a task has begun.
    const { parseChecklist } = await import("./checklist.ts");
    const list = new TaskList(settings, path, askFile, parseChecklist);
    list.#read();
    try {
      Deno.openSync(list.#realPath, { write: true }).close();
    } catch (error) {
      throw new UsageError(`Cannot tick items in ${path}: ${messageOf(error)}; make it writable`);
    }
    return list;
  }

  #read(text = readChecklist(this.path, MOST_MEBIBYTES)): ParsedList {
    if (this.#parsed?.text !== text) {
      const list = this.#parse(text);
      this.#parsed = { ...list, text, namesakes: Map.groupBy(list.items, titlesOf) };
    }
    return this.#parsed;
  }

  warnOfHiddenItems(): void {
    for (const { line, kind } of this.#read().warnings) {
      const place = `${this.path}:${line}`;
      warn(
        kind === "unclosed"
          ? `The code block or comment at ${place} never ends, so no item in it runs`
          : `The item at ${place} is in a quotation or an HTML block, so it does not run`,
      );
    }
  }

  openTasks(): Task[] {
    const open = this.#read().items.filter(isOpenTask);
    const namesakes = Map.groupBy(open, titlesOf);
    return open.map((item) => {
      const titles = titlesOf(item);
      const nameOf = namesakes.get(titles)?.length === 1 ? titlesOf : fullText;
      const name = nameOf(item);
      return { titles, name, matches: (other) => nameOf(other) === name };
    });
  }

  /** The items that go by a task's name now. */
  itemsOf({ titles, matches }: Task): { open: Item[]; ticked: number } {
    const all = this.#read().namesakes.get(titles)?.filter(matches) ?? [];
    const open = all.filter(isOpenTask);
    return { open, ticked: all.filter(({ done }) => done).length };
  }

  /** The ticked item whose name, as a task, had this fingerprint. */
  async tickedItemWith(key: string): Promise<Item | undefined> {
    for (const item of this.#read().items.filter(({ done }) => done).reverse()) {
      const keys = await Promise.all([titlesOf(item), fullText(item)].map(fingerprint));
      if (keys.includes(key)) return item;
    }
  }

  /** What ASK.md knows an item by: one part for its list and titles, and one for its whole text. */
  async idOf(item: Item): Promise<string> {
    const parts = [`${this.#realPath}\0${titlesOf(item)}`, item.text].map(fingerprint);
    return (await Promise.all(parts)).map((part) => part.slice(0, 8)).join("-");
  }

  /** For each item, its ids among those of `entries`. A reworded item goes by its titles alone. */
  async #idsAmong(entries: AskEntry[], items: Item[]): Promise<string[][]> {
    const asking = Map.groupBy(entries.flatMap(({ tasks }) => tasks), firstPart);
    if (asking.size === 0) return items.map(() => []);
    const { namesakes } = this.#read();
    const idsOf = (some: Item[]): Promise<string[]> =>
      Promise.all(some.map((item) => this.idOf(item)));
    const others = [...new Set(items.map(titlesOf))].flatMap((key) => namesakes.get(key) ?? []);
    const taken = new Set(await idsOf(others));
    return (await idsOf(items)).map((own) =>
      asking.get(firstPart(own))?.filter((id) => id === own || !taken.has(id)) ?? []
    );
  }

  /** The entries in any ASK.md that belong to an item, open or closed. */
  async entriesFor(item: Item): Promise<AskEntry[]> {
    const entries = allEntries(this.#settings, this.#askFile);
    const [ids] = await this.#idsAmong(entries, [item]);
    return entries.filter(({ tasks }) => tasks.some((id) => ids.includes(id)));
  }

  /** Those of `entries` for which no task that is still to be run waits. */
  async withNoOpenTask(entries: AskEntry[]): Promise<AskEntry[]> {
    const open = this.#read().items.filter(isOpenTask);
    const waiting = new Set((await this.#idsAmong(entries, open)).flat());
    return entries.filter(({ tasks }) => !tasks.some((id) => waiting.has(id)));
  }

  /** Ticks an item, if it is still there with the text that it had. Says whether it did. */
  async tick(item: Item): Promise<boolean> {
    const [ids] = await this.#idsAmong(allEntries(this.#settings, this.#askFile), [item]);
    const ticked = await this.#tick((list) => sameItem(list, item));
    if (ticked && ids.length > 0) {
      const isDone = (id: string): boolean => ids.includes(id);
      recordEntries(this.#settings, { alsoIn: this.#askFile, isDone });
    }
    return ticked;
  }

  /** Takes back a tick that was made while the item ran. */
  async reopen(item: Item): Promise<void> {
    using _lock = await lockChecklists(this.#settings);
    editChecklist(this.path, (text) => {
      const ticked = (this.#read(text).namesakes.get(titlesOf(item)) ?? []).filter(({ done }) =>
        done
      );
      const found = ticked.find(({ start }) => start === item.start) ?? ticked.at(-1);
      return found ? untickItem(text, found) : text;
    });
  }

  /**
   * Adds an item under the parent that has one of these ids, or else at the end, unless it is there.
   * `source` is what follows its box. Gives nothing if it would not be read as an item there.
   */
  async putBack(source: string, parentIds: string[]): Promise<Item | undefined> {
    using _lock = await lockChecklists(this.#settings);
    const { items } = this.#read();
    const ids = await Promise.all(items.map((item) => this.idOf(item)));
    const named = items.find((_, index) =>
      parentIds.map(firstPart).includes(firstPart(ids[index]))
    );
    const written = `- [ ] ${source.replace(/\n(?=.)/g, "\n  ")}`;
    const wanted = this.#parse(written).items[0]?.text;
    const isWanted = (item: Item): boolean =>
      item.text === wanted && (!named || item.context.at(-1) === named.text);
    editChecklist(this.path, (text) => {
      const list = this.#read(text);
      if (list.items.some(isWanted)) return text;
      const parent = named && list.namesakes.get(titlesOf(named))?.[0];
      const edited = parent ? addToItem(text, parent, written) : addAtEnd(text, written);
      return this.#read(edited).items.some(isWanted) ? edited : text;
    });
    return this.#read().items.find(isWanted);
  }

  /** Ticks each parent under which nothing is left to do, nor waits in ASK.md. */
  async tickFinishedParents(): Promise<void> {
    const parents = finishedParents(this.#read().items, () => true);
    if (parents.length === 0) return;
    const ids = await this.#idsAmong(
      allEntries(this.#settings, this.#askFile).filter(isOpen),
      parents,
    );
    const free = new Set(parents.filter((_, index) => ids[index].length === 0).map(wholeText));
    await this.#tick(({ items }) => finishedParents(items, (item) => free.has(wholeText(item))));
  }

  async #tick(choose: (list: ParsedList) => Item[]): Promise<boolean> {
    using _lock = await lockChecklists(this.#settings);
    let items: Item[] = [];
    let ticked = "";
    const changed = editChecklist(this.path, (text) => {
      items = choose(this.#read(text));
      ticked = tickItems(text, items);
      return ticked;
    });
    // We know what has changed, and parsing again after each tick would take quadratic time.
    for (const item of items) item.done = true;
    if (this.#parsed) this.#parsed.text = ticked;
    return changed;
  }
}

/** The open item that has this one's text, by preference in its place. None if it has changed. */
function sameItem({ namesakes }: ParsedList, item: Item): Item[] {
  const same = (namesakes.get(titlesOf(item)) ?? []).filter((other) =>
    isOpenTask(other) && wholeText(other) === wholeText(item)
  );
  const found = same.find(({ start }) => start === item.start) ?? same.at(0);
  return found ? [found] : [];
}

/** The open parents with nothing left under them, of those that `mayTick` allows. */
function finishedParents(items: Item[], mayTick: (item: Item) => boolean): Item[] {
  const finished = new Set<Item>();
  // From the end, so that children come before their parent.
  for (const item of items.toReversed()) {
    if (!item.children.every((child) => finished.has(child))) continue;
    if (item.done || (item.children.length > 0 && mayTick(item))) {
      finished.add(item);
    }
  }
  return [...finished].filter(({ done }) => !done);
}
