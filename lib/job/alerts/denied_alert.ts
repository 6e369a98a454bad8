// What the person is told when Claude was denied a tool.

import type { Alert } from "../../alert/alert.ts";
import { count, shellWord } from "../../base/text.ts";
import {
  type Denial,
  denialsIn,
  describeDenial,
  programOf,
  remedyFor,
} from "../../claude/denials.ts";
import { NOT_TRUSTED } from "../../claude/undone_work.ts";
import type { CallRecord } from "../../db/schema.ts";
import { logsLine } from "../../run/alerts.ts";

/** An agent that is denied tries other ways, and the first is the one that it wanted. */
const MOST_DENIALS = 5;

export function deniedTools(records: CallRecord[]): string[] {
  return [...new Set(records.flatMap(({ denied = [] }) => denied))].sort();
}

/** Each once. With no transcript, only the tool is known. */
function denialsOf(records: CallRecord[]): Denial[] {
  const tools = deniedTools(records);
  const transcripts = new Set(
    records.flatMap(({ denied, transcript }) => (denied && transcript) || []),
  );
  const read = [...transcripts].flatMap(denialsIn).filter(({ tool }) => tools.includes(tool));
  const unread = tools.filter((tool) => !read.some((denial) => denial.tool === tool));
  const all = [...read, ...unread.map((tool) => ({ tool }))];
  return [...new Map(all.map((denial) => [describeDenial(denial), denial])).values()];
}

export function deniedPrograms(records: CallRecord[]): string[] {
  return [...new Set(denialsOf(records).flatMap((denial) => programOf(denial) ?? []))];
}

function nextStep(denials: Denial[]): string {
  const remedies = denials.map(remedyFor);
  const rules = new Set(remedies.flatMap((remedy) => "rules" in remedy ? remedy.rules : []));
  const folders = new Set(remedies.flatMap((remedy) => "folder" in remedy ? remedy.folder : []));
  const flags = [
    ...rules.size > 0 ? ["--allowedTools", ...rules] : [],
    ...folders.size > 0 ? ["--add-dir", ...folders] : [],
  ];
  return flags.length > 0
    ? `Next: if it should do that, give claude: ${flags.map(shellWord).join(" ")}`
    : "Next: lift what forbids it, or change what you ask of Claude.";
}

function lineFor(denial: Denial): string {
  const remedy = remedyFor(denial);
  return "noFlag" in remedy
    ? `${describeDenial(denial)} (${remedy.noFlag})`
    : describeDenial(denial);
}

export function deniedAlert(label: string, records: CallRecord[]): Alert {
  const tools = deniedTools(records);
  const denials = denialsOf(records);
  const shown = denials.slice(0, MOST_DENIALS);
  const more = denials.length > shown.length ? [`and ${denials.length - shown.length} more`] : [];
  const isUntrusted = records.some(({ warnings = [] }) =>
    warnings.some(({ text }) => text === NOT_TRUSTED.text)
  );
  return {
    headline: `${label} was not allowed to use ${tools.join(", ")}`,
    needsYou: true,
    title: `job ${label} was DENIED ${count(tools.length, "tool")}: ${tools.join(", ")}`,
    lines: [
      "Nobody is there to approve a tool, so Claude went on without. This is told once.",
      ...[...shown.map(lineFor), ...more].map((line) => `Denied: ${line}`),
      logsLine(label),
      isUntrusted ? `Next: ${NOT_TRUSTED.next}. Claude ${NOT_TRUSTED.text}.` : nextStep(shown),
    ],
  };
}
