// Whether a command is a call of claude, however its program is spelt.

import { readArguments } from "../../claude/arguments.ts";
import { isGuard } from "../../claude/locate.ts";
import { realPath, statOf } from "../../base/files.ts";
import { basename } from "../../base/paths.ts";
import { isExecutable } from "../../process/programs.ts";
import { type Call, expand, offsetOf, programOf, type Scope } from "./scope.ts";
import { lineAt } from "./scripts.ts";
import type { Word } from "../word.ts";

export const PACKAGE = /@anthropic-ai\/claude-code(@[\w.]+|\/cli\.js)?$/;
const LOOKED_UP = /^(\$\(|`)(which|command -v) claude\b/;
const JOB_VARIABLE = /^\$\{?CLAUDE(_BIN)?\b/;

/** Whether these arguments ask for work, and are no session or server for a person to use. */
function isUnattended(args: string[], { within, detachedBy }: Scope): boolean {
  const { print, needsQuota } = readArguments(args);
  if (!needsQuota || args[0] === "remote-control") return false;
  // With no terminal, claude prints unasked. But a lone word in a script may be any name.
  return print || (!detachedBy && (!within || args.some((arg) => /[$ ]/.test(arg))));
}

/** Records the call, and says whether this word is claude at all. */
export function visitClaude(word: Word, args: string[], scope: Scope): boolean {
  const variable = /^\$\{?(\w+)(:?-.*)?\}?$/.exec(word.text)?.[1] ?? "";
  const { word: written, script } = Object.hasOwn(scope.origins, variable)
    ? scope.origins[variable]
    : { word, script: scope.within?.script };
  const name = LOOKED_UP.test(written.text) ? "claude" : expand(word.text, scope);
  const program = programOf(name, scope);
  const isClaude = basename(name) === "claude" || /\/claude\/versions\/[\d.]+$/.test(name) ||
    (program !== undefined && scope.real !== undefined && realPath(program) === scope.real);
  if (isClaude && program && statOf(program) && !isExecutable(program)) return false;
  const isUnknown = /^[$`]/.test(name) && /^CLAUDE(_(BIN|CMD|CLI|PATH))?$/i.test(variable);
  if (!isClaude && !isUnknown && !PACKAGE.test(name)) return false;
  if (!isUnattended(args, scope)) return true;
  scope.found.calls.push({
    written,
    form: JOB_VARIABLE.test(written.text)
      ? "variable"
      : PACKAGE.test(name)
      ? "package"
      : name.includes("/")
      ? "path"
      : "name",
    program,
    args,
    at: offsetOf(word, scope),
    script: script && { path: script.path, line: lineAt(script.text, written.at[0]) },
    pathChangedAt: scope.pathChangedAt,
    detachedBy: scope.detachedBy,
  });
  return true;
}

/** Whether a call reaches the guard as it stands, with no job around it. */
export function isGuarded({ program }: Call): boolean {
  return program !== undefined && isGuard(program);
}
