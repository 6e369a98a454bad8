// What `adopt` would do to each entry that runs claude. Nothing changes until a Change is applied.

import {
  basename,
  dirname,
  home,
  installedExecutable,
  installedShim,
  realPath,
  shortPath,
} from "../../base/files.ts";
import { redact } from "../../base/redact.ts";
import { readArguments } from "../../claude/arguments.ts";
import { locateClaude, realClaudeFile } from "../../claude/locate.ts";
import { configuredClaude, type Settings } from "../../config/settings.ts";
import { allJobs, updateJob } from "../../db/jobs.ts";
import { pathFolders, which } from "../../process/programs.ts";
import type { Change } from "../change.ts";
import { defaultFlags, type JobFlags } from "../compose.ts";
import { entriesOnDisk } from "../entry.ts";
import { macosNotes } from "../macos.ts";
import { adviceFor, goesAround, profileThatDefinesClaude } from "../own/around.ts";
import { CannotAdopt, cannotAdopt, type OwnEntry, withSource } from "../own/entries.ts";
import { type FoundCall, isGuarded } from "../own/survey.ts";
import { schedulers } from "../placement.ts";
import { longestGap } from "../timing.ts";
import { type Edit, edited, type Word } from "../word.ts";
import { withOptions } from "./options.ts";
import {
  type AdoptionRecord,
  CHANGED_BY_HAND,
  difference,
  optionsIn,
  readRecords,
  recordFor,
  recordOf,
  rewriteEntry,
  whyNotWritable,
  withoutAdoption,
  writesOf,
} from "./records.ts";
import { unitFault, wrapPlist, wrapUnit } from "./wrap_file.ts";
import { lineFault, wrapLine } from "./wrap_line.ts";

