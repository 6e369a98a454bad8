// Prints a run's steps and its log, each as far as it has been written.

import { attempt } from "../../base/errors.ts";
import { readFrom, readText, statOf } from "../../base/files.ts";
import { localClock } from "../../base/clock.ts";
import { print } from "../../base/output.ts";
import { printable } from "../../base/text.ts";
import { type Step, stepsIn } from "../../claude/last_words.ts";
import { idOfTranscript } from "../../claude/transcript.ts";
import type { Run } from "../../db/schema.ts";
import { paint } from "./layout.ts";

/** How much of what is shown is looked for again in a log that has been cut. */
const ANCHOR_LENGTH = 512;

function madeAt(path: string | undefined): number | undefined {
  return path && Number(statOf(path)?.birthtime) / 1000 || undefined;
}

function stepLine({ at, what, detail }: Step): string {
  const second = (at: number): string => String(Math.floor(at) % 60).padStart(2, "0");
  const time = at ? `${localClock(at)}:${second(at)}  ` : "";
  const colour = ["failed", "denied", "error"].includes(what) ? "red" : undefined;
  return `  ${paint(time, "dim")}${paint(what.padEnd(6), colour)}  ${detail}`;
}

export class RunView {
  /** One for each start of the run, oldest first, without those that were pruned. */
  readonly #logs: string[];
  readonly #nextLog: string | undefined;
  /** How far each transcript has been shown. */
  readonly #offsets = new Map<string, number>();
  #heading = "";
  #shown = "";

  /** `nextLog` is that of the run after this one, if there has been one. */
  constructor({ earlier_logs = [], log }: Run, nextLog?: string) {
    this.#logs = earlier_logs.concat(log ?? []).filter((path) => statOf(path));
    this.#nextLog = nextLog;
  }

  get isEmpty(): boolean {
    return this.#heading === "" && this.#shown === "";
  }

  /** Prints what is new. An unfinished line waits, unless the run has `ended`. */
  update(transcripts: string[], { ended }: { ended: boolean }): void {
    for (const path of transcripts) this.#printSteps(path, ended);
    const whole = this.#logs.map((path) => attempt(() => readText(path)) ?? "")
      .reduce((all, text) => all === "" || all.endsWith("\n") ? all + text : `${all}\n${text}`, "");
    const text = ended ? whole : whole.slice(0, whole.lastIndexOf("\n") + 1);
    const fresh = text.slice(this.#shownEnd(text)).replace(/\n$/, "");
    if (text === "" || this.#shownEnd(text) === text.length) return;
    if (this.#heading) this.#head("Output:");
    print(Deno.stdout.isTerminal() ? printable(fresh) : fresh);
    this.#shown = text;
  }

  /** A log that grows too long loses its start. */
  #shownEnd(text: string): number {
    if (text.startsWith(this.#shown)) return this.#shown.length;
    const anchor = this.#shown.slice(-ANCHOR_LENGTH);
    return text.includes(anchor) ? text.lastIndexOf(anchor) + anchor.length : 0;
  }

  #printSteps(path: string, ended: boolean): void {
    const [from, to] = [this.#offsets.get(path) ?? 0, statOf(path)?.size ?? 0];
    if (to <= from || (!ended && attempt(() => readFrom(path, to - 1)[0]) !== "\n")) return;
    this.#offsets.set(path, to);
    // With --continue or --resume, one transcript holds the steps of several runs.
    const [start, end] = [madeAt(this.#logs.at(0)) ?? 0, madeAt(this.#nextLog) ?? Infinity];
    const older = (madeAt(path) ?? start) < start;
    const newer = Number(statOf(path)?.mtime) / 1000 > end;
    for (const step of stepsIn(path, { from, to })) {
      if (step.at && ((older && step.at < start) || (newer && step.at > end))) continue;
      this.#head(`Steps of conversation ${idOfTranscript(path)}:`);
      print(stepLine(step));
    }
  }

  #head(heading: string): void {
    if (heading !== this.#heading) print(paint(printable(heading), "bold"));
    this.#heading = heading;
  }
}
