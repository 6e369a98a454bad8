import { runHelper } from "../../process/child.ts";
import { which } from "../../process/programs.ts";
import { type Alert, render } from "../alert.ts";

const TITLE = "claude-quota-guard";

/** Tries a desktop notification. Nobody may be at the desk, so it never counts as telling. */
export async function showOnDesktop(alert: Alert, timeoutSeconds: number): Promise<void> {
  const text = render(alert, { limit: 500 });
  const command = Deno.build.os === "darwin"
    // As an argument the text is data, and never part of the script.
    ? [
      ...["osascript", "-e", "on run argv"],
      ...["-e", `display notification (item 1 of argv) with title "${TITLE}"`],
      ...["-e", "end run", "--", text],
    ]
    : ["notify-send", "--", TITLE, text.replaceAll("&", "&amp;").replaceAll("<", "&lt;")];
  if (which(command[0])) await runHelper(command, { timeoutSeconds, cwd: "/" });
}
