// Puts an alert under "Needs you".

import { DAY, now } from "../base/clock.ts";
import type { Settings } from "../config/settings.ts";
import { isJobKey, saveNeed } from "../db/needs.ts";
import { type Alert, sanitize } from "./alert.ts";

const NEXT = "Next: ";
/** The state itself shows whether these last, and the list has them from there. */
const SHOWN_BY_STATE = /\n(hung|vanished|calls-failing|left \w+)$|^(overflow key|started-anew)$/;

/**
 * Lists an alert that needs a person, until `endNeed` or `forgetAlerted` is given its key. Only a
 * job's can be dismissed, so any other goes a day after its cause was last met.
 */
export function noteNeed(settings: Settings, key: string, alert: Alert): void {
  const { needsYou, listing = {} } = alert;
  if (!needsYou || SHOWN_BY_STATE.test(key)) return;
  const until = listing.until ?? (isJobKey(key) ? undefined : now() + DAY);
  if (until !== undefined && until <= now()) return;
  const { headline, lines } = sanitize({ ...alert, quote: undefined });
  const next = lines.find((line) => line.startsWith(NEXT) && !line.endsWith("…"))?.slice(
    NEXT.length,
  );
  saveNeed(settings, { ...listing, key, at: now(), until, headline, next });
}
