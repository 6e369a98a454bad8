// The ntfy server that takes the alerts, the buttons that the person presses there, and the check
// that a press acts once, and only on what it meant.

import { DAY, HOUR } from "../../lib/base/clock.ts";
import type { Job } from "../../lib/db/schema.ts";
import { jsonLines } from "../bench/events.ts";
import type { Process } from "./computer.ts";
import type { PhoneButton, ReceivedAlert, World } from "./world.ts";

const KEPT_SECONDS = 12 * HOUR;
const PROMISE = "a press acts once, on what it meant";

/** The first press of an alert's buttons, or a command that does the same. */
interface Wish {
  label: string;
  job: string;
  /** The time of the hold that it is about. */
  hold?: number;
}

export class Phone {
  onAlert: (alert: ReceivedAlert) => void = () => {};
  onPress: (label: string, job: string) => void = () => {};
  readonly #world: World;
  readonly #messages: { id: string; at: number; message: string }[] = [];
  readonly #pressed = new Set<string>();
  readonly #wishes: Wish[] = [];
  readonly #jobs = new Map<string, Job>();
  /** The replies that have been given to each job's questions, of which the first counts. */
  readonly #answers = new Map<string, { job: string; reply: string; isSure: boolean }>();
  #read = 0;

  constructor(world: World) {
    this.#world = world;
  }

  get hasUnread(): boolean {
    return this.#read < this.#messages.length;
  }

  serve(from: Process, url: URL, { body, headers }: RequestInit): string {
    const { computer } = this.#world;
    from.changes();
    if (url.pathname.endsWith("/json")) {
      const since = Number(url.searchParams.get("since")) || 0;
      // What a tick cannot store, a later one reads again.
      if (!computer.disk.isTroubled) this.#read = this.#messages.length;
      const kept = this.#messages.slice(since).filter(({ at }) =>
        computer.elapsed - at < KEPT_SECONDS
      );
      return jsonLines(kept.map((message) => ({ ...message, event: "message" })));
    }
    const text = String(body);
    this.#world.note(`${from.pid} ALERT ${text.replaceAll("\n", "\n                   | ")}`);
    const buttons = JSON.parse((headers as Record<string, string>).Actions ?? "[]");
    const question = /claude-quota-guard answer (\d+)/.exec(text)?.[1];
    // Alerts that are joined each keep their documented line. The buttons belong to the last.
    const lines = /(\nclaude-quota-guard .*)+(?=\nHost: .*$)/.exec(`\n${text}`)?.[0] ?? "";
    const titles = lines.split("\nclaude-quota-guard ").slice(1);
    if (titles.length === 0) this.#world.broke("an alert keeps its documented line", text);
    for (const [index, title] of titles.entries()) {
      const job = /job (\w+)/.exec(title)?.[1] ?? "";
      const hold = this.#world.storedJob(job)?.hold?.at;
      const alert = { at: computer.elapsed, title, text, job, hold };
      const isLast = index === titles.length - 1;
      this.onAlert(isLast ? { ...alert, buttons, question } : { ...alert, buttons: [] });
    }
    return "";
  }

  press(alert: ReceivedAlert, { label, body }: PhoneButton): void {
    const { buttons, job, question, hold } = alert;
    const { computer, alerts } = this.#world;
    // Buttons last from the time when they were last sent.
    const { at } = alerts.findLast((other) => other.buttons[0]?.body === buttons[0].body) ?? alert;
    this.#world.note(`PRESS ${label} for ${job}`);
    this.#world.count("presses");
    this.#messages.push({
      id: `${this.#messages.length + 1}`,
      at: computer.elapsed,
      message: body,
    });
    const age = computer.elapsed - at;
    if (this.#pressed.has(buttons[0].body) || age > 8 * DAY) return;
    this.#pressed.add(buttons[0].body);
    if (label === "Resume" || label === "Run again") this.#world.paused.delete(job);
    this.onPress(label, job);
    this.#wishes.push({ label: question ? "Run again" : label, job, hold });
    if (question) this.answered(question, { job, reply: label, isSure: age < 6 * DAY });
  }

  answered(question: string, answer: { job: string; reply: string; isSure: boolean }): void {
    if (!this.#answers.has(question)) this.#answers.set(question, answer);
  }

  /** The person has typed `pause` or `resume`. */
  typed(command: string, job: string): void {
    this.#wishes.push({ label: command === "pause" ? "Pause" : "Resume", job });
  }

  /** Uses up the wish that allows something. */
  grant(job: string, label: string, hold?: number): boolean {
    const index = this.#wishes.findIndex((wish) =>
      wish.job === job && wish.label === label &&
      (label !== "Resume" || (wish.hold ?? hold) === hold)
    );
    return index >= 0 && Boolean(this.#wishes.splice(index, 1));
  }

  check(): void {
    const { jobs } = this.#world;
    for (const { label } of jobs) {
      const [before, job] = [this.#jobs.get(label), this.#world.storedJob(label)];
      if (job) this.#jobs.set(label, job);
      if (job?.paused && job.paused.at !== before?.paused?.at && !this.grant(label, "Pause")) {
        this.#world.broke(PROMISE, `${label} is paused unasked`);
      }
      if (before?.hold && !job?.hold && !this.grant(label, "Resume", before.hold.at)) {
        this.#world.broke(PROMISE, `${label} is released unasked`);
      }
    }
  }

  /** With `mayBeLost`, the server may have forgotten a press before it could be stored. */
  checkAtEnd(mayBeLost: boolean): void {
    const { jobs, computer: { disk } } = this.#world;
    const files = [...new Set(jobs.map(({ folder }) => `${folder}/ASK.md`))];
    const entries = files.flatMap((path) =>
      disk.find(path) ? disk.text(path).split(/^(?=- \[)/m) : []
    );
    for (const { label } of jobs) {
      const isQuestion = (entry: string): boolean =>
        entry.includes(`(${label}) May I`) || entry.includes(`(${label}) The task`);
      const answers = entries.filter(isQuestion)
        .flatMap((entry) => Array.from(entry.matchAll(/Answer: (.*)/g), ([, reply]) => reply));
      const given = [...this.#answers.values()].filter(({ job }) => job === label);
      if (mayBeLost || given.some(({ isSure }) => !isSure)) {
        if (answers.length <= given.length) continue;
      } else if (String(answers.sort()) === String(given.map(({ reply }) => reply).sort())) {
        continue;
      }
      this.#world.broke(PROMISE, `${label} has "${answers}" for "${given.map((it) => it.reply)}"`);
    }
  }
}
