// The LaunchAgents that a person wrote.

import { decodeStrictly } from "../../base/bytes.ts";
import { attempt, messageOf } from "../../base/errors.ts";
import { shortPath } from "../../base/paths.ts";
import { shellWord } from "../../base/text.ts";
import { isDesktopApp, LAUNCHD_PATH, usersAgents } from "../agents.ts";
import { type Agent, agentLaunch, agentTimings, argvOf } from "../plist.ts";
import { plainWord } from "../word.ts";
import { agentWords, wrapAgent } from "./agent_xml.ts";
import { cannotAdopt, type Reading, RESTARTS, type WrittenEntry } from "./own_entry.ts";

function requireWrappable(agent: Agent): void {
  if (!agent.Label) cannotAdopt("it has no Label, so launchd cannot load it");
  if (agent.KeepAlive) cannotAdopt(`it has KeepAlive, ${RESTARTS}. Remove that key`);
  if (agent.AbandonProcessGroup) {
    cannotAdopt("it has AbandonProcessGroup, and a job ends whatever its command leaves running");
  }
  if (/^[~$]/.test(argvOf(agent)[0])) {
    cannotAdopt("launchd expands neither ~ nor $HOME in its program. Write the full path");
  }
}

function entryOf(file: string, bytes: Uint8Array, agent: Agent): WrittenEntry {
  const [argv, source] = [argvOf(agent), decodeStrictly(bytes) ?? ""];
  const written = attempt(() => agentWords(source));
  // Our own look at the XML is trusted only where the real parser agrees with it.
  const words = written?.map(({ text }) => text).join("\0") === argv.join("\0")
    ? written
    : undefined;
  const launch = agentLaunch(agent);
  return {
    scheduler: "launchd",
    where: shortPath(file),
    file,
    name: agent.Label,
    schedule: agent.StartCalendarInterval ? "at set times" : "on demand",
    timings: () => agentTimings(agent),
    command: argv.map(shellWord).join(" "),
    words: words ?? argv.map(plainWord),
    launch,
    path: launch.env.PATH ?? LAUNCHD_PATH,
    logs: [agent.StandardOutPath, agent.StandardErrorPath].filter(Boolean),
    source,
    cautions: agent.RunAtLoad ? ["It has RunAtLoad, so loading it again runs it once."] : [],
    wrap(job, others) {
      requireWrappable(agent);
      if (words) return wrapAgent(source, job, others);
      cannotAdopt(`it is not plain UTF-8 XML. First run: plutil -convert xml1 ${shellWord(file)}`);
    },
  };
}

export async function agentEntries(): Promise<Reading<WrittenEntry>> {
  const reading: Reading<WrittenEntry> = { entries: [], unreadable: [] };
  const folder = "~/Library/LaunchAgents";
  const files = await usersAgents({ all: true })
    .catch((error) => [{ file: folder, problem: messageOf(error) }]);
  for (const read of files) {
    if ("problem" in read) {
      const { file, problem } = read;
      reading.unreadable.push({ scheduler: "launchd", where: shortPath(file), problem });
    } else if (!read.ours && !read.agent.Disabled && !isDesktopApp(read.file, read.agent)) {
      reading.entries.push(entryOf(read.file, read.bytes, read.agent));
    }
  }
  return reading;
}
