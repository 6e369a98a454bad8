// Runs the tests that need no real claude: all of them, or the files and folders that are given.
// With --mac first, they run against the stand-in for a Mac. test_claude.ts gives --claude first, for
// the other tests. Other arguments go to `deno test`.

import { formatDuration, stopwatch } from "../lib/base/clock.ts";
import { absolute, namesIn, statOf } from "../lib/base/files.ts";
import { buildStandIn } from "./mac/build.ts";
import { AS_MAC, EXECUTABLE, mustRun, ROOT, TEST_CACHE } from "./run.ts";

const REAL_CLAUDE = `${ROOT}/tests/real_claude`;

/** Most tests wait for their processes, so with one file to a core the machine would be half idle. */
const FILES_TO_A_CORE = 4;

/** It starts 200 processes at once, and any test beside it would run out of time. */
const RUNS_ALONE = `${ROOT}/tests/e2e/crowd_test.ts`;

/** These take far longer than their size suggests. */
const START_FIRST = /\/(weeks|packed|build|waiting|database|locked_database)_test\.ts$/;

interface Tested {
  file: string;
  success: boolean;
  output: string;
}

function testFilesIn(path: string): string[] {
  if (path.endsWith("_test.ts")) return [path];
  return namesIn(path).flatMap((name) => testFilesIn(`${path}/${name}`));
}

/**
 * Each file has a process of its own. Under `deno test --parallel` they share one, which grows so
 * large that each program that the code under test starts takes 18 ms to fork, in place of 2.
 */
async function testFile(file: string, flags: string[]): Promise<Tested> {
  const args = ["test", "-A", "--no-check", ...flags, file];
  const command = new Deno.Command(Deno.execPath(), { args, cwd: ROOT, stdin: "null" });
  const { success, stdout, stderr } = await command.output();
  const output = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes)).join("");
  return { file, success, output };
}

/** The longest start first, so that none is left to run alone at the end. */
function inStartingOrder(files: string[]): string[] {
  const bySize = files.toSorted((a, b) => Deno.statSync(b).size - Deno.statSync(a).size);
  const first = bySize.filter((file) => START_FIRST.test(file));
  const endToEnd = bySize.filter((file) => file.startsWith(`${ROOT}/tests/e2e/`));
  return [...new Set([...first, ...endToEnd, ...bySize])];
}

/** Otherwise the first tests would each wait for the packed form to be unpacked. */
async function unpack(): Promise<void> {
  const env = { HOME: TEST_CACHE, XDG_CACHE_HOME: TEST_CACHE };
  await mustRun([EXECUTABLE, "--version"], { env, clearEnv: true, stdout: "null" });
}

/** Prints what each file that passes has said, as it ends. */
async function testAll(files: string[], flags: string[], toACore: number): Promise<Tested[]> {
  const queue = inStartingOrder(files).values();
  const results: Tested[] = [];
  async function work(): Promise<void> {
    for (const file of queue) {
      const result = await testFile(file, flags);
      if (result.success) console.log(result.output.trim());
      results.push(result);
    }
  }
  const length = Number(Deno.env.get("DENO_JOBS")) || navigator.hardwareConcurrency * toACore;
  await Promise.all(Array.from({ length }, work));
  return results;
}

/** Adds up one figure of the lines in which `deno test` says how many passed, failed and so on. */
function total(results: Tested[], word: string): string {
  const pattern = new RegExp(`\\| (\\d+) ${word}\\b`);
  const counts = results.map(({ output }) => Number(pattern.exec(output)?.[1] ?? 0));
  return `${counts.reduce((sum, count) => sum + count, 0)} ${word}`;
}

async function main(): Promise<number> {
  const isMac = Deno.args[0] === "--mac";
  const isClaude = Deno.args[0] === "--claude";
  const args = Deno.args.slice(isMac || isClaude ? 1 : 0);
  const paths = args.filter((arg, index) => !arg.startsWith("-") && args[index - 1] !== "--filter");
  const missing = paths.find((path) => !statOf(path));
  if (missing) throw new Error(`There is no file or folder ${missing}`);
  const flags = [...isMac ? [AS_MAC] : [], ...args.filter((arg) => !paths.includes(arg))];
  const files = (paths.length > 0 ? paths : [`${ROOT}/tests`]).map(absolute).flatMap(testFilesIn)
    .filter((file) => file.startsWith(REAL_CLAUDE) === isClaude);
  if (files.length === 0) throw new Error("Found no tests. For the real claude's: test:claude");
  if (isMac) await buildStandIn();
  else await unpack();

  const elapsed = stopwatch();
  // The real claude keeps a core busy by itself.
  const toACore = isClaude ? 1 : FILES_TO_A_CORE;
  const results = [
    ...await testAll(files.filter((file) => file !== RUNS_ALONE), flags, toACore),
    ...await testAll(files.filter((file) => file === RUNS_ALONE), flags, toACore),
  ];
  const failures = results.filter(({ success }) => !success);
  for (const { output } of failures) console.log(output.trim());
  const totals = ["passed", "failed", "ignored"].map((word) => total(results, word)).join(", ");
  console.log(`\nIn all: ${totals}, in ${formatDuration(elapsed())}`);
  for (const { file } of failures) console.log(`Failed: ${file.replace(`${ROOT}/`, "")}`);
  return failures.length > 0 ? 1 : 0;
}

try {
  Deno.exitCode = await main();
} catch (error) {
  console.error((error as Error).message);
  Deno.exitCode = 1;
}
