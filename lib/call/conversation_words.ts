// How a conversation is named to a person.

import { count, shellWord } from "../base/text.ts";
import { dirname } from "../base/files.ts";
import { continuingByHand, withGrants } from "../claude/continuation.ts";
import { here, usualFolder } from "../claude/surroundings.ts";
import { idOfTranscript } from "../claude/transcript.ts";
import type { Grants } from "../claude/transcript_facts.ts";
import type { Conversation } from "../history/append.ts";

export function conversationIn(
  transcript: string,
  folder: string,
  { steps, lastStep }: { steps: number; lastStep?: string },
): Conversation {
  const filedIn = dirname(dirname(dirname(transcript)));
  const config_dir = filedIn === usualFolder(here()) ? undefined : filedIn;
  return { id: idOfTranscript(transcript), folder, config_dir, steps, last_step: lastStep };
}

/** The shell command that runs claude with `args` where the conversation is filed. */
function commandIn({ folder, config_dir }: Conversation, args: string[]): string {
  const login = config_dir ? `CLAUDE_CONFIG_DIR=${shellWord(config_dir)} ` : "";
  return `cd ${shellWord(folder)} && ${login}claude ${args.map(shellWord).join(" ")}`;
}

/** The command with which a person continues it. `args` are those of the call that was cut short. */
export function commandToContinue(
  conversation: Conversation,
  args: string[],
  grants?: Grants,
): string {
  return commandIn(conversation, continuingByHand(withGrants(args, grants), conversation.id));
}

export function conversationLines(conversation: Conversation): string[] {
  const { id, steps, last_step } = conversation;
  return [
    `Conversation: ${id}, ${count(steps, "step")}${last_step ? `, the last: ${last_step}` : ""}.`,
    `Open it with: ${commandIn(conversation, ["--resume", id])}`,
  ];
}
