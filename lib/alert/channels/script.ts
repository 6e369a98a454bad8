import { endsWithin } from "../../base/clock.ts";
import { describeExit, runHelper } from "../../process/child.ts";
import { shortPath } from "../../base/files.ts";
import { isExecutable } from "../../process/programs.ts";
import { type Alert, defuse, render } from "../alert.ts";
import type { Delivery } from "../webhook.ts";

export async function sendToScript(
  alert: Alert,
  script: string,
  seconds: number,
): Promise<Delivery> {
  const channel = `notify script (${shortPath(script)})`;
  if (!isExecutable(script)) return { channel, failure: "not executable; run chmod +x on it" };
  // Most such scripts post to Discord, and do nothing about its mentions or its length limit.
  const message = render(alert, { limit: 1900, escape: defuse });
  const running = runHelper([script, "alerts", message], { timeoutSeconds: seconds, cwd: "/" });
  // One that ignores SIGTERM is killed later, and we do not wait for that.
  if (!await endsWithin(seconds, running)) return { channel, failure: "timed out" };
  const run = await running;
  if (run.code === 0 && !run.endedBy) return { channel };
  // Its output is left out: it may show a URL that we cannot know to be secret.
  return { channel, failure: describeExit(run), forContent: run.endedBy ? undefined : "possible" };
}
