// A world, together with the person's phone, the jobs' checks and the watch over the guard's promises.

import { Checks } from "./checks.ts";
import { Phone } from "./phone.ts";
import { Promises } from "./promises.ts";
import { World } from "./world.ts";

export class Simulation extends World {
  readonly phone = new Phone(this);
  readonly checks = new Checks(this);
  readonly promises = new Promises(this, this.phone, this.checks);
}
