// What a job adds to claude's environment in order to follow it: above all the plugin, by which any
// claude below the job says which conversation it is having.

import { attempt } from "../base/errors.ts";
import { readText, replaceFile } from "../base/files.ts";
import { shellWord } from "../base/text.ts";
import { CALL } from "../config/variables.ts";
import { objectOf } from "./events.ts";
import { BLOCKED_PROMPT, type Mark, markBlockedPrompt, markEnd } from "./transcript.ts";

const PLUGIN_DIRS = "CLAUDE_CODE_PLUGIN_DIRS";

/** The flag with which the hook calls us. */
export const HOOK_FLAG = "--conversation";

/**
 * UserPromptSubmit adds no event to the output, as SessionStart does. What it prints is given to
 * the model. Claude kills it if another hook blocks the prompt, which SessionEnd makes up for. A
 * call whose id we chose has nothing to tell, and is spared starting us.
 */
function hooksFor(executable: string): object {
  const on = (condition: string): object[] => {
    const command = `[ "\${${CALL}:-none}" != "$CLAUDE_CODE_SESSION_ID" ] && ${condition}` +
      `${shellWord(executable)} ${HOOK_FLAG} "$PPID" 2>/dev/null; exit 0`;
    return [{ hooks: [{ type: "command", command }] }];
  };
  const transcript =
    '"${CLAUDE_CONFIG_DIR:-$HOME/.claude}"/projects/*/"$CLAUDE_CODE_SESSION_ID".jsonl';
  const wasBlocked = `grep -qs '${BLOCKED_PROMPT}' ${transcript} && `;
  return { UserPromptSubmit: on(""), SessionEnd: on(wasBlocked) };
}

/** Writes a plugin that has nothing but these hooks, unless it is there already. */
export function writeHooks(folder: string, plugin: string, hooks: object): void {
  const json = JSON.stringify({ hooks });
  if (readText(`${folder}/hooks/hooks.json`) === json) return;
  const write = (name: string, text: string): void =>
    replaceFile(`${folder}/${name}`, text, 0o600, `${folder}/${name}.draft-${Deno.pid}`);
  write(".claude-plugin/plugin.json", JSON.stringify({ name: plugin }));
  write("hooks/hooks.json", json);
}

export function writePlugin(folder: string, executable: string): void {
  writeHooks(folder, "claude-quota-guard", hooksFor(executable));
}

/** The variable that loads the plugin beside the user's own. */
export function pluginVariable(folder: string): Record<string, string> {
  const theirs = Deno.env.get(PLUGIN_DIRS)?.split(":").filter(Boolean) ?? [];
  return { [PLUGIN_DIRS]: [...new Set([...theirs, folder])].join(":") };
}

/** The call that a hook's input is about. The prompt is in it too, and is left there. */
export function readHookInput(
  text: string,
): { mark: Mark; folder: string; isOver: boolean } | undefined {
  const { transcript_path, cwd, hook_event_name } = objectOf(attempt(() => JSON.parse(text)));
  if (typeof transcript_path !== "string" || !transcript_path) return undefined;
  const isOver = hook_event_name === "SessionEnd";
  const mark = isOver ? markBlockedPrompt(transcript_path) : markEnd(transcript_path);
  return mark && { mark, folder: typeof cwd === "string" ? cwd : ".", isOver };
}

/** What a hook prints to end a call before its request. The model is not asked, and sees nothing. */
export function stoppingOutput(reason: string): string {
  return JSON.stringify({ continue: false, stopReason: reason });
}

/**
 * With its retry watchdog on, claude would wait for a reset itself, and say nothing. Any script or
 * settings file may turn that on, so this is always added.
 */
export const LIMIT_REPORTING = { CLAUDE_CODE_RETRY_WATCHDOG_MAX_USAGE_LIMIT_WAIT_MS: "1000" };