export interface Adoptions {
  changes: Change[];
  /** For the adopted entries that have a `faultOf`. */
  mends: Change[];
  /** The entries that stay as they are, each with the reason. */
  left: string[];
  /** What a person can still do for the entries that are jobs already. */
  advice: string[];
  /** The real claude, if the config must name it for the shim to find it under a scheduler. */
  realBin?: string;
}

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
  const prompt = script ? "" : readArguments(calls[0].args).prompt ?? "";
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
function labelFor(entry: OwnEntry, taken: Set<string>): string {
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

async function labelsInUse(settings: Settings, entries: OwnEntry[]): Promise<Set<string>> {
  const ours = (await Promise.all(Object.values(schedulers(settings)).map(entriesOnDisk))).flat();
  // A job that was adopted and then put back by hand may have its label again.
  const freed = readRecords(settings).map(({ label }) => label);
  return new Set([
    ...ours.flatMap(({ label }) => label ?? []),
    ...entries.flatMap(({ job }) => job?.label ?? []),
    ...allJobs(settings).map(({ label }) => label).filter((label) => !freed.includes(label)),
  ]);
}

/** Text that means the same inside any quotes, in XML, in a unit and to cron. */
const NEEDS_NO_QUOTES = /^[\p{L}\p{N}_@+:,./-]+$/u;

/** The claude that the shim would run for this entry. `configured` is the config's `real_bin`. */
function claudeBehindShim(entry: OwnEntry, configured?: string): string | undefined {
  return realClaudeFile(entry.launch.env.CLAUDE_REAL_BIN ?? configured, pathFolders(entry.path));
}

/** Replaces a word from its character `from` on, unless quotes or escapes are in the way. */
function replacing({ text, at }: Word, from: number, by: string, source: string): Edit | undefined {
  const [start, end] = [at[from], at[text.length - 1] + 1];
  const raw = source.slice(start, end);
  const isPlain = raw === text.slice(from) || /^(%h|\$\$HOME)\/[\w./-]+$/.test(raw);
  return isPlain && !/["'`(]/.test(raw) ? { start, end, text: by } : undefined;
}

function shimEdit(word: Word, source: string): Edit | undefined {
  const shim = installedShim();
  const belowHome = shortPath(shim).slice(1);
  const prefix = ["~", "$HOME", "${HOME}", home()].find((text) => word.text.startsWith(`${text}/`));
  return (NEEDS_NO_QUOTES.test(shim) ? replacing(word, 0, shim, source) : undefined) ??
    (prefix ? replacing(word, prefix.length, belowHome, source) : undefined) ??
    (word.home ? replacing(word, 0, word.home + belowHome, source) : undefined);
}

/** Someone who has two installs means the one that they name. */
function namesOtherClaude({ form, program }: FoundCall, behindShim?: string): boolean {
  const named = form === "path" && program ? realPath(program) : undefined;
  return named !== undefined && named !== behindShim;
}

/** The edit that takes a call through the shim, if that changes nothing else about it. */
function rerouting(call: FoundCall, source: string, behindShim?: string): Edit | undefined {
  const isSameClaude = call.form === "name"
    ? !profileThatDefinesClaude()
    : call.form === "path" && !namesOtherClaude(call, behindShim);
  return isSameClaude && !call.script ? shimEdit(call.written, source) : undefined;
}

/**
 * The edits that point the entry's own calls at the shim, and advice on the calls that no edit of
 * ours can reach. `jobAt` is the offset from which the entry runs inside its job.
 */
function routeToShim(
  entry: OwnEntry,
  { behindShim, jobAt = 0 }: { behindShim?: string; jobAt?: number },
): { edits: Edit[]; advice: string[] } {
  const edits = new Map<number, Edit>();
  const advice = new Set<string>();
  const inJob = { jobAt, program: entry.job?.command[0] };
  for (const call of entry.calls.filter((call) => goesAround(call, inJob))) {
    const edit = entry.job ? undefined : rerouting(call, entry.source, behindShim);
    if (edit) edits.set(edit.start, edit);
    else advice.add(adviceFor(call, namesOtherClaude(call, behindShim)));
  }
  return { edits: [...edits.values()], advice: [...advice] };
}

/** The compiled form cannot start unless TMPDIR is absolute, since Deno makes a URL of it. */
function hasUnusableTmpdir({ launch, command }: OwnEntry): boolean {
  // systemd's `%t`, and a shell's `~` and `$HOME`, become absolute paths.
  const isSetByEntry = !/^[/%]/.test(launch.env.TMPDIR ?? "/");
  const isSetByCommand = /\bTMPDIR=(?!["']?[/%~$`])/.test(command);
  return isSetByEntry || isSetByCommand;
}

async function requireAdoptable(entry: OwnEntry): Promise<void> {
  const by = entry.calls.find(({ detachedBy }) => detachedBy)?.detachedBy;
  if (by) {
    cannotAdopt(`it starts claude with ${by}, where a job cannot follow it. Call it directly`);
  }
  if (!entry.agent && entry.source.includes("\ufffd")) cannotAdopt("it is not saved as UTF-8");
  if (hasUnusableTmpdir(entry)) {
    cannotAdopt("the guard cannot start with an empty or relative TMPDIR. Write its full path");
  }
  const [program] = entry.launch.command;
  if (!/\/|^claude$/.test(program) && !which(program, entry.path.split(":"))) {
    cannotAdopt(`a job would not find ${program} on the entry's PATH. Write its full path`);
  }
  const reason = await whyNotWritable(entry);
  if (reason) cannotAdopt(reason);
}

/** How an adopted entry can do harm when it is skipped, or lose a run. */
export function faultOf(entry: OwnEntry): string | undefined {
  const fault = entry.scheduler === "cron" ? lineFault(entry) : entry.unit && unitFault(entry);
  const isMendable = (call: FoundCall): boolean =>
    call.form === "name" && goesAround(call, { jobAt: 0 }) &&
    Boolean(rerouting(call, entry.source));
  return fault ?? (entry.calls.some(isMendable) ? "its call may go around the guard" : undefined);
}

/** The `--catch-up` that `schedule` would give. With no timing to go by, that is its shortest. */
function defaultCatchUp(entry: OwnEntry): JobFlags {
  const gaps = entry.timings().map(longestGap);
  return {
    "catch-up": defaultFlags({ every: gaps.length > 0 ? Math.min(...gaps) : 1 })["catch-up"],
  };
}

interface AdoptionPlan {
  source: string;
  record: AdoptionRecord;
  notes: string[];
}

/** `options` are those that a mended entry had, as they were written. */
async function adoptionOf(
  entry: OwnEntry,
  { label, behindShim, options }: { label: string; behindShim?: string; options?: string[] },
): Promise<AdoptionPlan> {
  await requireAdoptable(entry);
  const wrap = { cron: wrapLine, launchd: wrapPlist, systemd: wrapUnit }[entry.scheduler];
  const job = [installedExecutable(), "--job", label, "--"];
  // The start of a crontab line may stay outside the job.
  const jobAt = entry.scheduler === "cron" ? wrap(entry, job, []).edits[0].start : 0;
  const { edits: toShim, advice } = routeToShim(entry, { behindShim, jobAt });
  const { edits, flags, notes = [] } = wrap(entry, job, toShim);
  const record = recordOf(entry, label, edits);
  const added = options ? flags ?? {} : { ...defaultCatchUp(entry), ...flags };
  const source = withOptions(edited(entry.source, edits), record, { kept: options ?? [], added });
  const macos = macosNotes({ ...entry, env: entry.launch.env });
  return { source, record, notes: [...advice, ...notes, ...macos] };
}

/** Adopts again what the entry was, with the options that it has now. */
async function mendOf(
  settings: Settings,
  entry: OwnEntry,
  { record, behindShim }: { record: AdoptionRecord; behindShim?: string },
): Promise<AdoptionPlan> {
  const original = withSource(settings, entry, withoutAdoption(entry.source, record));
  if (original.job || !original.runsClaude) cannotAdopt(`${CHANGED_BY_HAND}, so mend it yourself`);
  const options = optionsIn(entry.source, record).words;
  const plan = await adoptionOf(original, { label: record.label, behindShim, options });
  const mended = withSource(settings, entry, plan.source);
  const moves = mended.job?.folder !== entry.job?.folder;
  if (faultOf(mended) || (moves && /--(repo|tasks|ask-file|then)\b/.test(options.join()))) {
    cannotAdopt("its job options would not mean the same. Put its commands in one script");
  }
  return plan;
}

function changeOf(settings: Settings, entry: OwnEntry, plan: AdoptionPlan): Change {
  const { source, notes, record: { label } } = plan;
  return {
    summary: entry.job
      ? `Mend the job ${label} in ${entry.where}, since ${faultOf(entry)}`
      : `Run ${entry.where} as the job ${label}`,
    details: [difference(entry.source, source), ...notes].join("\n"),
    writes: [settings.paths.adopted, settings.paths.data, ...writesOf(entry)],
    async apply() {
      await rewriteEntry(settings, entry, plan);
      // `status` lists only the jobs that have a state.
      updateJob(settings, label, (job) => job);
    },
  };
}

/** A claude that only the entry's own path to it, or the person's shell, knows how to find. */
function unfindableClaude(settings: Settings, entries: OwnEntry[]): string | undefined {
  const { path } = locateClaude(settings.realBin);
  return entries.filter((entry) => !entry.job && !claudeBehindShim(entry))
    .flatMap(({ calls }) => calls).filter(({ form }) => form === "path" || form === "variable")
    .filter((call) => !isGuarded(call)).flatMap(({ program }) => program ?? [])
    .find((program) => realPath(program) && (!path || realPath(path) === realPath(program)));
}

/** `all` is every entry of the person's, and `wanted` says which to adopt. */
export async function planAdoptions(
  settings: Settings,
  { all, wanted }: { all: OwnEntry[]; wanted(entry: OwnEntry): boolean },
): Promise<Adoptions> {
  // A unit's earlier commands go inside the job of its last.
  const entries = all.filter((entry) => entry.runsClaude && wanted(entry))
    .filter(({ file }, at, found) => !file || found[at + 1]?.file !== file);
  const configured = configuredClaude(settings);
  const realBin = configured ? undefined : unfindableClaude(settings, entries);
  const plan: Adoptions = { changes: [], mends: [], left: [], advice: [], realBin };
  const [taken, records] = [await labelsInUse(settings, all), readRecords(settings)];
  for (const entry of entries) {
    const behindShim = claudeBehindShim(entry, configured) ?? (realBin && realPath(realBin));
    const record = recordFor(records, entry);
    const fault = record && faultOf(entry);
    try {
      if (!entry.job) {
        const label = labelFor(entry, taken);
        plan.changes.push(
          changeOf(settings, entry, await adoptionOf(entry, { label, behindShim })),
        );
        taken.add(label);
      } else if (fault) {
        const mend = await mendOf(settings, entry, { record, behindShim });
        plan.mends.push(changeOf(settings, entry, mend));
      } else {
        const { advice } = routeToShim(entry, { behindShim });
        plan.advice.push(...advice.map((sentence) => `${entry.job!.label}: ${sentence}`));
      }
    } catch (error) {
      if (!(error instanceof CannotAdopt)) throw error;
      plan.left.push(`${entry.where}: ${fault ? `${fault}, but ` : ""}${error.message}.`);
    }
  }
  return plan;
}
