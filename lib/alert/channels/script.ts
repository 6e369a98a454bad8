import { describeExit, runHelper } from "../../process/child.ts";
import { shortPath } from "../../base/paths.ts";
import { isExecutable } from "../../process/programs.ts";
import { type Alert, defuse, render } from "../alert.ts";
import type { Delivery } from "./channel.ts";

export async function sendToScript(alert: Alert, script: string): Promise<Delivery> {
  const channel = `notify script (${shortPath(script)})`;
  if (!isExecutable(script)) return { channel, failure: "not executable; run chmod +x on it" };
  // Most such scripts post to Discord, and do nothing about its mentions or its length limit.
  const message = render(alert, { limit: 1900, escape: defuse });
  const run = await runHelper([script, "alerts", message], { timeoutSeconds: 10, cwd: "/" });
  // Its output is left out: it may show a URL that we cannot know to be secret.
  return run.code === 0 && !run.endedBy ? { channel } : { channel, failure: describeExit(run) };
}
