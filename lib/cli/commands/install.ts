import { wayBackOf } from "../../alert/replies.ts";
import { UsageError } from "../../base/errors.ts";
import {
  basename,
  dirname,
  home,
  installedExecutable,
  installedShim,
  shortPath,
  statOf,
} from "../../base/files.ts";
import { warn } from "../../base/output.ts";
import { keepSecret, safeLine } from "../../base/redact.ts";
import { locateClaude } from "../../claude/locate.ts";
import { configValue, isHttpUrl, type Settings, TIME_OF_DAY } from "../../config/settings.ts";
import { oneLevelDown } from "../../config/variables.ts";
import { configChanges, configWrites } from "../../install/config_file.ts";
import { installChanges } from "../../install/program_files.ts";
import { runHelper } from "../../process/child.ts";
import { pathFolders, which } from "../../process/programs.ts";
import { planAdoptions } from "../../schedule/adopt/plan.ts";
import { watchdogEntry } from "../../schedule/compose.ts";
import { failureOf, WATCHDOG } from "../../schedule/entry.ts";
import { leftBehind } from "../../schedule/environment.ts";
import { macosNotes } from "../../schedule/macos.ts";
import { ownEntries } from "../../schedule/own/entries.ts";
import { holdersOf, placement } from "../../schedule/placement.ts";
import {
  type CommandDefinition,
  type Input,
  type Plan,
  READ_ONLY,
  stateScope,
} from "../command.ts";
import {
  chooseScheduler,
  entriesCount,
  readSetup,
  say,
  schedulerNotes,
  SETUP_OPTIONS,
  setupScope,
  showAndApply,
} from "../setup.ts";
import { askSecret, canAsk } from "../terminal.ts";
import { testAlert } from "./test_alert.ts";

export const definition = {
  name: "install",
  summary: "Put the guard in front of claude",
  options: [{
    name: "webhook",
    kind: "value",
    example: "URL",
    help:
      "Where alerts go. Without it: CLAUDE_GUARD_WEBHOOK_URL, or a question, which keeps it out of your shell history",
  }, {
    name: "report-at",
    kind: "value",
    example: "08:00",
    help: "Send a report every day at this time. It quotes what your agents said",
  }, ...SETUP_OPTIONS],
} as const satisfies CommandDefinition;

export const help = `Example:
  claude-quota-guard install

Copies the guard to ~/.local/bin, makes the link that stands in for claude,
writes a private config, tests your webhook and schedules the watchdog. It
leaves the real claude alone. Run it again to upgrade, even while jobs run.`;

const URL_FIX = "give the whole URL, starting with https://";
const INTERRUPTED = 130;

/** The real claude, in words. Throws if it cannot be found or run. */
async function checkClaude(settings: Settings): Promise<string> {
  const { path, problem } = locateClaude(settings.realBin);
  if (!path) throw new Error(`${problem}. Nothing was changed`);
  if (problem) warn(problem);
  const ran = await runHelper([path, "--version"], { env: oneLevelDown() });
  if (ran.code === 0) return `${shortPath(path)}, ${safeLine(ran.stdout, 40)}`;
  throw new Error(
    `The real claude does not run: ${failureOf(`${path} --version`, ran)}. ` +
      "Repair it, or set CLAUDE_REAL_BIN to one that works. Nothing was changed",
  );
}

function givenWebhook(flag: string | undefined): string | undefined {
  if (flag === undefined) {
    const variable = Deno.env.get("CLAUDE_GUARD_WEBHOOK_URL")?.trim() ?? "";
    return isHttpUrl(variable) ? variable : undefined;
  }
  if (isHttpUrl(flag.trim())) return flag.trim();
  throw new UsageError(`Cannot use the value of --webhook: ${URL_FIX}`);
}

function givenReportTime(flag: string | undefined): string | undefined {
  if (flag === undefined || TIME_OF_DAY.read(flag)) return flag;
  throw new UsageError(`Cannot read --report-at "${flag}": use ${TIME_OF_DAY.expected}`);
}

const REPORT_ADVICE = `To be sent a daily report, which quotes what your agents said, run:
  claude-quota-guard install --report-at 08:00
`;

/** A URL, or "" if the person has none. Undefined after Ctrl-C. */
function askWebhook(): string | undefined {
  while (true) {
    const answer = askSecret("Webhook URL for alerts (not shown; Enter to skip): ");
    if (!answer || isHttpUrl(answer)) return answer;
    warn(`That is not a URL: ${URL_FIX}`, crypto.randomUUID());
  }
}

/** What turning replies on would mean, if the webhook's service has them and nobody has chosen yet. */
function repliesOffer(settings: Settings): string | undefined {
  const wayBack = wayBackOf(settings);
  if (!wayBack || settings.replies || configValue(settings, "replies") !== undefined) return;
  return "Alerts can have buttons that answer a question, and resume, run or pause a job. " +
    [wayBack.whoCanPress, wayBack.howToPress].filter(Boolean).join(" ");
}

