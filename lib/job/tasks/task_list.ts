// A job's task list, which people and agents may edit at any moment: each method reads it afresh.

import { realPath } from "../../base/files.ts";
import { warn } from "../../base/output.ts";
import type { Settings } from "../../config/settings.ts";
import { type Entry, isOpen } from "../questions/entries.ts";
import { allEntries } from "../questions/files.ts";
import { type Checklist, type Item, parseChecklist } from "./checklist.ts";
import { editChecklist, lockChecklists, readChecklist } from "./checklist_file.ts";
import { linesOf, outdent, removeItem, tickItem } from "./lines.ts";
import { entriesFor, idOf, type Task, tasksOf } from "./task.ts";

const MOST_MEBIBYTES = 1;

export class TaskList {
  readonly path: string;
  /** The same by whichever link the list is reached. */
  readonly #realPath: string;
  readonly #settings: Settings;
  readonly #askFile: string;
  #parsed?: Checklist & { text: string };

  constructor(settings: Settings, path: string, askFile: string) {
    this.path = path;
    this.#realPath = realPath(path) ?? path;
    this.#settings = settings;
    this.#askFile = askFile;
  }

  #read(text = readChecklist(this.path, MOST_MEBIBYTES)): Checklist & { text: string } {
    if (this.#parsed?.text !== text) this.#parsed = { ...parseChecklist(text), text };
    return this.#parsed;
  }

  warnOfDoubts(): void {
    for (const { line, kind } of this.#read().doubts) {
      const place = `${this.path}:${line}`;
      warn(
        kind === "unclosed"
          ? `The code block or comment at ${place} never ends, so no item in it runs`
          : `The item at ${place} is in a quotation or an HTML block, so it does not run`,
      );
    }
  }

  /** The open items that are run themselves, as a parent is not. */
  openTasks(): Task[] {
    return tasksOf(this.#read().items.filter(({ done, children }) => !done && !children.length));
  }

  /** The items that go by a task's name now. */
  itemsOf({ matches }: Task): { open: Item[]; ticked: number } {
    const all = this.#read().items.filter(matches);
    const open = all.filter(({ done, children }) => !done && children.length === 0);
    return { open, ticked: all.filter(({ done }) => done).length };
  }

  parentOf({ start }: Item): Item | undefined {
    return this.#read().items.find(({ children }) => children.some((it) => it.start === start));
  }

  /** An item as it is written, comments and all, from after its box. */
  sourceOf({ start, end }: Item): string {
    const [first, ...rest] = linesOf(this.#read().text).slice(start, end);
    return [first.slice(first.indexOf("]") + 1).trim(), ...outdent(rest)].join("\n");
  }

  idOf(item: Item): Promise<string> {
    return idOf(this.#realPath, item);
  }

  /** The entries in any ASK.md that belong to an item, open or closed. */
  entriesFor(item: Item): Promise<Entry[]> {
    const entries = allEntries(this.#settings, this.#askFile);
    return entriesFor(item, { list: this.#realPath, items: this.#read().items, entries });
  }

  tick(item: Item): Promise<void> {
    return this.#edit(item, tickItem);
  }

  remove(item: Item): Promise<void> {
    return this.#edit(item, removeItem);
  }

  /** Ticks each parent under which nothing is left to do, nor waits in ASK.md. */
  async tickFinishedParents(): Promise<void> {
    const isFinished = ({ done, children }: Item): boolean => done && children.every(isFinished);
    const parents = this.#read().items.filter(({ done, children }) => !done && children.length);
    // From the end, so that a parent is ticked before its own parent is looked at.
    for (const { start } of parents.toReversed()) {
      const parent = this.#read().items.find((item) => item.start === start);
      if (!parent?.children.length || !parent.children.every(isFinished)) continue;
      if (!(await this.entriesFor(parent)).some(isOpen)) await this.tick(parent);
    }
  }

  /** Edits an open item where it is now, and nothing if it has gone. */
  async #edit(item: Item, edit: (text: string, item: Item) => string): Promise<void> {
    using _lock = await lockChecklists(this.#settings);
    const wholeText = ({ context, text }: Item): string => [...context, text].join("\0");
    editChecklist(this.path, (text) => {
      const same = this.#read(text).items
        .filter((other) => !other.done && wholeText(other) === wholeText(item));
      const found = same.find(({ start }) => start === item.start) ?? same[0];
      return found ? edit(text, found) : text;
    });
  }
}
