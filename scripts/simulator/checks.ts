// A job's --check and the model that reads last words, and the promise that the guard heeds both.

import { MINUTE } from "../../lib/base/clock.ts";
import { JOB, RUN, TASK } from "../../lib/config/variables.ts";
import type { Reply } from "../bench/replay/replies.ts";
import type { Process } from "./computer.ts";
import type { Conversation, SimulatedJob, World } from "./world.ts";

const PROMISE = "nothing is ok or ticked whose check failed";
const NOT_DONE_RATE = 0.1;

export function titleOf({ prompt }: Pick<Conversation, "prompt">): string {
  return prompt.split("\n")[0];
}

export class Checks {
  readonly #world: World;
  /** The runs whose latest check has passed. */
  readonly #passed = new Set<string>();
  /** The tasks whose latest check has passed, and those whose latest words were read as NOT DONE. */
  readonly #passedTasks = new Set<string>();
  readonly #notDone = new Set<string>();

  constructor(world: World) {
    this.#world = world;
  }

  #finishedTalk(job: SimulatedJob, title: string): Conversation | undefined {
    return [...this.#world.conversations.values()]
      .findLast((talk) => talk.job === job && talk.finishedIn && titleOf(talk) === title);
  }

  /** The check itself. It takes time, so that anything may happen meanwhile. */
  async check(process: Process): Promise<number> {
    const world = this.#world;
    const job = world.job(process.env[JOB]);
    const title = titleOf({ prompt: process.env[TASK] ?? "" });
    const talk = this.#finishedTalk(job, title);
    this.#passed.delete(process.env[RUN]);
    this.#passedTasks.delete(`${job.label} ${title}`);
    if (talk) talk.isRejected = true;
    await process.sleep(world.random.between(1, 5 * MINUTE));
    const fails = world.chance(job.checkFailureRate ?? 0);
    world.note(`${process.pid} the check of ${job.label} ${fails ? "fails" : "passes"}`);
    world.count(fails ? "failed checks" : "passed checks");
    if (fails) {
      process.print("stdout", "2 tests failed\n");
      return 1;
    }
    this.#passed.add(process.env[RUN]);
    this.#passedTasks.add(`${job.label} ${title}`);
    if (talk) talk.isRejected = false;
    return 0;
  }

  /** The model's answer. The job's own process has started it, and names the job. */
  readLastWords(process: Process, prompt: string): Reply {
    const job = this.#world.job(process.parent?.args[1] ?? "");
    const title = /<task>\n(.*)/.exec(prompt)?.[1] ?? "";
    const talk = this.#finishedTalk(job, title);
    if (!talk || !this.#world.chance(NOT_DONE_RATE)) return { text: "DONE", failed: false };
    this.#world.note(`${process.pid} reads "${title}" as NOT DONE`);
    this.#world.count("tasks read as not done");
    talk.isRejected = true;
    this.#notDone.add(talk.id);
    return { text: "NOT DONE", failed: false };
  }

  /** A run is ok, or its --then runs. A task list that ran no task has had no check. */
  ranWell(job: SimulatedJob, run: string): void {
    const hasWorked = [...this.#world.conversations.values()].some(({ runs }) => runs.has(run));
    if (job.checkFailureRate === undefined || !hasWorked || this.#passed.has(run)) return;
    this.#world.broke(PROMISE, `run ${run} of ${job.label}`);
  }

  ticked(job: SimulatedJob, title: string): void {
    if (job.checkFailureRate !== undefined && !this.#passedTasks.has(`${job.label} ${title}`)) {
      this.#world.broke(PROMISE, `"${title}" of ${job.label}`);
    }
    if (this.#notDone.has(this.#finishedTalk(job, title)?.id ?? "")) {
      this.#world.broke("no task is ticked that was read as NOT DONE", `"${title}"`);
    }
  }
}
