// The uses of tools that a conversation was denied, and the narrowest thing that would allow each.
// They are read from the transcript when an alert is written.

import { dirname } from "../base/files.ts";
import { safeLine, safeText } from "../base/redact.ts";
import { type CliEvent, objectOf, textsOf } from "./events.ts";
import { subagentTranscripts, transcriptRows } from "./transcript.ts";
import { EDITORS, isDenial, onlyLooks } from "./transcript_facts.ts";

const SHOWN_LENGTH = 200;
const SUBJECT_LENGTH = 4000;
const MOST_RULE_WORDS = 3;

export interface Denial {
  tool: string;
  /** Its command, path or URL, redacted. Absent if that is not known. */
  subject?: string;
  /** Claude's code for why it was denied. */
  reason?: string;
}

/** Rules for --allowedTools, a folder for --add-dir, or why no flag would help. */
export type Remedy = { rules: string[] } | { folder: string } | { noFlag: string };

function subjectOf({ command, file_path, notebook_path, url }: CliEvent): string | undefined {
  return textsOf([command, file_path, notebook_path, url])[0]?.slice(0, SUBJECT_LENGTH);
}

function* denialsOfAgent(path: string): Generator<Denial> {
  const underWay = new Map<unknown, Denial>();
  for (const row of transcriptRows(path, {}, ['"tool_use"', '"tool_result"'])) {
    for (const block of [objectOf(row.message).content].flat().map(objectOf)) {
      if (block.type === "tool_use") {
        underWay.set(block.id, {
          tool: `${block.name}`,
          subject: subjectOf(objectOf(block.input)),
        });
      }
      const use = underWay.get(block.tool_use_id);
      underWay.delete(block.tool_use_id);
      if (!use || !isDenial(row)) continue;
      const [reason] = textsOf(objectOf(row.permissionDecision).reasonCode);
      yield { tool: use.tool, subject: use.subject && safeText(use.subject), reason };
    }
  }
}

export function denialsIn(transcript: string): Denial[] {
  return [transcript, ...subagentTranscripts(transcript)].flatMap((
    path,
  ) => [...denialsOfAgent(path)]);
}

export function describeDenial({ tool, subject }: Denial): string {
  return subject ? `${tool}: ${safeLine(subject, SHOWN_LENGTH)}` : tool;
}

/** A command up to its subcommand or script, such as `npm run build` or `python3 -m pytest`. */
function commandPrefix(command: string): string {
  const words = command.split(/\s+/).slice(0, MOST_RULE_WORDS);
  const end = words.findIndex((word, at) =>
    !/^[\w./@+-]+$/.test(word) || (at > 1 && word[0] === "-")
  );
  return words.slice(0, end < 0 ? undefined : end).join(" ");
}

/** What a denied command line runs first, such as `git push`, or `python3` for any script. */
export function programOf({ tool, subject = "" }: Denial): string | undefined {
  if (tool !== "Bash") return undefined;
  const parts = subject.split(/[;&|\n]+/).map((part) => part.trim());
  const command = parts.find((part) => !onlyLooks(part)) ?? parts[0];
  return /^[\w./+-]{1,80}( [a-z][a-z-]{0,20})?(?=\s|$)/.exec(command)?.[0];
}

/** A start that may be followed by any code, as `sh -c` and `node -e` may. */
const RUNS_ANYTHING = /^(\S+ -[a-z]*[ce]\b.*|(ba|z)?sh|sudo|env|xargs|eval|)$/;
/** A rule for an interpreter that does not name the script allows any code too. */
const NAMES_NO_SCRIPT = /^(\S*\/)?((ba|z)?sh|sudo|python[\d.]*|node|perl|ruby|php|npx)( -\S*)*$/;
/** These are no commands, so no rule would match them. */
const SHELL_KEYWORD = /^(if|for|while|until|case)( |$)/;
const IN_A_SCRIPT = {
  noFlag: "no narrow rule matches such a command; put it in a script, and allow that",
};

/** Claude wants a rule for each part of a command line, but for those that only look. */
function shellRemedy(command: string): Remedy {
  const withoutLiterals = command.replace(/'[^']*'|"(?:[^"`$\\]|\\.)*"|\\./gs, "''");
  const code = withoutLiterals.replace(/\d?> ?(&\d|\/dev\/null)/g, "");
  if (/[<>`$(]/.test(code)) return IN_A_SCRIPT;
  const parts = code.split(/[;&|\n]+/).map((part) => part.trim()).filter(Boolean);
  const acting = parts.filter((part) => !onlyLooks(part));
  const prefixes = (acting.length > 0 ? acting : parts).map(commandPrefix);
  const unfit = [RUNS_ANYTHING, NAMES_NO_SCRIPT, SHELL_KEYWORD];
  if (prefixes.some((prefix) => unfit.some((pattern) => pattern.test(prefix)))) return IN_A_SCRIPT;
  return { rules: prefixes.map((prefix) => `Bash(${prefix}:*)`) };
}

/** By the start of Claude's code: what has refused a tool in a way that no allow rule overrides. */
const OVERRIDING: [string, string][] = [
  ["rule:", "a deny or ask rule forbids it"],
  ["hook:", "a hook refused it"],
  ["safetyCheck", "Claude lets no unattended call do that"],
  ["mode:plan", "plan mode forbids it"],
];

export function remedyFor({ tool, subject, reason = "" }: Denial): Remedy {
  const [, noFlag] = OVERRIDING.find(([start]) => reason.startsWith(start)) ?? [];
  if (noFlag) return { noFlag };
  if (reason === "workingDir") {
    const isPath = tool !== "Bash" && subject?.startsWith("/");
    return isPath && subject
      ? { folder: dirname(subject) }
      : { noFlag: "it reaches outside the job's folder; name that place with --add-dir" };
  }
  if (tool === "Bash") return subject ? shellRemedy(subject) : { rules: ["Bash(COMMAND:*)"] };
  const host = tool === "WebFetch" && URL.parse(subject ?? "")?.hostname;
  if (host) return { rules: [`WebFetch(domain:${host})`] };
  // An Edit rule covers every tool that edits, and a second slash makes its path absolute.
  const isPlainPath = subject !== undefined && /^\/[^()[\]*?\\\n]+$/.test(subject);
  return { rules: [EDITORS.includes(tool) && isPlainPath ? `Edit(/${subject})` : tool] };
}
