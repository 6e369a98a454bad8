// The measures of a replay. Both guards are scored by this code, from what was seen outside them.

import type { Played } from "./hourly.ts";
import { type Incident, stops, type Trouble } from "./week.ts";

export const TALK = "answer about limits";

/** The documented line of an alert that says that trouble is over. */
const GOOD_NEWS = /^claude-quota-guard .*\b(CLOSED|RECOVERED)\b/m;

/** One incident, or one answer that talks about limits, and all that came of it. */
export interface Episode {
  cause: Trouble | typeof TALK;
  /**
   * Runs lost needlessly: firings whose call did not reach Claude, though Claude would have answered
   * their model at that moment. Each is put down to the last episode that the guard had met.
   */
  lost: number;
  /** Failed calls: the jobs' calls that reached Claude and failed. Probes are counted apart. */
  failed: number;
  /** Probes: calls that the guard made for itself, a diagnosis included. */
  probes: number;
  failedProbes: number;
  /** Alerts: all that came during an incident, and the good news that came after it. */
  alerts: number;
  /** False alerts: bad news with no incident under way. */
  falseAlerts: number;
  /** Time to the alert: seconds from the incident's true start to its first bad news. */
  toldAfter?: number;
  /** Whether a job fired that the incident would have stopped. If none did, it harmed nobody. */
  harmful: boolean;
}

function newEpisode(cause: Episode["cause"]): Episode {
  const counts = { lost: 0, failed: 0, probes: 0, failedProbes: 0, alerts: 0, falseAlerts: 0 };
  return { cause, harmful: false, ...counts };
}

/** Never told: a job's call failed in the incident, and no alert came while it lasted. */
export function isUntold({ failed, toldAfter }: Episode): boolean {
  return failed > 0 && toldAfter === undefined;
}

/** Unseen: it came and went while the guard was still stopped for something else. */
export function isUnseen({ harmful, failed, toldAfter }: Episode): boolean {
  return harmful && failed === 0 && toldAfter === undefined;
}

export function episodesOf(week: Played[]): Episode[] {
  const episodes = new Map<Incident | Played, Episode>();
  const episodeOf = (key: Incident | Played, cause: Episode["cause"]): Episode =>
    episodes.get(key) ?? episodes.set(key, newEpisode(cause)).get(key)!;
  let met: Episode | undefined;
  /** The last incident that was met. Good news is about this one, whatever was said since. */
  let metIncident: Episode | undefined;

  for (const firing of week) {
    const { at, job, incident, talk, call, probes, alerts } = firing;
    const current = incident && episodeOf(incident, incident.trouble);
    const down = stops(incident, job.model);
    if (current && down) current.harmful = true;
    if (current && [call, ...probes].includes("failed")) met = metIncident = current;
    if (talk !== undefined && call) met = episodeOf(firing, TALK);
    if (!met) {
      if (call === "ok" && probes.length + alerts.length === 0) continue;
      throw new Error(`A guard acted at ${at}, before anything had gone wrong`);
    }

    if (!call && !down) met.lost++;
    if (call === "failed") met.failed++;
    met.probes += probes.length;
    met.failedProbes += probes.filter((probe) => probe === "failed").length;
    for (const alert of alerts) {
      if (GOOD_NEWS.test(alert) && metIncident) metIncident.alerts++;
      else if (!incident || !current) met.falseAlerts++;
      else {
        current.alerts++;
        current.toldAfter ??= at - incident.start;
      }
    }
  }
  return [...episodes.values()];
}
