import { MINUTE } from "../base/clock.ts";

/** How often the watchdog is scheduled. */
export const TICK_SECONDS = 5 * MINUTE;
