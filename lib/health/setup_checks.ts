// Checks of the guard's own set-up.

import { type QueuedAlert, readyAlerts } from "../alert/queue.ts";
import { whyNoReplies } from "../alert/replies.ts";
import { kindOfUrl } from "../alert/send.ts";
import { formatDuration } from "../base/clock.ts";
import { dirname, installedShim, shortPath } from "../base/files.ts";
import { count, shellWord } from "../base/text.ts";
import {
  type Facts,
  type Finding,
  LONGEST_TICK_GAP,
  ok,
  orOk,
  red,
  unchecked,
  warning,
} from "./facts.ts";

export function alertChannel(
  { settings, notifyScript, webhookInConfig, entries }: Facts,
): Finding[] {
  const { webhookUrl, webhookKind } = settings;
  const script = shortPath(settings.notifyScript);
  const channels = [
    ...notifyScript === "ready" ? [script] : [],
    ...webhookUrl ? [`${webhookKind ?? kindOfUrl(webhookUrl)} webhook`] : [],
  ];
  const chmod = `chmod +x ${shellWord(settings.notifyScript)}`;
  if (channels.length === 0) {
    const fix = notifyScript === "not executable"
      ? chmod
      : `set webhook_url in ${
        shortPath(settings.configPath)
      }, then run: claude-quota-guard test-alert`;
    return [red("there is no alert channel, so nobody is told of anything", fix, "channel")];
  }
  if (notifyScript === "not executable") return [warning(`${script} is not executable`, chmod)];
  if (
    notifyScript !== "ready" && !webhookInConfig && Array.isArray(entries) && entries.length > 0
  ) {
    const fix = "store it with: claude-quota-guard install";
    return [
      warning("the webhook is set only in this shell, and scheduled runs cannot see it", fix),
    ];
  }
  return [ok(channels.join(", then "))];
}

/** The alerts that have been tried and have not left. */
export function stuckAlerts({ outbox, now }: Pick<Facts, "outbox" | "now">): QueuedAlert[] {
  return readyAlerts(outbox, now).filter(({ attempts }) => attempts > 0);
}

export function outbox(facts: Facts): Finding[] {
  if (facts.databaseProblem) return [unchecked(facts.databaseProblem)];
  const stuck = stuckAlerts(facts);
  if (stuck.length === 0) return [ok("no alert is stuck")];
  // No news: an alert of this would only join the others.
  return [red(
    `${count(stuck.length, "alert")} stuck in the outbox for ${
      formatDuration(facts.now - stuck[0].at)
    } (${facts.outbox.last_failure})`,
    "repair the channel, then run: claude-quota-guard test-alert",
  )];
}

export function realClaude({ claude: { path, problem } }: Facts): Finding[] {
  const fix = "install Claude Code, or set real_bin in the config";
  if (!path) return [red("the real claude cannot be found", fix, "claude")];
  return [problem ? warning(problem, "correct or remove that setting") : ok(shortPath(path))];
}

export function stateFolder(facts: Facts): Finding[] {
  const { settings, unwritable, circuits, databaseProblem, runsElsewhere } = facts;
  if (unwritable) {
    const fix = "free some space or correct its owner, or set CLAUDE_GUARD_STATE_DIR";
    return [red(`the state is not writable (${unwritable})`, fix, "state")];
  }
  if (databaseProblem) {
    const fix = "until that is mended, runs and calls are not recorded";
    return [red(`the database cannot be used (${databaseProblem})`, fix, "state")];
  }
  const { problem } = circuits;
  if (!problem && runsElsewhere > 0) {
    return [warning(
      `the state has ${count(runsElsewhere, "unfinished run")} of another machine`,
      "keep the state folder out of your sync, or set CLAUDE_GUARD_STATE_DIR on each machine",
    )];
  }
  if (!problem) return [ok(`${shortPath(settings.stateDir)} is writable`)];
  return problem.damaged
    ? [warning(problem.message, "none needed: the next call puts it aside and starts anew")]
    : [red(problem.message, "until then no circuit can open", "state")];
}

export function config({ settings, configMode }: Facts): Finding[] {
  const path = shortPath(settings.configPath);
  const problems = settings.problems.map((problem) =>
    red(problem, `correct it in ${path} or the environment`, `config ${problem}`)
  );
  if (configMode !== undefined && (configMode & 0o077) !== 0) {
    const fix = `chmod 600 ${shellWord(settings.configPath)}`;
    problems.push(warning(`others can read ${path}, and a webhook URL is a secret`, fix));
  }
  return orOk(problems, configMode === undefined ? "no file, so the defaults apply" : path);
}

export function clock({ simulated }: Facts): Finding[] {
  const problem = warning(
    "CLAUDE_GUARD_NOW is set, so time stands still",
    "unset CLAUDE_GUARD_NOW",
  );
  return [simulated ? problem : ok("the real clock")];
}

export function path({ onPath }: Facts): Finding[] {
  if (!onPath) return [ok("no claude on PATH gets around the guard")];
  if (onPath.guard === "classic") {
    const fix = "remove it, and reinstall Claude Code if it took the real one's place";
    return [warning(`claude on PATH (${shortPath(onPath.path)}) is the classic guard`, fix)];
  }
  if (onPath.guard) return [ok("claude on PATH is the guard")];
  const folder = shortPath(dirname(installedShim())).replace("~", "$HOME");
  return [warning(
    `claude on PATH (${shortPath(onPath.path)}) bypasses the guard`,
    `after install, add to your shell's profile: export PATH="${folder}:$PATH"`,
  )];
}

export function tick({ watch, now, databaseProblem }: Facts): Finding[] {
  if (databaseProblem) return [unchecked(databaseProblem)];
  const { ticked_at } = watch;
  const last = ticked_at ? `last ran ${formatDuration(now - ticked_at)} ago` : "has not run yet";
  if (ticked_at && now - ticked_at <= LONGEST_TICK_GAP) return [ok(`the watchdog ${last}`)];
  return [warning(
    `tick is not running (it ${last}), so a job that stops firing goes unnoticed`,
    "claude-quota-guard install schedules it; it then runs within five minutes",
  )];
}

/** Says nothing while replies are off. */
export function replies({ settings, replyTrouble }: Facts): Finding[] {
  if (!settings.replies) return [];
  const trouble = whyNoReplies(settings) ?? replyTrouble;
  if (!trouble) return [ok("buttons are sent, and each tick looks for a press")];
  const { problem, fix, passes } = trouble;
  return [
    passes
      ? warning(problem, fix)
      : red(problem, `${fix}; then run: claude-quota-guard test-alert`, problem),
  ];
}
