// Whether the overflow key has failed lately, and the alerts when it fails and works again.

import { raise, raiseOnce } from "../alert/outbox.ts";
import { now } from "../base/clock.ts";
import { warn } from "../base/output.ts";
import type { Settings } from "../config/settings.ts";
import { alertedAt, forgetAlerted } from "../db/alerted.ts";
import { database, Stored } from "../db/database.ts";
import type { Payment } from "../db/schema.ts";
import { isKeyAtRest } from "./overflow.ts";
import { KEY_WORKS_ALERT, keyFailedAlert, type KeyFault } from "./paying_alerts.ts";

const KEY_FAILED = "overflow key";

function keyState(settings: Settings): Stored<{ failed_at?: number }> {
  return new Stored<{ failed_at?: number }>(settings, "overflow-key", () => ({}));
}

export function keyFailedAt(settings: Settings): number | undefined {
  return keyState(settings).read().failed_at;
}

export function hasKeyFailed(settings: Settings): boolean {
  return isKeyAtRest(keyFailedAt(settings), now());
}

/** Stops the key for a while. */
export function noteKeyFailed(settings: Settings, fault: KeyFault): void {
  warn(`The overflow key cannot be used: ${fault.cause}`);
  keyState(settings).update((key) => {
    key.failed_at = now();
    raiseOnce(settings, KEY_FAILED, keyFailedAlert(fault));
  });
}

/** Lets the next call try the key. */
export function retryKey(settings: Settings): void {
  if (keyFailedAt(settings) !== undefined) keyState(settings).remove();
}

export function noteKeyWorked(settings: Settings, { at }: Payment): void {
  // A call that began before the key failed does not show that it works again.
  const failedAt = keyFailedAt(settings) ?? -Infinity;
  if (failedAt >= at || alertedAt(settings, KEY_FAILED) === undefined) return;
  database(settings).write(() => {
    retryKey(settings);
    forgetAlerted(settings, KEY_FAILED);
    raise(settings, KEY_WORKS_ALERT);
  });
}
