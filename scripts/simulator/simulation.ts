// A world, together with the person's phone and the watch over the guard's promises.

import { Phone } from "./phone.ts";
import { Promises } from "./promises.ts";
import { World } from "./world.ts";

export class Simulation extends World {
  readonly phone = new Phone(this);
  readonly promises = new Promises(this, this.phone);
}
