// Alerts for when there is no outbox to keep them in.

import { DAY, now } from "../base/clock.ts";
import { attempt } from "../base/errors.ts";
import { fingerprint } from "../base/text.ts";
import { makeScratch, scratchPath } from "../config/scratch.ts";
import type { Settings } from "../config/settings.ts";
import type { Alert } from "./alert.ts";
import type { TimeLeft } from "./allowance.ts";
import { report, send, wasDelivered } from "./send.ts";

/** A mark in the temporary folder keeps each firing from sending the same alert. */
export async function sendUnstored(
  settings: Settings,
  alert: Alert,
  timeLeft: TimeLeft,
): Promise<void> {
  const about = [settings.paths.data, alert.title, Math.floor(now() / DAY)];
  const mark = `${scratchPath()}/${await fingerprint(about.join())}`;
  try {
    makeScratch();
    Deno.mkdirSync(mark);
  } catch (error) {
    if (error instanceof Deno.errors.AlreadyExists) return;
  }
  const lines = [
    ...alert.lines,
    `The guard cannot write its state in ${settings.stateDir}: fix that too.`,
  ];
  const deliveries = await send({ ...alert, lines }, settings, { timeLeft });
  if (!wasDelivered(deliveries)) attempt(() => Deno.removeSync(mark));
  await report(alert, deliveries, { next: "It could not be stored either", timeLeft });
}
