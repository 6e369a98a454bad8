// A label for an adopted entry, from what the person called it. Pure.

import { split } from "../../claude/arguments.ts";
import { basename, dirname, home } from "../../base/paths.ts";
import { redact } from "../../base/redact.ts";
import type { OwnEntry } from "../own/own_entry.ts";

const LONGEST = 48;
const REVERSE_DOMAIN = /^(?:(?:com|org|net|io|dev|me|ai|app|co|[a-z]{2})\.[^.]+|local|user)\.(?=.)/;
const FILLERS = /\b(an?|the|all|my|and|of|for|in|to|please)\s|'/gi;
const SAYS_NOTHING =
  /^(bin|claude|claude-cron|cron|index|job|logs?|main|null|out|output|prompt|run|scripts?|start|tmp|)$/;

function slug(text: string): string {
  const plain = redact(text).normalize("NFKD").replace(/\p{M}|\[redacted\]/gu, "").toLowerCase();
  return plain.replace(/[^a-z0-9._]+/g, "-").slice(0, LONGEST).replace(/^[-._]+|[-._]+$/g, "");
}

function stem(path: string): string {
  return basename(path).replace(/\.\w+$/, "");
}

function firstWords(text: string, amount: number): string {
  return redact(text).trim().split(/\s+/, amount).join(" ");
}

/** A crontab line has no name, so these stand in for one, best first. */
function namesOfLine({ name, command, scripts, calls, folder }: OwnEntry): string[] {
  const script = calls[0].script && scripts.at(-1)?.[0] || "";
  const prompt = script ? "" : split(calls[0].args).find(({ flag }) => !flag)?.value ?? "";
  const [, slashCommand = ""] = /^\/([\w:-]+)(\s|$)/.exec(prompt) ?? [];
  const [, promptFile = ""] = /^\$\((?:cat |< ?)["']?([^"')]+)/.exec(prompt) ?? [];
  const [, log = ""] = /\s>>? ?["']?(?:\$HOME)?([^\s"'&$`;|)]+)/.exec(command) ?? [];
  const folders = [...script ? [dirname(script), dirname(dirname(script))] : [], folder];
  return [
    stem(script),
    firstWords(name, 4),
    slashCommand,
    stem(promptFile),
    stem(log),
    ...folders.filter((path) => !home().startsWith(path)).map(basename),
    firstWords(prompt.replace(/[$`].*/s, "").replace(FILLERS, ""), 3),
  ];
}

/** One that is not `taken`. It is safe in a file name, and needs no quotes. */
export function labelFor(entry: OwnEntry, taken: Set<string>): string {
  const names = entry.scheduler === "cron"
    ? namesOfLine(entry).map(slug).filter((name) => !SAYS_NOTHING.test(name))
    : [entry.name.replace(REVERSE_DOMAIN, "").replace(/\.service$/, ""), stem(entry.where)].map(
      slug,
    );
  const base = names.find(Boolean) ?? "claude";
  let label = base;
  for (let number = 2; taken.has(label); number++) label = `${base}-${number}`;
  return label;
}
