// The promises about a job that fires once.

import type { Phone } from "./phone.ts";
import type { SimulatedJob, World } from "./world.ts";

const ONCE = "a one-off job works once, unless the person asks";

export class OneOffs {
  readonly #world: World;
  readonly #phone: Phone;
  /** The latest firing of each job that has given Claude work. Its restarts belong to it. */
  readonly #worked = new Map<SimulatedJob, object>();

  constructor(world: World, phone: Phone) {
    this.#world = world;
    this.#phone = phone;
  }

  invoked(job: SimulatedJob, firing: object): void {
    const earlier = this.#worked.get(job);
    if (!job.isOneOff || earlier === firing) return;
    this.#worked.set(job, firing);
    this.#world.count(earlier ? "one-offs run again" : "one-offs at work");
    if (earlier && !this.#phone.grant(job.label, "Run again")) this.#world.broke(ONCE, job.label);
  }

  /** Whatever becomes of it, the person hears of that. */
  checkAtEnd(wasStopped: (label: string) => boolean): void {
    const { jobs, alerts } = this.#world;
    for (const { label, isOneOff } of jobs) {
      if (!isOneOff || wasStopped(label) || alerts.some(({ job }) => job === label)) continue;
      // A `resume` that met a locked database has failed, and has said so.
      if (this.#world.isStopped(label)) continue;
      this.#world.broke("the end of a one-off job is told", label);
    }
  }
}
