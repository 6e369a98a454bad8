// The ping by which an outside service knows that this machine is alive.

import { post } from "../alert/webhook.ts";
import { messageOf } from "../base/errors.ts";
import { shortPath } from "../base/files.ts";
import { warn } from "../base/output.ts";
import { redact } from "../base/redact.ts";
import type { Watch } from "../db/watch.ts";
import { type Facts, type Finding, red, warning } from "./facts.ts";
import { stuckAlerts } from "./setup_checks.ts";

type Failure = Watch["ping_failure"];

const WRONG_URL = [400, 404, 409, 410];

/** healthchecks.io answers 200 to a ping that it ignores: `OK (not found)`, `OK (rate limited)`. */
function failureIn(status: number, body: string): Failure {
  if (status >= 300) return { why: `HTTP ${status}`, wrong_url: WRONG_URL.includes(status) };
  const [answer, remark] = body.trim().match(/^OK \(([\w ]{1,60})\)$/) ?? [];
  if (answer) return { why: `it answered "${answer}"`, wrong_url: remark === "not found" };
}

/** Pings, and gives what went wrong. When our own alerts cannot leave, the service can still tell. */
export async function ping(facts: Facts): Promise<Failure> {
  if (!facts.settings.heartbeatUrl) return;
  const url = new URL(facts.settings.heartbeatUrl);
  const stuck = stuckAlerts(facts).length > 0;
  if (stuck) url.pathname = `${url.pathname.replace(/\/$/, "")}/fail`;
  const body = stuck ? "Alerts are stuck in the outbox. Run: claude-quota-guard health" : "";
  const failure = await post({ url, headers: {}, body }).then(
    ([{ status }, text]) => failureIn(status, text),
    (error) => ({ why: redact(messageOf(error)), wrong_url: false }),
  );
  if (!failure) return;
  warn(`Cannot ping the heartbeat URL: ${failure.why}`);
  // Some services have no /fail, so a refusal of that says nothing of the URL itself.
  return { ...failure, wrong_url: failure.wrong_url && !stuck };
}

/** A service that knows the URL tells of missing pings itself, so only a wrong one is news. */
export function heartbeat({ settings, watch }: Facts): Finding[] {
  const failure = watch.ping_failure;
  if (!failure) return [];
  const again = "then run: claude-quota-guard tick";
  return [
    failure.wrong_url
      ? red(
        `the heartbeat URL is wrong: ${failure.why}, so nobody would notice if this machine stopped`,
        `correct heartbeat_url in ${shortPath(settings.configPath)}, ${again}`,
        "url",
      )
      : warning(`the last heartbeat did not count: ${failure.why}`, `check the network, ${again}`),
  ];
}