/** The line that puts the shim ahead of the real claude, for the user's shell. */
function pathAdvice(): string {
  const [shims, bin] = [dirname(installedShim()), dirname(installedExecutable())];
  const missing = pathFolders().includes(bin) ? [shims] : [shims, bin];
  if (missing.length === 1 && which("claude") === installedShim()) {
    return "claude on your PATH already leads through the guard.";
  }
  const folders = missing.map((folder) =>
    `$HOME${folder.slice(home().replace(/\/+$/, "").length)}`
  );
  const line = basename(Deno.env.get("SHELL") ?? "") === "fish"
    ? `set -gx PATH ${folders.join(" ")} $PATH`
    : `export PATH="${folders.join(":")}:$PATH"`;
  return `To guard claude in your shell too, end your shell's profile with:\n\n  ${line}`;
}

function statusLineAdvice(): string {
  const command = `${shortPath(installedExecutable())} statusline`;
  return `To see your quota in Claude Code, add this to ~/.claude/settings.json:

  "statusLine": {"type": "command", "command": "${command}"}

If you have a status line already, put its command after "statusline -- ".`;
}

async function adoptionAdvice(settings: Settings): Promise<string> {
  const all = await ownEntries(settings);
  const { changes, left } = await planAdoptions(settings, { all, wanted: () => true });
  const found = `${entriesCount(changes.length)} of your own could be adopted`;
  if (changes.length + left.length === 0) {
    return "None of your scheduler entries runs claude outside a job.";
  }
  const rest = left.length > 0 ? `, and ${left.length} would need a change first` : "";
  return `${found}${rest}. To see how, run: claude-quota-guard adopt`;
}

export async function plan(
  { options }: Input<typeof definition>,
  settings: Settings,
): Promise<Plan> {
  const setup = readSetup(options, settings);
  const given = givenWebhook(options.webhook);
  const reportAt = givenReportTime(options["report-at"]);
  const mayAsk = !setup.yes && !setup.dryRun && canAsk();
  const asks = mayAsk && !given && !settings.webhookUrl;

  const isUpgrade = statOf(installedShim()) !== undefined;
  const files = await installChanges();
  const holders = await holdersOf(settings, WATCHDOG);
  const scheduler = await chooseScheduler(setup, holders);
  const watchdog = scheduler
    ? [placement(settings, scheduler, { entry: watchdogEntry(settings), holders })]
    : [];

  async function run(): Promise<number> {
    say(`The real claude is ${await checkClaude(settings)}. It stays as it is.\n`);
    const answer = asks ? askWebhook() : given ?? "";
    if (answer === undefined) return INTERRUPTED;
    const webhook = answer || undefined;
    keepSecret(answer);
    const webhookUrl = webhook ?? settings.webhookUrl;
    const offer = repliesOffer({ ...settings, webhookUrl });
    const turnsOn = mayAsk && offer !== undefined && confirm(`${offer}\nTurn them on?`);
    const notes = [
      ...leftBehind(settings).filter((note) => !webhook || !note.includes("WEBHOOK_URL")),
      ...await schedulerNotes(scheduler),
      ...scheduler ? macosNotes({ scheduler: scheduler.name, paths: [] }) : [],
    ];
    if (!scheduler && holders.length === 0) {
      notes.push(
        `${setup.scheduler ? "" : "Neither a systemd user session nor cron was found. "}` +
          `Have something run "${shortPath(installedExecutable())} tick" every five minutes.`,
      );
    }
    if (offer && !mayAsk) notes.push(`${offer} To have them, set replies = true in the config.`);
    const changes = [
      ...files,
      ...configChanges(settings, { webhook_url: webhook, report_at: reportAt, replies: turnsOn }),
      ...watchdog,
    ];
    const stopped = await showAndApply(setup, { changes, notes });
    if (stopped !== undefined) return stopped;

    const hasChannel = webhookUrl !== undefined || statOf(settings.notifyScript) !== undefined;
    const tests = hasChannel && (webhook !== undefined || turnsOn || !isUpgrade);
    const replies = settings.replies || turnsOn;
    const failed = tests && !(await testAlert({ ...settings, webhookUrl, replies })).delivered;
    say(`Installed. ${pathAdvice()}\n\n${statusLineAdvice()}\n`);
    if (!reportAt && !settings.reportAt) say(REPORT_ADVICE);
    say(await adoptionAdvice(settings));
    if (failed || !hasChannel) {
      const fault = failed ? "The test alert was not delivered" : "No alert channel is set up";
      warn(`${fault}, so nobody would be told. Run: claude-quota-guard install --webhook URL`);
    }
    return failed ? 1 : 0;
  }

  const writes = [
    ...setupScope(setup, [...files, ...watchdog]).writes,
    ...configWrites(settings),
    ...stateScope(settings).writes,
  ];
  const network = asks || (given ?? settings.webhookUrl) !== undefined;
  return { scope: setup.dryRun ? READ_ONLY : { writes, network }, run };
}
